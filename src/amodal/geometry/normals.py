"""Normals by principal component analysis of neighbouring points (Hoppe et al. 1992)."""

import numba
import numpy as np


def fit_planes(points: np.ndarray, nearest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of indices (m, k): a unit normal, and the three variances, least first."""
    return pca_normals(_covariances(points, nearest))


@numba.njit(cache=True, nogil=True)
def _covariances(points: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    count = nearest.shape[1]
    covariances = np.zeros((len(nearest), 3, 3))
    mean = np.empty(3)
    for row in range(len(nearest)):
        mean[:] = 0.0
        for index in nearest[row]:
            for i in range(3):
                mean[i] += points[index, i] / count
        for index in nearest[row]:
            for i in range(3):
                for j in range(3):
                    product = (points[index, i] - mean[i]) * (points[index, j] - mean[j])
                    covariances[row, i, j] += product / count
    return covariances


def pca_normals(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least eigenvector, of either sign, and the ascending eigenvalues of each 3×3 matrix."""
    variances, axes = np.linalg.eigh(covariances)
    return axes[:, :, 0].copy(), variances.clip(0)
