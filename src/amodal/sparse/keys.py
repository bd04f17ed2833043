"""Voxels as 64-bit keys: 12 bits of scene, then 17 bits each of x, y and z.

Sorted keys are in C order, and moving a cell by an offset adds a constant to its key.
"""

from functools import cache
from itertools import product

import torch
from torch import Tensor

from amodal.errors import InputError

Offsets = tuple[tuple[int, int, int], ...]

AXIS_BITS = 17
SCENE_SHIFT = 3 * AXIS_BITS
MAX_SCENES = 4096
MAX_COORDINATE = 60_000  # short of the field's end, so that no offset carries into the next axis

_AXIS_MASK = (1 << AXIS_BITS) - 1
_ONES = (1 << 2 * AXIS_BITS) | (1 << AXIS_BITS) | 1
_ORIGIN = _ONES << (AXIS_BITS - 1)
_CELL_MASK = (1 << SCENE_SHIFT) - 1


@cache
def cube(low: int, high: int) -> Offsets:
    """The offsets from `low` to `high` inclusive on each axis, in C order."""
    return tuple((x, y, z) for x, y, z in product(range(low, high + 1), repeat=3))


@cache
def ball(radius: int) -> Offsets:
    """The offsets within an L1 distance of `radius`, in C order."""
    return tuple(offset for offset in cube(-radius, radius) if sum(map(abs, offset)) <= radius)


def pack(cells: Tensor, scene: Tensor | None = None) -> Tensor:
    """The keys (n,) of integer `cells` (n, 3), each in its `scene` (n,) or else in scene 0."""
    cells = cells.long()
    _require(cells.abs() <= MAX_COORDINATE, f"A voxel is over {MAX_COORDINATE:,} cells from zero.")
    keys = (cells << _axis_shifts(cells.device)).sum(1) + _ORIGIN
    if scene is None:
        return keys
    scene = scene.long()
    _require(scene // MAX_SCENES == 0, f"Scene numbers must lie from 0 to {MAX_SCENES - 1:,}.")
    return keys.add_(scene, alpha=1 << SCENE_SHIFT)


def unpack(keys: Tensor) -> Tensor:
    """The cells (n, 3) of `keys`."""
    fields = (keys[:, None] >> _axis_shifts(keys.device)) & _AXIS_MASK
    return fields - (1 << AXIS_BITS - 1)


def round_down_to_even(keys: Tensor) -> Tensor:
    """The key of the lowest corner of each cell's 2×2×2 block."""
    return keys & ~_ONES


def halve(even_keys: Tensor) -> Tensor:
    """The keys of cells / 2, for cells with even coordinates. Order is kept."""
    return even_keys - ((even_keys & _CELL_MASK) >> 1) + (_ORIGIN >> 1)


@cache
def key_steps(offsets: Offsets, device: torch.device) -> Tensor:
    """What each offset adds to a key. Cached, as a copy to a GPU waits for its queue."""
    steps = [(x << 2 * AXIS_BITS) + (y << AXIS_BITS) + z for x, y, z in offsets]
    return torch.tensor(steps, dtype=torch.int64, device=device)


def find(sorted_keys: Tensor, keys: Tensor) -> Tensor:
    """The index in `sorted_keys` of each of `keys`, or -1."""
    if len(sorted_keys) == 0:
        return torch.full_like(keys, -1)
    index = torch.searchsorted(sorted_keys[:-1], keys.contiguous())
    return index.masked_fill_(sorted_keys[index] != keys, -1)


@cache
def _axis_shifts(device: torch.device) -> Tensor:
    return torch.tensor([2 * AXIS_BITS, AXIS_BITS, 0], device=device)


def _require(holds: Tensor, message: str) -> None:
    if holds.is_cuda:  # reading the answer would wait for the GPU's queue
        torch._assert_async(holds.all(), message)
    elif not holds.all():
        raise InputError(message)
