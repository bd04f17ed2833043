"""What a model makes of one scan before any chain runs. All of its samples share this."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from amodal.cgca import octants
from amodal.cgca.lattice import Lattice
from amodal.cgca.model import Model
from amodal.cgca.planner import Planner
from amodal.cgca.transition import Condition
from amodal.cgca.voxels import Voxels
from amodal.scan.free_space import seen_empty
from amodal.sparse import Grid, pack

# Small scans are planned several times, mirrored and turned, within this many voxels in all.
_PLANNING_BUDGET = 1_400_000
# Each is the axes to mirror, and whether x and y then swap. Any first few are a varied set.
_SYMMETRIES = [
    ((), False),
    ((0, 1), True),
    ((0,), False),
    ((0,), True),
    ((0, 1), False),
    ((), True),
    ((1,), False),
    ((1,), True),
]


@dataclass(frozen=True)
class Outlook:
    lattice: Lattice
    places: np.ndarray  # the scan's points, in voxels
    empty: np.ndarray  # (x, y, z) bool: a sensor saw through it
    plan: np.ndarray | None  # (x, y, z, channels) logits
    in_reach: np.ndarray | None
    condition: Condition


def look(model: Model, points: np.ndarray, sensors: np.ndarray | None) -> Outlook:
    """Voxelise and plan a scan that is level and in metres."""
    device, voxel = next(model.parameters()).device, model.settings.voxel
    columns = np.ascontiguousarray(points.T)  # numpy reduces short rows slowly
    stride = model.planner.stride if model.planner else 1
    lattice = Lattice.around(columns.min(1), columns.max(1), voxel, stride)
    places = lattice.to_voxels(points)
    empty = np.zeros(lattice.shape, bool)
    if sensors is not None:
        empty = seen_empty(points, sensors, lattice.first * voxel, lattice.shape, voxel)
    scan, empty_there = _voxels(places, lattice.shape, device), torch.from_numpy(empty).to(device)
    if not model.planner:
        return Outlook(
            lattice, places, empty, None, None, model.condition(scan, empty_there[None], None)
        )
    plan = _mean_plan(model.planner, places, empty_there)
    in_reach = model.planner.in_reach(scan, (1, *lattice.shape))[0]
    closed = plan.masked_fill(~in_reach[..., None], -torch.inf)
    condition = model.condition(scan, empty_there[None], closed[None])
    return Outlook(lattice, places, empty, plan.cpu().numpy(), in_reach.cpu().numpy(), condition)


def _voxels(places: np.ndarray, shape: tuple[int, ...], device: torch.device) -> Voxels:
    cells, summary = (torch.from_numpy(part).to(device) for part in octants.voxelise(places, shape))
    return Voxels(Grid(pack(cells.long())), summary)


def _mean_plan(planner: Planner, places: np.ndarray, empty: Tensor) -> Tensor:
    plans = []
    for mirrors, swapped in _SYMMETRIES[: max(1, _PLANNING_BUDGET // empty.numel())]:
        order = [1, 0, 2] if swapped else [0, 1, 2]
        moved = places.copy()
        for axis in mirrors:
            moved[:, axis] = empty.shape[axis] - moved[:, axis]
        turned = empty.flip(mirrors).permute(order)
        scan = _voxels(np.ascontiguousarray(moved[:, order]), tuple(turned.shape), empty.device)
        plans.append(planner(scan, turned[None])[0].float().permute(*order, 3).flip(mirrors))
    return (sum(plans[1:], plans[0]) / len(plans)).contiguous()
