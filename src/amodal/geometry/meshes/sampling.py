"""Points on a mesh: each is a face, and barycentric weights of that face's corners."""

import numpy as np

PLASTIC = 1.324717957244746  # its powers give the R2 low-discrepancy sequence (Roberts 2018)


def faces_by_area(
    cumulative_areas: np.ndarray, area_each: float, offset: float = 0.5
) -> np.ndarray:
    """Systematic sampling: the face of each point, with one point for each `area_each`.

    An `offset` drawn from 0 to 1 makes it unbiased.
    """
    ends = (cumulative_areas / area_each + offset).astype(np.int64)
    return np.repeat(np.arange(len(ends), dtype=np.int32), np.diff(ends, prepend=0))


def random_weights(count: int, rng: np.random.Generator) -> np.ndarray:
    """(n, 2) weights of a face's last two corners, uniform over it."""
    return rng.dirichlet(np.ones(3), count)[:, 1:]


def even_weights(steps: np.ndarray) -> np.ndarray:
    """(n, 2) weights of a face's last two corners. Consecutive steps cover it evenly."""
    u, v = steps / PLASTIC % 1, steps / PLASTIC**2 % 1
    return np.where(u + v > 1, [1 - u, 1 - v], [u, v]).T


def interpolate(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From (vertices, c) values to those at the points, whose faces have (n, 3) `corners`."""
    a, b, c = (values.take(corner, axis=0).astype(weights.dtype) for corner in corners.T)
    return a + weights[:, :1] * (b - a) + weights[:, 1:] * (c - a)
