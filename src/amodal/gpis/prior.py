"""Functions drawn from a kernel's prior, by random Fourier features (Rahimi and Recht 2007)."""

from dataclasses import dataclass

import numpy as np

from amodal._util.threads import in_parallel
from amodal.gpis.compiling import compiled, internal
from amodal.gpis.kernels import Kernel, axes
from amodal.gpis.solvers.solver import batches

FEATURES = 768


@dataclass(frozen=True)
class PriorDraws:
    """Thin plates get a constant of the wrong variance, which any observation takes out again."""

    features: np.ndarray  # (draws, 5, FEATURES): frequencies and a phase in turns, an amplitude

    @classmethod
    def of(
        cls, kernel: Kernel, dimensions: int, count: int, rng: np.random.Generator
    ) -> "PriorDraws":
        features = np.empty((count, 5, FEATURES))
        for draw in features:
            steps = (np.arange(FEATURES) + rng.random(FEATURES)) / FEATURES
            frequencies, variances = kernel.spectrum(dimensions, steps)
            directions = axes(rng.normal(size=(FEATURES, dimensions)))
            draw[:3] = directions / np.linalg.norm(directions, axis=0) * frequencies / (2 * np.pi)
            draw[3], draw[4] = rng.random(FEATURES), np.sqrt(2 * variances)
        return cls(features)

    def values(self, at: np.ndarray, draw: int) -> np.ndarray:
        parts = in_parallel(
            lambda part: _sum_features(self.features[draw], part), batches(at, 16384)
        )
        return np.concatenate(parts)


@compiled
def _sum_features(features: np.ndarray, at: np.ndarray) -> np.ndarray:
    sums = np.empty(at.shape[1])
    for i in range(len(sums)):
        x, y, z, total = at[0, i], at[1, i], at[2, i], 0.0
        for j in range(features.shape[1]):
            turns = features[0, j] * x + features[1, j] * y + features[2, j] * z + features[3, j]
            total += features[4, j] * _cosine(turns)
        sums[i] = total
    return sums


@internal
def _cosine(turns: float) -> float:
    """cos(2π turns) to 1e-11, as a polynomial: the library's cosine does not vectorise."""
    angle = 2 * np.pi * (0.25 - abs(turns - np.floor(turns + 0.5)))
    square, series = angle * angle, 1.0
    for k in range(7, 0, -1):
        series = 1 - series * square * (1 / (2 * k * (2 * k + 1)))
    return angle * series
