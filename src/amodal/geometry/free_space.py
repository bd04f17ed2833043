"""Free space: the voxels that a sensor saw through, by space carving (Curless and Levoy 1996)."""

from dataclasses import dataclass, replace

import numba
import numpy as np
from scipy import ndimage

from amodal.geometry.rays import march, ray_between, voxel_at
from amodal.geometry.vectors import vector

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


@dataclass(frozen=True, eq=False)
class FreeSpace:
    """A voxel grid that says where rays passed. Nothing beyond the grid is free."""

    empty: np.ndarray  # (x, y, z) bool
    corner: np.ndarray  # the low corner of voxel [0, 0, 0]
    voxel: float

    @classmethod
    def of(
        cls, points: np.ndarray, sensors: np.ndarray, box: np.ndarray, voxel: float
    ) -> "FreeSpace":
        """Within a (2, 3) box."""
        shape = tuple(((box[1] - box[0]) / voxel).astype(int) + 1)
        return cls(seen_empty(points, sensors, box[0], shape, voxel), box[0], voxel)

    def eroded(self) -> "FreeSpace":
        """Without its outermost voxels, which rays that graze a surface also cross."""
        return replace(self, empty=ndimage.binary_erosion(self.empty))

    def contains(self, queries: np.ndarray) -> np.ndarray:
        centres = (queries - self.corner) / self.voxel - 0.5
        return ndimage.map_coordinates(self.empty, centres.T, order=0, mode="grid-constant")

    def at_nodes(self, origin: np.ndarray, spacing: float, shape: tuple[int, ...]) -> np.ndarray:
        """`contains` for every node of another grid."""
        matrix, first = np.eye(3) * spacing / self.voxel, (origin - self.corner) / self.voxel - 0.5
        return ndimage.affine_transform(
            self.empty, matrix, first, shape, order=0, mode="grid-constant"
        )


@numba.njit(cache=True, nogil=True)
def _carve(starts: np.ndarray, ends: np.ndarray, empty: np.ndarray) -> None:
    nx, ny, nz = empty.shape
    longest = CLEARANCE + nx + ny + nz + 0.5  # a far sensor costs no more than a near one
    for row in range(len(ends)):
        ray, length = ray_between(vector(ends, row), vector(starts, row))
        for step in march(empty.shape, ray, CLEARANCE, min(length, longest), 1.0):
            empty[voxel_at(ray, CLEARANCE + step)] = True
    for row in range(len(ends)):
        x, y, z = vector(ends, row)
        if 0 <= x < nx and 0 <= y < ny and 0 <= z < nz:
            empty[int(x), int(y), int(z)] = False
