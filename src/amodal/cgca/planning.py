"""Running the planner over a scan of any size: large ones in tiles, small ones several times."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from amodal.cgca import octants
from amodal.cgca.planner import CHANNELS, Planner
from amodal.cgca.tiles import cover, within

UNJUDGED = -20.0  # the logit of everything that is out of the scan's reach

_TILE = 256  # voxels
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


def plan_scan(
    planner: Planner,
    places: np.ndarray,
    empty: np.ndarray,
    in_reach: np.ndarray,
    progress: Callable[[float], None],
) -> Tensor:
    """(x, y, z, CHANNELS) logits on the CPU, for points in voxels and two (x, y, z) masks."""
    device, turns = next(planner.parameters()).device, max(1, _BUDGET // empty.size)
    plan = torch.full((*empty.shape, CHANNELS), UNJUDGED, dtype=torch.float16)
    tiles = list(cover(in_reach, _TILE, planner.settings.stride))
    for done, tile in enumerate(tiles):
        progress(done / len(tiles))
        points = places[within(places, tile.whole)] - tile.corner
        logits = _mean_plan(planner, points, torch.from_numpy(empty[tile.whole]).to(device), turns)
        beyond = torch.from_numpy(~in_reach[tile.core])[..., None]
        plan[tile.core] = logits[tile.inner].cpu().masked_fill_(beyond, UNJUDGED)
    return plan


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
