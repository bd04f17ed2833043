"""Affine maps of points, as 4 × 4 matrices."""

import math

import numba
import numpy as np
from numpy.typing import ArrayLike


def motion(heading: float = 0.0, shift: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> np.ndarray:
    """Scale each axis, then turn about +Z, then shift."""
    cos, sin = math.cos(heading), math.sin(heading)
    matrix = np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], float)
    matrix[:3, :3] *= np.asarray(scale)
    matrix[:3, 3] = shift
    return matrix


def tilt(angle: float, bearing: float) -> np.ndarray:
    """Turn by `angle` about the level axis that points along `bearing`."""
    cos, sin = math.cos(angle), math.sin(angle)
    about_x = np.array([[1, 0, 0, 0], [0, cos, -sin, 0], [0, sin, cos, 0], [0, 0, 0, 1]])
    return motion(bearing) @ about_x @ motion(-bearing)


def transform_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a matrix to (..., 3) points, without waking the BLAS threads of a busy worker."""
    moved = np.array(points, np.float32, order="C")
    _transform(moved.reshape(-1, 3), np.array(matrix, np.float64, order="C"))
    return moved


@numba.njit(cache=True)
def _transform(points: np.ndarray, m: np.ndarray) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for k in range(3):
            points[i, k] = m[k, 0] * x + m[k, 1] * y + m[k, 2] * z + m[k, 3]
