"""The posterior from one dense Cholesky factor (Rasmussen and Williams 2006, algorithm 2.1).

It takes cubic time and quadratic memory.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from amodal._util.threads import in_parallel
from amodal.gpis.kernels import JITTER, Form, weighted_sums
from amodal.gpis.solvers.solver import batches

BATCH = 2048


def lower_factor(matrix: np.ndarray, noise: np.ndarray | float, prior: float) -> np.ndarray:
    """The Cholesky factor of `matrix` + diag(`noise`), from its upper triangle, in place.

    Noise below the rounding error of a prior with variance `prior` is raised to it, so that
    repeated points and zero noise still have an answer.
    """
    rounding = JITTER * prior * max(1.0, len(matrix) / 400)
    np.einsum("ii->i", matrix)[:] += np.maximum(noise, rounding)
    return linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)


@dataclass(frozen=True)
class ExactInterpolant:
    form: Form
    points: np.ndarray  # (n, 3)
    weights: np.ndarray  # (sets, n)

    def values(self, at: np.ndarray, sets: slice) -> np.ndarray:
        return self._sums(at, self.weights[sets], slope=False)

    def gradient(self, at: np.ndarray) -> np.ndarray:
        # Σ w k′(r) / r (x − p), with x taken out of the sum.
        sums = self._sums(at, np.r_[self.weights[:1], self.weights[0] * self.points.T], slope=True)
        return at.T * sums[:, :1] - sums[:, 1:]

    def _sums(self, at: np.ndarray, weights: np.ndarray, slope: bool) -> np.ndarray:
        kernel, items = self.form.compiled(slope), np.arange(len(self.points), dtype=np.int32)
        process = self.points, items[None], np.ascontiguousarray(weights[:, None])

        def sums(part: np.ndarray) -> np.ndarray:
            return weighted_sums(kernel, part, *process, np.zeros(part.shape[1], np.int64))

        return np.concatenate(in_parallel(sums, batches(at, BATCH)))


class ExactSolver:
    joint_limit = 5000

    def __init__(self, form: Form, points: np.ndarray, noise_variance: np.ndarray) -> None:
        """`noise_variance` is (n,), or (n, k) with the covariances of each with the next k - 1."""
        self.form, self.points = form, points
        matrix, count = form.matrix(points, points), len(noise_variance)
        own, *bands = noise_variance.reshape(count, -1).T
        for step, band in enumerate(bands, 1):
            np.einsum("ii->i", matrix[:-step, step:])[:] += band[:-step]
        self.lower = lower_factor(matrix, own, form.variance)

    def interpolant(self, values: np.ndarray) -> ExactInterpolant:
        weights = linalg.cho_solve((self.lower, True), values.T, check_finite=False)
        return ExactInterpolant(self.form, self.points.T.copy(), np.ascontiguousarray(weights.T))

    def variance(self, at: np.ndarray) -> np.ndarray:
        explained = [np.square(self._whitened(part)).sum(0) for part in batches(at, BATCH)]
        return self.form.variance - np.concatenate(explained)

    def covariance(self, at: np.ndarray) -> np.ndarray:
        whitened = self._whitened(at)
        return self.form.matrix(at, at) - whitened.T @ whitened

    def misfit(self, values: np.ndarray) -> float:
        """The squared Mahalanobis length of `values` under the prior and the noise."""
        whitened = linalg.solve_triangular(self.lower, values, lower=True, check_finite=False)
        return float(whitened @ whitened)

    def log_likelihood(self, values: np.ndarray) -> float:
        spread = np.log(np.sqrt(2 * np.pi) * self.lower.diagonal()).sum()
        return float(-self.misfit(values) / 2 - spread)

    def _whitened(self, at: np.ndarray) -> np.ndarray:
        cross = self.form.matrix(at, self.points).T
        return linalg.solve_triangular(
            self.lower, cross, lower=True, overwrite_b=True, check_finite=False
        )
