"""The space that a sensor saw through."""

import numba
import numpy as np

# A ray stops this many voxels short of its point: noise, and the surface's own voxel, lie there.
CLEARANCE = 1.5


def seen_empty(
    points: np.ndarray,
    sensors: np.ndarray,
    corner: np.ndarray,
    shape: tuple[int, ...],
    voxel: float,
) -> np.ndarray:
    """Which voxels of a grid a ray crossed on its way from a sensor to its point.

    `sensors` is (3,) or (n, 3), with NaN where unknown, and `corner` is the low corner of voxel
    [0, 0, 0]. A voxel that holds a point is never empty.
    """
    ends = ((points - corner) / voxel).astype(np.float32)
    starts = np.broadcast_to((sensors - corner) / voxel, ends.shape).astype(np.float32, order="C")
    empty = np.zeros(shape, np.bool_)
    _carve(starts, ends, empty)
    return empty


@numba.njit(cache=True, nogil=True)
def _carve(starts: np.ndarray, ends: np.ndarray, empty: np.ndarray) -> None:
    nx, ny, nz = empty.shape
    longest = nx + ny + nz  # a far sensor costs no more than a near one
    for ray in range(len(ends)):
        x, y, z = ends[ray]
        dx, dy, dz = starts[ray, 0] - x, starts[ray, 1] - y, starts[ray, 2] - z
        length = np.sqrt(dx * dx + dy * dy + dz * dz)
        if not length > CLEARANCE:
            continue
        dx, dy, dz = dx / length, dy / length, dz / length
        for step in range(int(min(length - CLEARANCE, longest)) + 1):
            along = CLEARANCE + step
            i, j, k = x + along * dx, y + along * dy, z + along * dz
            if 0 <= i < nx and 0 <= j < ny and 0 <= k < nz:
                empty[int(i), int(j), int(k)] = True
    for ray in range(len(ends)):
        x, y, z = ends[ray]
        if 0 <= x < nx and 0 <= y < ny and 0 <= z < nz:
            empty[int(x), int(y), int(z)] = False
