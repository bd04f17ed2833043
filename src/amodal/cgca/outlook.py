"""What a model makes of one scan before any chain runs. All of its samples share this."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from amodal.cgca import octants
from amodal.cgca.device import fast_precision
from amodal.cgca.lattice import Lattice
from amodal.cgca.model import Model
from amodal.cgca.planning import plan_scan
from amodal.cgca.transition import Condition
from amodal.scan.free_space import seen_empty


@dataclass(frozen=True)
class Outlook:
    lattice: Lattice
    places: np.ndarray  # the scan's points, in voxels
    empty: np.ndarray  # (x, y, z) bool: a sensor saw through it
    plan: np.ndarray | None  # (x, y, z, channels) logits
    in_reach: np.ndarray | None
    condition: Condition


def look(
    model: Model,
    points: np.ndarray,
    sensors: np.ndarray | None,
    progress: Callable[[float], None] = lambda share: None,
) -> Outlook:
    """Voxelise and plan a scan that is level and in metres."""
    device, voxel = next(model.parameters()).device, model.settings.voxel
    columns = np.ascontiguousarray(points.T)  # numpy reduces short rows slowly
    stride = model.planner.settings.stride if model.planner else 1
    lattice = Lattice.around(columns.min(1), columns.max(1), voxel, stride)
    places = lattice.to_voxels(points)
    empty = np.zeros(lattice.shape, bool)
    if sensors is not None:
        empty = seen_empty(points, sensors, lattice.first * voxel, lattice.shape, voxel)
    scan = octants.voxels_of(places, lattice.shape, device)
    empty_there = torch.from_numpy(empty).to(device)
    if not model.planner:
        condition = model.condition(scan, empty_there[None], None)
        return Outlook(lattice, places, empty, None, None, condition)
    in_reach = model.planner.in_reach(scan, (1, *lattice.shape))[0]
    in_reach &= torch.from_numpy(lattice.footprint(places)).to(device)[..., None]
    with fast_precision(device):
        plan = plan_scan(model.planner, places, empty_there, in_reach, progress)
    condition = model.condition(scan, empty_there[None], plan[None])
    return Outlook(lattice, places, empty, plan.cpu().numpy(), in_reach.cpu().numpy(), condition)
