"""Points on a mesh: each is a face, and barycentric weights of that face's corners."""

import numpy as np

PLASTIC = 1.324717957244746  # its powers give the R2 low-discrepancy sequence (Roberts 2018)


def faces_by_area(cumulative_areas: np.ndarray, area_each: float) -> np.ndarray:
    """Stratified sampling: the face of each point, with one point for each `area_each`."""
    ticks = np.arange(area_each / 2, cumulative_areas[-1], area_each)
    return np.searchsorted(cumulative_areas, ticks)


def even_weights(steps: np.ndarray) -> np.ndarray:
    """(n, 2) weights of a face's last two corners. Consecutive steps cover it evenly."""
    u, v = steps / PLASTIC % 1, steps / PLASTIC**2 % 1
    return np.where(u + v > 1, [1 - u, 1 - v], [u, v]).T


def interpolate(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From (vertices, c) values to those at the points, whose faces have (n, 3) `corners`."""
    a, b, c = (values.take(corner, axis=0).astype(weights.dtype) for corner in corners.T)
    return a + weights[:, :1] * (b - a) + weights[:, 1:] * (c - a)
