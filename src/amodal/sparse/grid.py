"""An immutable set of voxels, which caches the kernel maps that end on it."""

from functools import cached_property
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from amodal.sparse.backends import backend_for
from amodal.sparse.kernel_map import KernelMap
from amodal.sparse.keys import (
    SCENE_SHIFT,
    Offsets,
    find,
    halve,
    key_steps,
    round_down_to_even,
    unpack,
)


class Grid:
    """A set of voxels in one or more scenes. Row i of a feature matrix belongs to `keys[i]`.

    `keys` must be sorted, unique and made by `pack`; `Grid.of` takes them in any order.
    """

    def __init__(self, keys: Tensor) -> None:
        self.keys = keys.contiguous()
        self._maps: WeakKeyDictionary[Grid, dict[Offsets, KernelMap]] = WeakKeyDictionary()
        self._coarser_maps: dict[Offsets, KernelMap] = {}

    @staticmethod
    def of(keys: Tensor) -> tuple["Grid", Tensor]:
        """The grid of `keys`, and the row in it of each key."""
        unique, inverse = torch.unique(keys, return_inverse=True)
        return Grid(unique), inverse

    def __len__(self) -> int:
        return self.keys.shape[0]

    def __reduce__(self) -> tuple[type["Grid"], tuple[Tensor]]:
        """Leave the caches behind when a grid is sent to another process."""
        return Grid, (self.keys,)

    @cached_property
    def cells(self) -> Tensor:
        """Coordinates (n, 3), int64."""
        return unpack(self.keys)

    @cached_property
    def scene(self) -> Tensor:
        """Scene numbers (n,), int64."""
        return self.keys >> SCENE_SHIFT

    @cached_property
    def coarser(self) -> "Grid":
        """The grid of cells // 2."""
        return Grid(halve(self._block_corners))

    @cached_property
    def _block_corners(self) -> Tensor:
        """The keys of 2 * coarser.cells."""
        return backend_for(self.keys).unique(round_down_to_even(self.keys))

    def find(self, keys: Tensor) -> Tensor:
        """The row of each key, or -1."""
        return find(self.keys, keys)

    def select(self, mask: Tensor) -> "Grid":
        """The voxels where the boolean `mask` (n,) is true."""
        return Grid(self.keys[mask])

    def union(self, other: "Grid") -> "Grid":
        """The voxels in either grid."""
        return Grid(backend_for(self.keys).unique(torch.cat([self.keys, other.keys])))

    def dilate(self, offsets: Offsets) -> "Grid":
        """Every cell + offset."""
        return Grid(backend_for(self.keys).dilate(self.keys, self._steps(offsets)))

    def neighbours(self, source: "Grid", offsets: Offsets) -> Tensor:
        """The row in `source` of each cell + offset, or -1: (n, k) int32. Do not write to it."""
        return self.map_from(source, offsets).layout(backend_for(self.keys).table).T

    def map_from(self, source: "Grid", offsets: Offsets) -> KernelMap:
        """The map in which each cell reads `source` at cell + offset."""
        maps = self._maps.setdefault(source, {})
        if offsets not in maps:
            maps[offsets] = KernelMap(source.keys, self.keys, self._steps(offsets))
        return maps[offsets]

    def map_to_coarser(self, offsets: Offsets) -> KernelMap:
        """The map in which each cell of `coarser` reads this grid at 2 * cell + offset."""
        maps = self._coarser_maps
        if offsets not in maps:
            maps[offsets] = KernelMap(self.keys, self._block_corners, self._steps(offsets))
        return maps[offsets]

    def _steps(self, offsets: Offsets) -> Tensor:
        return key_steps(offsets, self.keys.device)
