"""Where a field is defined."""

import itertools
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Domain:
    """A ball. Its radius is infinite for kernels that are positive definite everywhere."""

    centre: np.ndarray  # (d,)
    radius: float

    @classmethod
    def around(cls, points: np.ndarray) -> "Domain":
        centre = (points.min(0) + points.max(0)) / 2
        return cls(centre, float(np.linalg.norm(points - centre, axis=1).max()))

    def holds(self, distance: np.ndarray | float) -> np.ndarray:
        """Whether distances from the centre are within the radius, give or take rounding."""
        return np.less_equal(distance, self.radius * (1 + 1e-9))

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Which of `points` (n, d) may be asked about."""
        return self.holds(np.linalg.norm(points - self.centre, axis=-1))


def corners(box: np.ndarray) -> np.ndarray:
    """The corners (2^d, d) of a box (2, d)."""
    return np.array(list(itertools.product(*box.T)))
