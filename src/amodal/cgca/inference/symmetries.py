"""The eight ways to mirror and turn a volume about +Z. A network answers each differently."""

from typing import NamedTuple

import numpy as np
from torch import Tensor


class Symmetry(NamedTuple):
    mirrors: tuple[int, ...]  # axes
    swapped: bool  # whether x and y then swap

    def apply(self, volume: Tensor) -> Tensor:
        """To an (x, y, z, ...) volume."""
        volume = volume.flip(self.mirrors) if self.mirrors else volume
        return volume.transpose(0, 1) if self.swapped else volume

    def undo(self, volume: Tensor) -> Tensor:
        volume = volume.transpose(0, 1) if self.swapped else volume
        return volume.flip(self.mirrors) if self.mirrors else volume

    def move(self, points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Points in voxels, as `apply` moves a volume of that shape."""
        moved = points.copy()
        for axis in self.mirrors:
            side = np.float32(shape[axis])
            moved[:, axis] = np.minimum(side - moved[:, axis], np.nextafter(side, 0))
        return moved.take([1, 0, 2], axis=1) if self.swapped else moved


# Any first few are a varied set.
SYMMETRIES = (
    Symmetry((), False),
    Symmetry((0, 1), True),
    Symmetry((0,), False),
    Symmetry((0,), True),
    Symmetry((0, 1), False),
    Symmetry((), True),
    Symmetry((1,), False),
    Symmetry((1,), True),
)
