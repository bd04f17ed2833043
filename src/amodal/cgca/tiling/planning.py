"""Running the dense networks over a scan of any size: large ones in tiles."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from amodal._util.workers import Progress, Workers, silent
from amodal.cgca.device import fast_precision
from amodal.cgca.inference.coarse_chain import CoarseChain
from amodal.cgca.inference.noise import Noise, Stream
from amodal.cgca.inference.symmetries import SYMMETRIES
from amodal.cgca.model import Model
from amodal.cgca.networks.planner import CHANNELS, OCCUPIED, WITHIN_A_VOXEL
from amodal.cgca.tiling.runner import Runner, stride_of
from amodal.cgca.tiling.tiles import Box, Tile, cover, cover_tightly, in_box

UNJUDGED = -20.0  # the logit of everything that is out of the scan's reach
UNCORRECTED = CHANNELS  # the last channel of the marginals: see `CoarseChain.uncorrected`

_TILE, _HALO = 400, 48  # voxels; a planner takes the side of a nearer box for the scan's end
# Small scans are planned mirrored and turned too, within this many voxels in all.
_BUDGET = 1_400_000
_CHANGE = 0.05  # of a probability: a smaller one is not worth keeping


class Revision(NamedTuple):
    """Where one completion's plan differs from the marginal one, which is unsure there."""

    voxels: np.ndarray  # (n, 3) int32
    logits: np.ndarray  # (n, CHANNELS) float16

    def crop(self, box: Box) -> "Revision":
        kept = in_box(self.voxels, box)
        corner = np.array([side.start for side in box], np.int32)
        return Revision(self.voxels[kept] - corner, self.logits[kept])

    def applied_to(self, marginals: Tensor) -> Tensor:
        plan = marginals[..., :CHANNELS].clone()
        plan[tuple(torch.from_numpy(self.voxels).T)] = torch.from_numpy(self.logits).to(plan.dtype)
        return plan


@dataclass(frozen=True)
class Evidence:
    """What is known of a box of voxels before any network runs."""

    points: np.ndarray  # (n, 3) in voxels
    empty: np.ndarray  # (x, y, z) bool: free space
    in_reach: np.ndarray  # (x, y, z) bool: near enough to the scan to be judged
    hints: np.ndarray
    has_floor: bool

    def crop(self, tile: Tile) -> "Evidence":
        box = tile.whole
        points = self.points[in_box(self.points, box)] - tile.corner
        empty = np.ascontiguousarray(self.empty[box])
        return replace(self, points=points, empty=empty, in_reach=self.in_reach[box])


@dataclass(frozen=True)
class _Task:
    tile: Tile
    evidence: Evidence  # cropped to the tile
    streams: tuple[Stream, ...]
    variety: float
    turns: int


def plan_scan(
    runner: Runner,
    evidence: Evidence,
    streams: tuple[Stream, ...],
    variety: float,
    progress: Progress,
    workers: Workers,
    focused: bool = False,
) -> tuple[Tensor, dict[Stream, Revision]]:
    """(x, y, z, CHANNELS + 1) marginal logits on the CPU, and any revisions of them.

    A finer level is `focused` on a part of its box, and is planned only there, as it stands.
    """
    turns = 1 if focused else _BUDGET // evidence.empty.size
    turns = turns if turns > 2 else 1  # a small room gains too little from a second
    plan = torch.full((*evidence.empty.shape, CHANNELS + 1), UNJUDGED, dtype=torch.float16)
    revisions: list[list[Revision]] = []
    wanted, stride = evidence.in_reach, stride_of(runner.model)
    tiles = cover_tightly(wanted, stride) if focused else list(cover(wanted, _TILE, stride, _HALO))
    tasks = (_Task(tile, evidence.crop(tile), streams, variety, turns) for tile in tiles)
    for done, (_, answer) in enumerate(workers.map(_plan_tile, runner, tasks)):
        progress("Planning", done / len(tiles))
        for tile, (logits, own) in answer(silent):
            plan[tile.core] = torch.from_numpy(logits)
            revisions.append(own)
    return plan, {
        stream: Revision(*map(np.concatenate, zip(*parts, strict=True)))
        for stream, parts in zip(streams, zip(*revisions, strict=True), strict=True)
    }


def _plan_tile(
    runner: Runner, task: _Task, _: Progress
) -> list[tuple[Tile, tuple[np.ndarray, list[Revision]]]]:
    return runner.run(lambda model, tile: _plan(model, tile, task), task.tile, _HALO)


def _plan(model: Model, tile: Tile, task: _Task) -> tuple[np.ndarray, list[Revision]]:
    """The marginal logits of the tile's core, and each stream's revision in the scan's voxels."""
    assert model.settings.planner
    least = math.log(1 / (1 / model.settings.planner.least_chance - 1))
    device, evidence = next(model.parameters()).device, task.evidence.crop(tile.inside(task.tile))
    empty, in_reach = (
        torch.tensor(mask).to(device) for mask in (evidence.empty, evidence.in_reach)
    )
    corner = torch.tensor([side.start for side in tile.core], device=device)
    revisions, beyond = [], ~in_reach[tile.inner]
    with fast_precision(device):
        chain = CoarseChain(model, evidence.points, empty, evidence.hints, SYMMETRIES[: task.turns])
        marginals = chain.marginals[tile.inner]
        for stream in task.streams:
            assert stream is not None
            judged = in_reach[::2, ::2, ::2]
            plan = chain.sample(Noise(stream), task.variety, judged, tile.corner)[tile.inner]
            voxels = (_differs(plan, marginals, least) & ~beyond).nonzero()
            logits = plan[tuple(voxels.T)].half().cpu().numpy()
            revisions.append(Revision((voxels + corner).int().cpu().numpy(), logits))
    marginals = torch.cat([marginals.half(), chain.uncorrected[tile.inner].half()], -1)
    return marginals.masked_fill_(beyond[..., None], UNJUDGED).cpu().numpy(), revisions


def _differs(plan: Tensor, marginals: Tensor, least: float) -> Tensor:
    """Where two plans differ enough to matter. Voxels under the logit `least` are closed."""
    moved = plan[..., WITHIN_A_VOXEL].sigmoid() - marginals[..., WITHIN_A_VOXEL].sigmoid()
    opened = (plan[..., OCCUPIED] > least) != (marginals[..., OCCUPIED] > least)
    return (moved.abs() > _CHANGE) | opened
