"""The box of voxels around a scan, and values read from it between voxel centres."""

from dataclasses import dataclass

import numba
import numpy as np

# A small scan may show one side of a thing, and needs room for the rest. A large one is bounded
# by its own walls, and needs only a rim. All three are in voxels.
_ROOMY_SIDE, _LEAST_MARGIN, _MOST_MARGIN = 64, 5, 18


@dataclass(frozen=True)
class Lattice:
    first: np.ndarray  # (3,) the lowest voxel, counted from the frame's origin
    shape: tuple[int, int, int]
    voxel: float

    @staticmethod
    def around(low: np.ndarray, high: np.ndarray, voxel: float, stride: int) -> "Lattice":
        """Holds the box from `low` to `high` and a margin, with sides that `stride` divides."""
        first, last = np.floor(low / voxel), np.floor(high / voxel)
        spanned = last - first + 1
        margin = np.clip((_ROOMY_SIDE - spanned) // 2, _LEAST_MARGIN, _MOST_MARGIN)
        x, y, z = sides = stride * np.ceil((spanned + 2 * margin) / stride)
        return Lattice(first - (sides - spanned) // 2, (int(x), int(y), int(z)), voxel)

    def to_voxels(self, points: np.ndarray) -> np.ndarray:
        """Places in voxels from the box's corner."""
        return (points / self.voxel - self.first).astype(np.float32)

    def to_metres(self, places: np.ndarray) -> np.ndarray:
        return (places + self.first.astype(np.float32)) * np.float32(self.voxel)


@numba.njit(cache=True, nogil=True, fastmath=True)
def interpolate(volume: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Trilinear values (n, c) of an (x, y, z, c) volume, which goes on unchanged past its sides."""
    nx, ny, nz, channels = volume.shape
    values = np.zeros((len(places), channels), np.float32)
    for row in range(len(places)):
        x = min(max(places[row, 0] - 0.5, 0.0), nx - 1.001)
        y = min(max(places[row, 1] - 0.5, 0.0), ny - 1.001)
        z = min(max(places[row, 2] - 0.5, 0.0), nz - 1.001)
        i, j, k = int(x), int(y), int(z)
        for corner in range(8):
            a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
            weight = (1 - abs(x - i - a)) * (1 - abs(y - j - b)) * (1 - abs(z - k - c))
            for channel in range(channels):
                values[row, channel] += weight * volume[i + a, j + b, k + c, channel]
    return values
