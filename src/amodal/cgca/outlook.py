"""What a model makes of one scan before any chain runs. All of its samples share this."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from amodal.cgca import octants
from amodal.cgca.lattice import Lattice
from amodal.cgca.planning import plan_scan
from amodal.cgca.runner import Runner, stride_of
from amodal.cgca.tiles import Tile, within
from amodal.scan.free_space import seen_empty
from amodal.scan.geometry import bounds_of
from amodal.workers import HERE, Progress, Workers, silent

_SMALL = 3500  # scanned voxels, under which finer cells cost little


@dataclass(frozen=True)
class Outlook:
    lattice: Lattice
    places: np.ndarray  # the scan's points, in voxels
    empty: np.ndarray  # (x, y, z) bool: a sensor saw through it
    in_reach: np.ndarray  # (x, y, z) bool: near enough to the scan to be judged
    plan: Tensor | None  # (x, y, z, channels) logits, in half precision
    parts: int  # of a voxel's side, in the meshes

    @property
    def cell(self) -> float:
        """The meshes' finest detail, in metres."""
        return self.lattice.voxel / self.parts

    def crop(self, tile: Tile) -> "Outlook":
        box, empty = tile.whole, self.empty[tile.whole]
        return replace(
            self,
            lattice=replace(
                self.lattice, first=self.lattice.first + tile.corner, shape=empty.shape
            ),
            places=self.places[within(self.places, box)] - tile.corner,
            empty=np.ascontiguousarray(empty),
            in_reach=self.in_reach[box],
            plan=None if self.plan is None else self.plan[box].contiguous(),
        )


def look(
    runner: Runner,
    points: np.ndarray,
    sensors: np.ndarray | None,
    progress: Progress = silent,
    workers: Workers = HERE,
) -> Outlook:
    """Voxelise and plan a scan that is level and in metres."""
    model = runner.model
    voxel = model.settings.voxel
    low, high = bounds_of(points)
    lattice = Lattice.around(low, high, voxel, stride_of(model))
    places = lattice.to_voxels(points)
    empty = np.zeros(lattice.shape, bool)
    if sensors is not None:
        empty = seen_empty(points, sensors, lattice.first * voxel, lattice.shape, voxel)
    scan = octants.voxels_of(places, lattice.shape, torch.device("cpu"))
    parts = 3 if len(scan.grid) < _SMALL else 2
    if not model.planner:
        return Outlook(lattice, places, empty, np.ones(lattice.shape, bool), None, parts)
    in_reach = model.planner.in_reach(scan, (1, *lattice.shape))[0].numpy()
    in_reach &= lattice.footprint(places)[..., None]
    plan = plan_scan(runner, places, empty, in_reach, progress, workers)
    return Outlook(lattice, places, empty, in_reach, plan, parts)
