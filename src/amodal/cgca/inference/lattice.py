"""The box of voxels around a scan, and values read from it between voxel centres."""

from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
from scipy import ndimage

from amodal.cgca.networks.octants import occupancy

# All in voxels. A small scan may show one side of a thing, and gets room for the rest, up to a box
# with such sides. A large one is bounded by its own walls, and needs only the least margin.
ROOMY_SIDE = 64
LONE_SIDE = 80  # a thing with no floor to run on with may lack most of itself
_LEAST_MARGIN, _MOST_MARGIN, _LONE_MARGIN = 5, 18, 24
_GAP = 30  # voxels: gaps in the scan's footprint up to twice this wide are closed
_WALL, _CORNER = 12, 40  # scanned voxels above each other, and how far on such a wall may turn


@dataclass(frozen=True)
class Lattice:
    first: np.ndarray  # (3,) the lowest voxel, counted from the frame's origin
    shape: tuple[int, ...]
    voxel: float
    margin: int  # voxels that things may reach sideways past the scan

    @staticmethod
    def around(
        low: np.ndarray, high: np.ndarray, voxel: float, stride: int, side: int = ROOMY_SIDE
    ) -> "Lattice":
        """Holds the box from `low` to `high` and a margin, with sides that `stride` divides."""
        first, last = np.floor(low / voxel), np.floor(high / voxel)
        spanned, most = last - first + 1, _LONE_MARGIN if side > ROOMY_SIDE else _MOST_MARGIN
        wanted = np.array([side, side, min(side, ROOMY_SIDE)])
        margin = np.clip((wanted - spanned) // 2, _LEAST_MARGIN, [most, most, _MOST_MARGIN])
        x, y, z = sides = stride * np.ceil((spanned + 2 * margin) / stride)
        first -= (sides - spanned) // 2
        return Lattice(first, (int(x), int(y), int(z)), voxel, int(margin[:2].max()))

    def footprint(self, positions: np.ndarray) -> np.ndarray:
        """(x, y) mask of the scan seen from above, with its gaps closed and the margin round it.

        A floor most likely does go on past the scan, but nobody asked for it.
        """
        heights = np.count_nonzero(occupancy(positions, self.shape, 0.0), axis=2)
        # Two walls that head for one place meet there, even if a wardrobe hides their corner.
        along_x, along_y = (
            ndimage.maximum_filter1d(heights >= _WALL, 2 * _CORNER + 1, axis) for axis in (0, 1)
        )
        bare = (heights == 0) & ~(along_x & along_y)
        near = ndimage.distance_transform_edt(np.pad(bare, _GAP + 1, constant_values=True)) <= _GAP
        closed = ndimage.distance_transform_edt(near) >= _GAP - self.margin
        return closed[_GAP + 1 : -_GAP - 1, _GAP + 1 : -_GAP - 1]

    def above_ground(self, points: np.ndarray) -> np.ndarray:
        """The (x, y, z) mask of the voxels that are not well under the lowest points near them."""
        held = occupancy(points, self.shape, 0.0)
        distances, nearest = ndimage.distance_transform_edt(~held.any(2), return_indices=True)
        lowest = ndimage.minimum_filter(held.argmax(2)[tuple(nearest)], 3)
        return np.arange(self.shape[2]) >= (lowest - 1 - distances / 2)[..., None]

    def where(self, holds: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The (x, y, z) mask of the voxels whose centres, in metres, pass a test."""
        slab = np.indices((1, *self.shape[1:]), np.float32).reshape(3, -1).T + 0.5
        slabs = [holds(self.to_metres(slab + x * np.eye(3)[0])) for x in range(self.shape[0])]
        return np.reshape(slabs, self.shape)

    def to_voxels(self, points: np.ndarray) -> np.ndarray:
        """Positions in voxels from the box's corner."""
        return (points / self.voxel - self.first).astype(np.float32)

    def to_metres(self, positions: np.ndarray) -> np.ndarray:
        metres = positions + self.first.astype(np.float32)
        metres *= np.float32(self.voxel)  # in place, for a building's sake
        return metres


@numba.njit(cache=True, nogil=True, fastmath=True)
def interpolate(volume: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Trilinear values (n, c) of an (x, y, z, c) volume, which goes on unchanged past its sides."""
    nx, ny, nz, channels = volume.shape
    values = np.empty((len(positions), channels), np.float32)
    for row in range(len(positions)):
        i, x = _between(positions[row, 0], nx)
        j, y = _between(positions[row, 1], ny)
        k, z = _between(positions[row, 2], nz)
        for channel in range(channels):
            total = 0.0
            for a in range(2):
                for b in range(2):
                    low, high = (
                        volume[i + a, j + b, k, channel],
                        volume[i + a, j + b, k + 1, channel],
                    )
                    total += (x if a else 1 - x) * (y if b else 1 - y) * (low + z * (high - low))
            values[row, channel] = total
    return values


@numba.njit(cache=True, fastmath=True, inline="always")
def _between(place: float, side: int) -> tuple[int, float]:
    """The voxel centre below a place, and how far past it the place is."""
    below = min(max(int(place - 0.5), 0), side - 2)
    return below, min(max(place - 0.5 - below, 0.0), 1.0)
