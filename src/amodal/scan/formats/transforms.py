"""Matrices from the translations, quaternions and scales that files give."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation


def transforms(shifts: ArrayLike, xyzw: ArrayLike, scales: ArrayLike = (1, 1, 1)) -> np.ndarray:
    """(n, 4, 4), from one or n of each. A quaternion of zeros, which is unset, does not turn."""
    shifts, xyzw = np.reshape(shifts, (-1, 3)), np.reshape(xyzw, (-1, 4))
    turns = Rotation.from_quat(np.where(xyzw.any(axis=1, keepdims=True), xyzw, (0, 0, 0, 1)))
    linear = turns.as_matrix() * np.reshape(scales, (-1, 1, 3))
    matrices = np.tile(np.eye(4), (max(len(shifts), len(linear)), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = linear, shifts
    return matrices
