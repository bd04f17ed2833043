"""Functions drawn from a kernel's prior, as sums of random waves."""

from dataclasses import dataclass

import numpy as np

from amodal._util.threads import in_parallel
from amodal.gpis.compiling import compiled
from amodal.gpis.kernels import Kernel, axes
from amodal.gpis.solvers.solver import batches

WAVES = 768


@dataclass(frozen=True)
class PriorDraws:
    """Thin plates get a constant of the wrong variance, which any observation takes out again."""

    waves: np.ndarray  # (draws, 5, WAVES): three frequencies and a phase in turns, an amplitude

    @classmethod
    def of(
        cls, kernel: Kernel, dimensions: int, count: int, rng: np.random.Generator
    ) -> "PriorDraws":
        waves = np.empty((count, 5, WAVES))
        for draw in waves:
            steps = (np.arange(WAVES) + rng.random(WAVES)) / WAVES
            frequencies, variances = kernel.spectrum(dimensions, steps)
            directions = axes(rng.normal(size=(WAVES, dimensions)))
            draw[:3] = directions / np.linalg.norm(directions, axis=0) * frequencies / (2 * np.pi)
            draw[3], draw[4] = rng.random(WAVES), np.sqrt(2 * variances)
        return cls(waves)

    def values(self, at: np.ndarray, draw: int) -> np.ndarray:
        parts = in_parallel(lambda part: _sum_waves(self.waves[draw], part), batches(at, 16384))
        return np.concatenate(parts)


@compiled
def _sum_waves(waves: np.ndarray, at: np.ndarray) -> np.ndarray:
    sums = np.empty(at.shape[1])
    for i in range(len(sums)):
        x, y, z, total = at[0, i], at[1, i], at[2, i], 0.0
        for j in range(waves.shape[1]):
            turns = waves[0, j] * x + waves[1, j] * y + waves[2, j] * z + waves[3, j]
            total += waves[4, j] * _cosine(turns)
        sums[i] = total
    return sums


@compiled
def _cosine(turns: float) -> float:
    """cos(2π turns) to 1e-11, as a polynomial: the library's cosine does not vectorise."""
    angle = 2 * np.pi * (0.25 - abs(turns - np.floor(turns + 0.5)))
    square, series = angle * angle, 1.0
    for k in range(7, 0, -1):
        series = 1 - series * square * (1 / (2 * k * (2 * k + 1)))
    return angle * series
