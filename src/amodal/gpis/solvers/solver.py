"""What the exact and the scalable solver have in common. Points are laid out (3, n)."""

from typing import Protocol

import numpy as np


class Interpolant(Protocol):
    """The posterior means for several sets of values at the same points."""

    def values(self, at: np.ndarray, sets: slice) -> np.ndarray:
        """(m, sets)"""

    def gradient(self, at: np.ndarray) -> np.ndarray:
        """(m, 3), of the first set."""


class Solver(Protocol):
    joint_limit: int  # the most queries that are best sampled through their covariance

    def interpolant(self, values: np.ndarray) -> Interpolant:
        """From `values` (sets, n)."""

    def variance(self, at: np.ndarray) -> np.ndarray: ...

    def covariance(self, at: np.ndarray) -> np.ndarray: ...


def batches(at: np.ndarray, size: int) -> list[np.ndarray]:
    """Points (3, m) in contiguous parts; one empty part if there are none."""
    return [at[:, start : start + size].copy() for start in range(0, max(at.shape[1], 1), size)]
