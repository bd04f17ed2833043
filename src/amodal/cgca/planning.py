"""Running the planner over a scan of any size: large ones in tiles, small ones several times."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from amodal.cgca import octants
from amodal.cgca.planner import CHANNELS, Planner

UNJUDGED = -20.0  # the logit of everything that is out of the scan's reach

# In voxels. What lies beyond the halo could still sway a plan, but hardly does.
_TILE, _HALO = 192, 24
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

Box = tuple[slice, ...]


def plan_scan(
    planner: Planner,
    places: np.ndarray,
    empty: Tensor,
    in_reach: Tensor,
    progress: Callable[[float], None],
) -> Tensor:
    """(x, y, z, CHANNELS) logits, for a scan's points in voxels and two (x, y, z) masks."""
    turns = max(1, _BUDGET // empty.numel())
    plan = torch.full((*empty.shape, CHANNELS), UNJUDGED, device=empty.device)
    tiles = list(_tiles(in_reach.cpu().numpy(), planner.settings.stride))
    for done, (core, whole) in enumerate(tiles):
        progress(done / len(tiles))
        low = np.array([side.start for side in whole], np.float32)
        inside = np.ones(len(places), bool)
        for column, side in zip(places.T, whole, strict=True):
            inside &= (column >= side.start) & (column < side.stop)
        logits = _mean_plan(planner, places[inside] - low, empty[whole], turns)
        kept = (
            slice(c.start - w.start, c.stop - w.start) for c, w in zip(core, whole, strict=True)
        )
        plan[core] = logits[tuple(kept)].masked_fill_(~in_reach[core][..., None], UNJUDGED)
    return plan


def _tiles(in_reach: np.ndarray, stride: int) -> Iterator[tuple[Box, Box]]:
    """Boxes that cover what is in reach, each with the larger box that must be planned for it."""
    halo = -(-_HALO // stride) * stride
    spans = []
    for side in in_reach.shape:
        count = 1 if side <= _TILE else -(-side // (_TILE - 2 * _HALO))
        cuts = [side // stride * index // count * stride for index in range(count + 1)]
        spans.append(list(itertools.starmap(slice, itertools.pairwise(cuts))))
    for box in itertools.product(*spans):
        if not in_reach[box].any():
            continue
        core, whole = [], []
        for axis, span in enumerate(box):
            used = np.flatnonzero(in_reach[box].any(tuple({0, 1, 2} - {axis}))) + span.start
            low, high = int(used[0]) // stride * stride, (int(used[-1]) // stride + 1) * stride
            core.append(slice(low, high))
            # Only a side that the tile cuts has anything beyond it to read.
            low, high = low - halo * (low == span.start), high + halo * (high == span.stop)
            whole.append(slice(max(low, 0), min(high, in_reach.shape[axis])))
        yield tuple(core), tuple(whole)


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
        plans.append(planner(scan, turned[None])[0].float().permute(*order, 3).flip(mirrors))
    return sum(plans[1:], plans[0]) / len(plans)
