"""Points summed up voxel by voxel, so that their number and order hardly matter.

Each voxel has eight octants, and each octant four bytes: its count of points and their mean.
"""

import numba
import numpy as np
import torch
from torch import Tensor

from amodal.cgca.networks.voxels import Voxels
from amodal.sparse import Grid, pack

FEATURES = 8 * 5
_COUNT_CAP = 32  # denser scans all look alike


def summarise(points: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 3) cells that the boolean grid `chosen` marks, in order, and their (n, 8, 4) octants.

    `points` are in voxels from the grid's corner, and must lie in chosen cells.
    """
    marked = np.flatnonzero(chosen)
    rows = np.empty(chosen.shape, np.int32)
    rows.ravel()[marked] = np.arange(len(marked))
    cells = np.stack(np.unravel_index(marked, chosen.shape), 1).astype(np.int32)
    return cells, _octants(points, rows, len(marked))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _octants(points: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, 8, 4), np.float32)
    for point in range(len(points)):
        x, y, z = 2 * points[point, 0], 2 * points[point, 1], 2 * points[point, 2]
        i, j, k = int(x), int(y), int(z)
        row, octant = rows[i >> 1, j >> 1, k >> 1], 4 * (i & 1) + 2 * (j & 1) + (k & 1)
        sums[row, octant, 0] += 1
        sums[row, octant, 1] += x - i
        sums[row, octant, 2] += y - j
        sums[row, octant, 3] += z - k
    octants = np.zeros((count, 8, 4), np.uint8)
    for row in range(count):
        for octant in range(8):
            held = sums[row, octant, 0]
            if held:
                octants[row, octant, 0] = min(held, _COUNT_CAP)
                scale = 255 / held
                for axis in range(1, 4):
                    octants[row, octant, axis] = int(scale * sums[row, octant, axis] + 0.5)
    return octants


@numba.njit(cache=True, nogil=True)
def occupancy(points: np.ndarray, shape: tuple[int, ...], margin: float) -> np.ndarray:
    """The cells that hold a point, or that a point lies within `margin` voxels of along an axis.

    The points must lie in the grid, and the margin be under one voxel.
    """
    held = np.zeros(shape, np.bool_)
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        i, j, k = int(x), int(y), int(z)
        held[i, j, k] = True
        for shift in (-margin, margin):
            held[min(int(x + shift), shape[0] - 1), j, k] = True
            held[i, min(int(y + shift), shape[1] - 1), k] = True
            held[i, j, min(int(z + shift), shape[2] - 1)] = True
    return held


def voxelise(points: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The cells that hold points, and their octants."""
    return summarise(points, occupancy(points, shape, 0.0))


def voxels_of(points: np.ndarray, shape: tuple[int, ...], device: torch.device) -> Voxels:
    """The same, as a network takes them."""
    cells, summary = (torch.from_numpy(part).to(device) for part in voxelise(points, shape))
    return Voxels(Grid(pack(cells.long())), summary)


def features(octants: Tensor) -> Tensor:
    """(n, FEATURES) numbers near ±1 for a network: presence, density and place, by octant."""
    count, place = octants[..., :1].float(), octants[..., 1:] / 127.5 - 1
    present = count.clamp(max=1)
    density = count.clamp(min=1).log() / np.log(_COUNT_CAP)
    return torch.cat([present, density, place * present], -1).flatten(1)


def local_points(octants: Tensor) -> tuple[Tensor, Tensor]:
    """Each octant's mean in its voxel's [-1, 1]³, (n, 8, 3), and whether it has one, (n, 8, 1)."""
    index = torch.arange(8, device=octants.device)
    low = torch.stack([index >> 2, index >> 1 & 1, index & 1], -1) - 1
    return low + octants[..., 1:] / 255, octants[..., :1] > 0
