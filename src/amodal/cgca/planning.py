"""Running the planner over a scan of any size: large ones in tiles, small ones several times."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from amodal.cgca import octants
from amodal.cgca.device import fast_precision
from amodal.cgca.model import Model
from amodal.cgca.planner import CHANNELS, Planner
from amodal.cgca.runner import Runner, stride_of
from amodal.cgca.tiles import Tile, cover, within
from amodal.workers import Progress, Workers, silent

UNJUDGED = -20.0  # the logit of everything that is out of the scan's reach

_TILE, _HALO = 400, 48  # voxels; a planner takes the side of a nearer box for the scan's end
# Small scans are planned mirrored and turned too, within this many voxels in all.
_BUDGET = 1_000_000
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
class _Task:
    """All that one tile reads, counted from its corner."""

    tile: Tile
    places: np.ndarray
    empty: np.ndarray
    turns: int


def plan_scan(
    runner: Runner,
    places: np.ndarray,
    empty: np.ndarray,
    in_reach: np.ndarray,
    progress: Progress,
    workers: Workers,
) -> Tensor:
    """(x, y, z, CHANNELS) logits on the CPU, for points in voxels and two (x, y, z) masks."""
    turns = _BUDGET // empty.size
    turns = turns if turns > 2 else 1  # a small room gains too little from a second
    plan = torch.full((*empty.shape, CHANNELS), UNJUDGED, dtype=torch.float16)
    tiles = list(cover(in_reach, _TILE, stride_of(runner.model), _HALO))
    tasks = (_Task(tile, *_crop(places, empty, tile), turns) for tile in tiles)
    for done, (_, answer) in enumerate(workers.map(_plan_tile, runner, tasks)):
        progress("Planning", done / len(tiles))
        for tile, logits in answer(silent):
            beyond = torch.from_numpy(~in_reach[tile.core])[..., None]
            plan[tile.core] = torch.from_numpy(logits).masked_fill(beyond, UNJUDGED)
    return plan


def _crop(places: np.ndarray, empty: np.ndarray, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    return places[within(places, tile.whole)] - tile.corner, empty[tile.whole]


def _plan_tile(runner: Runner, task: _Task, _: Progress) -> list[tuple[Tile, np.ndarray]]:
    def core_logits(model: Model, tile: Tile) -> np.ndarray:
        assert model.planner
        device = next(model.parameters()).device
        places, empty = _crop(task.places, task.empty, tile.inside(task.tile))
        with fast_precision(device):
            logits = _mean_plan(model.planner, places, torch.tensor(empty).to(device), task.turns)
        return logits[tile.inner].half().cpu().numpy()

    return runner.run(core_logits, task.tile, _HALO)


def _mean_plan(planner: Planner, places: np.ndarray, empty: Tensor, turns: int) -> Tensor:
    plans = []
    for mirrors, swapped in _SYMMETRIES[:turns]:
        order = [1, 0, 2] if swapped else [0, 1, 2]
        moved = places.copy()
        for axis in mirrors:
            side = np.float32(empty.shape[axis])
            moved[:, axis] = np.minimum(side - moved[:, axis], np.nextafter(side, 0))
        turned = empty.flip(mirrors).permute(order)
        scan = octants.voxels_of(moved.take(order, axis=1), tuple(turned.shape), empty.device)
        plans.append(planner(scan, turned[None])[0][0].float().permute(*order, 3).flip(mirrors))
    return sum(plans[1:], plans[0]) / len(plans)
