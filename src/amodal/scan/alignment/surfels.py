"""A scan summed up as a thousand or so surfels: small oriented pieces of surface.

Each normal is the PCA normal of a voxel's points (Hoppe et al., "Surface Reconstruction from
Unorganized Points", 1992).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from amodal.geometry.normals import pca_normals
from amodal.geometry.voxel_grid import group_cells, group_covariances, group_means
from amodal.scan.preprocess.passes import transform

MOST_SURFELS = 2000
POINTS_A_SURFEL = 14  # on average, at least
SAME = np.cos(np.radians(20))  # nearer directions count as one


@dataclass(frozen=True)
class Surfels:
    centres: np.ndarray  # (m, 3)
    normals: np.ndarray  # (m, 3), of arbitrary sign
    areas: np.ndarray  # (m,)
    flatness: np.ndarray  # (m,) 1 for a plane, 0 for a corner, a line or too few points
    counts: np.ndarray  # (m,) points
    labels: np.ndarray  # (n,) each point's surfel

    @property
    def flat_areas(self) -> np.ndarray:
        return self.areas * self.flatness

    @property
    def normal_weights(self) -> np.ndarray:
        """Weights for the normals: between area, which favours far noise, and count."""
        return self.flatness * np.sqrt(self.areas * self.counts)


def find_surfels(points: np.ndarray) -> Surfels:
    """Fit a plane in each cell of a grid. The points' mean must be the origin.

    The grid follows the points' principal axes and its cell size their spread, so the surfels turn
    and scale with the scan, whatever the order of its points.
    """
    spread = group_covariances(points, np.zeros(len(points), np.int32), np.zeros((1, 3)))
    variances, axes = np.linalg.eigh(spread[0])
    turned = transform(points, np.zeros(3), axes.T.copy())
    wanted = min(MOST_SURFELS, max(len(points) / POINTS_A_SURFEL, 8))
    size = float(np.sqrt(variances.sum())) / 8
    # The size changes in steps of √2, so that a point more or less does not move the grid.
    for _ in range(8):
        labels, firsts = group_cells(turned, size)
        steps = int(np.ceil(np.log2(len(firsts) / wanted)))
        if steps in (0, -1):
            break
        size *= 2 ** (steps / 2)
    centres, counts = group_means(points, labels, len(firsts)), np.bincount(labels)
    normals, spreads = pca_normals(group_covariances(points, labels, centres))
    thin, narrow, wide = np.maximum(spreads, 1e-12 * size**2).T
    flatness = np.exp(-((thin / narrow / 0.08) ** 2)) * np.minimum(8 * narrow / wide, 1)
    flatness *= np.clip((counts - 4) / 6, 0, 1)
    areas = 12 * np.sqrt(narrow * wide) * counts / np.maximum(counts - 1.5, 1)  # of a rectangle
    return Surfels(centres, normals, areas, flatness, counts, labels)


def main_normals(surfels: Surfels) -> Iterator[np.ndarray]:
    """The directions that most flat surface faces, commonest first."""
    weights = surfels.normal_weights
    seeds = surfels.normals[np.argsort(-weights)[: 2 * 400 : 8]]
    support = parallel(seeds @ surfels.normals.T, 6) @ weights
    for _ in range(5):
        if support.max() <= 0.015 * weights.sum():
            return
        normal = seeds[support.argmax()]
        for _ in range(4):
            cosines = surfels.normals @ normal
            normal = (weights * parallel(cosines, 6) * cosines) @ surfels.normals
            normal /= np.linalg.norm(normal)
        support[np.abs(seeds @ normal) > SAME] = 0
        yield normal


def perpendicular(cosines: np.ndarray, degrees: float) -> np.ndarray:
    """1 where an angle's cosine is 0, falling as a Gaussian of `degrees`."""
    return np.exp(-0.5 * (cosines / np.radians(degrees)) ** 2)


def parallel(cosines: np.ndarray, degrees: float) -> np.ndarray:
    """1 where an angle's cosine is ±1, falling as a Gaussian of `degrees`."""
    return np.exp(-0.5 * (1 - cosines**2) / np.radians(degrees) ** 2)


def quantiles(values: np.ndarray, weights: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return np.interp(np.multiply(shares, totals[-1]), totals, values[order])


def layer_totals(offsets: np.ndarray, weights: np.ndarray, reach: float) -> np.ndarray:
    """For each offset, the sum of the weights whose offsets lie within reach of it."""
    order = np.argsort(offsets)
    totals = np.concatenate([[0], np.cumsum(weights[order])])
    below, above = np.searchsorted(offsets[order], [offsets - reach, offsets + reach])
    return totals[above] - totals[below]
