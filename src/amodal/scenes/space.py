"""Which space lies within a room's shell, as convex prisms that are empty or solid."""

import math
from dataclasses import dataclass, field

import numba
import numpy as np
from numpy.typing import ArrayLike

FAR = 1e4  # metres: beyond any grid


@dataclass(frozen=True)
class Prism:
    corners: np.ndarray
    """(4, 2), anticlockwise and convex."""
    bottom: float
    top: float
    solid: bool = False

    def planes(self) -> np.ndarray:
        """(6, 4) rows that give a positive product with (x, y, z, 1) inside."""
        x, y = self.corners.T
        dx, dy = (self.corners[[1, 2, 3, 0]] - self.corners).T
        sides = np.stack([-dy, dx, 0 * dx, dy * x - dx * y], axis=1)
        return np.vstack([sides, [0, 0, 1, -self.bottom], [0, 0, -1, self.top]])


EVERYWHERE = Prism(FAR * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), -FAR, FAR)


@dataclass(frozen=True)
class Space:
    """Later prisms overrule earlier ones, and what lies in none is behind the shell."""

    prisms: tuple[Prism, ...] = (EVERYWHERE,)
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))

    def behind(self, corner: ArrayLike, shape: tuple[int, ...], voxel: float) -> np.ndarray:
        from_index = np.diag([voxel, voxel, voxel, 1.0])
        from_index[:3, 3] = np.asarray(corner, float) + voxel / 2
        from_index = np.linalg.inv(self.pose) @ from_index
        behind = np.ones(tuple(shape), bool)
        for prism in self.prisms:
            _fill(behind, prism.planes() @ from_index, prism.solid)
        return behind


@numba.njit(cache=True, error_model="numpy")
def _fill(grid: np.ndarray, planes: np.ndarray, value: bool) -> None:
    """A convex body meets each column of voxels in one run."""
    for x in range(grid.shape[0]):
        for y in range(grid.shape[1]):
            low, high = 0.0, grid.shape[2] - 1.0
            for p in range(len(planes)):
                level, slope = planes[p, 0] * x + planes[p, 1] * y + planes[p, 3], planes[p, 2]
                if slope > 0:
                    low = max(low, -level / slope)
                elif slope < 0:
                    high = min(high, -level / slope)
                elif level < 0:
                    high = -1.0
            if low <= high:
                for z in range(np.uint32(math.ceil(low)), np.uint32(int(high) + 1)):
                    grid[x, y, z] = value
