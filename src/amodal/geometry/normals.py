"""Normals from the spread of neighbouring points."""

import math

import numba
import numpy as np


def fit_planes(points: np.ndarray, nearest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of indices (m, k): a unit normal, and the three variances, least first."""
    return least_spread(_covariances(points, nearest))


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


@numba.njit(cache=True, nogil=True)
def least_spread(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least eigenvector and the ascending eigenvalues of each symmetric 3×3 matrix.

    Jacobi rotations: several times faster than LAPACK at this size and, unlike the closed form,
    exact on flat and straight neighbourhoods.
    """
    normals, variances = np.empty((len(covariances), 3)), np.empty((len(covariances), 3))
    a, vectors = np.empty((3, 3)), np.empty((3, 3))
    for row in range(len(covariances)):
        for i in range(3):
            for j in range(3):
                a[i, j], vectors[i, j] = covariances[row, i, j], i == j
        for step in range(18):
            p, q, r = step % 3, (step + 1) % 3, (step + 2) % 3
            if abs(a[p, q]) <= 1e-15 * (abs(a[p, p]) + abs(a[q, q])):
                continue
            gap = (a[q, q] - a[p, p]) / (2 * a[p, q])
            tan = math.copysign(1.0, gap) / (abs(gap) + math.sqrt(gap * gap + 1))
            cos = 1 / math.sqrt(tan * tan + 1)
            sin = tan * cos
            a[p, p] -= tan * a[p, q]
            a[q, q] += tan * a[p, q]
            a[p, q] = a[q, p] = 0.0
            a[r, p], a[r, q] = cos * a[r, p] - sin * a[r, q], sin * a[r, p] + cos * a[r, q]
            a[p, r], a[q, r] = a[r, p], a[r, q]
            for i in range(3):
                along_p, along_q = vectors[i, p], vectors[i, q]
                vectors[i, p] = cos * along_p - sin * along_q
                vectors[i, q] = sin * along_p + cos * along_q
        least = 0 if a[0, 0] <= min(a[1, 1], a[2, 2]) else 1 if a[1, 1] <= a[2, 2] else 2
        second, third = a[least - 1, least - 1], a[least - 2, least - 2]
        variances[row, 0] = max(a[least, least], 0.0)
        variances[row, 1], variances[row, 2] = min(second, third), max(second, third)
        for i in range(3):
            normals[row, i] = vectors[i, least]
    return normals, variances
