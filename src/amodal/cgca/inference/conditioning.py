"""The voxelised scan, its free space and its plans: all that conditions the sparse chains."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from amodal._util.workers import HERE, Progress, Workers, silent
from amodal.cgca.inference.lattice import LONE_SIDE, ROOMY_SIDE, Lattice
from amodal.cgca.inference.noise import Stream
from amodal.cgca.networks import octants
from amodal.cgca.networks.layout import hints_of
from amodal.cgca.tiling.planning import Evidence, Revision, plan_scan
from amodal.cgca.tiling.runner import Runner, stride_of
from amodal.cgca.tiling.tiles import Tile
from amodal.estimate import PointTest
from amodal.geometry.free_space import seen_empty
from amodal.geometry.points import bounds_of

_SMALL = 3500  # scanned voxels, under which finer cells cost little


@dataclass(frozen=True)
class Observation:
    """A scan that is level and in metres, and what else is known of its place."""

    points: np.ndarray
    sensors: np.ndarray | None
    voxel: float
    has_floor: bool = False
    up_is_known: bool = True
    kept_out: PointTest | None = None  # which points are known to be free space
    open_ground: bool = False
    focus: PointTest | None = None  # the only space to complete; of other points, the rays count


@dataclass(frozen=True)
class Conditioning:
    lattice: Lattice
    evidence: Evidence
    plan: Tensor | None  # (x, y, z, channels) marginal logits, in half precision
    revisions: dict[Stream, Revision]
    parts: int  # of a voxel's side, in the meshes

    @property
    def cell(self) -> float:
        """The meshes' finest detail, in metres."""
        return self.lattice.voxel / self.parts

    def crop(self, tile: Tile) -> "Conditioning":
        box, evidence = tile.whole, self.evidence.crop(tile)
        return Conditioning(
            replace(
                self.lattice, first=self.lattice.first + tile.corner, shape=evidence.empty.shape
            ),
            evidence,
            None if self.plan is None else self.plan[box].contiguous(),
            {stream: revision.crop(box) for stream, revision in self.revisions.items()},
            self.parts,
        )


def look(
    runner: Runner,
    scan: Observation,
    streams: tuple[Stream, ...],
    variety: float = 1.0,
    progress: Progress = silent,
    workers: Workers = HERE,
) -> Conditioning:
    """Voxelise a scan, and plan a completion for each stream."""
    model, voxel = runner.model, scan.voxel
    alone = model.layout is not None and not (scan.has_floor or scan.focus)
    points = scan.points[scan.focus(scan.points)] if scan.focus else scan.points
    side = 0 if scan.focus else LONE_SIDE if alone else ROOMY_SIDE
    low, high = bounds_of(points)
    lattice = Lattice.around(low, high, voxel, stride_of(model), side)
    points = lattice.to_voxels(points)
    empty, in_reach = np.zeros(lattice.shape, bool), np.ones(lattice.shape, bool)
    if scan.sensors is not None:
        empty = seen_empty(scan.points, scan.sensors, lattice.first * voxel, lattice.shape, voxel)
    scanned = octants.voxels_of(points, lattice.shape, torch.device("cpu"))
    if model.planner:
        in_reach = model.planner.in_reach(scanned, (1, *lattice.shape))[0].numpy()
        in_reach &= (
            lattice.where(scan.focus) if scan.focus else lattice.footprint(points)[..., None]
        )
    if scan.open_ground:  # the model takes terrain for a heap, and would put a floor under it
        in_reach &= lattice.above_ground(points)
    if scan.kept_out:
        empty |= lattice.where(scan.kept_out) & ~octants.occupancy(points, lattice.shape, 0.0)
    hints = hints_of(voxel / model.settings.voxel, scan.up_is_known)
    evidence = Evidence(points, empty, in_reach, hints, scan.has_floor)
    parts = 3 if len(scanned.grid) < _SMALL and not scan.focus else 2
    if not model.planner:
        return Conditioning(lattice, evidence, None, {}, parts)
    # The best guess follows the marginals.
    draws_layouts = model.layout is not None and (alone or model.layout.settings.in_rooms)
    revised = tuple(stream for stream in streams if draws_layouts and stream is not None)
    plans = plan_scan(runner, evidence, revised, variety, progress, workers, bool(scan.focus))
    return Conditioning(lattice, evidence, *plans, parts)
