"""Single passes over many points.

BLAS would wake its threads for these thin products, which costs more than the sums, and they then
spin on the cores that the method needs next.
"""

import numba
import numpy as np


def centroid(points: np.ndarray) -> np.ndarray:
    return points[0] + np.array(_offsets(points)) / len(points)


@numba.njit(cache=True, nogil=True)
def _offsets(points: np.ndarray) -> tuple[float, float, float]:
    """The sum of offsets from the first point, which keeps the digits of map coordinates."""
    x = y = z = 0.0
    for row in range(len(points)):
        x += points[row, 0] - points[0, 0]
        y += points[row, 1] - points[0, 1]
        z += points[row, 2] - points[0, 2]
    return x, y, z


@numba.njit(cache=True, nogil=True)
def transform(points: np.ndarray, origin: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """matrix · (point − origin) for each point."""
    moved = np.empty((len(points), 3))
    for row in range(len(points)):
        x, y, z = points[row, 0] - origin[0], points[row, 1] - origin[1], points[row, 2] - origin[2]
        for axis in range(3):
            moved[row, axis] = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z
    return moved


@numba.njit(cache=True, nogil=True)
def distances(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    found = np.empty(len(points))
    for row in range(len(points)):
        x, y, z = points[row, 0] - centre[0], points[row, 1] - centre[1], points[row, 2] - centre[2]
        found[row] = np.sqrt(x * x + y * y + z * z)
    return found
