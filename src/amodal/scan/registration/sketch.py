"""A few thousand oriented points that stand for a scan while it is registered."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.normals import fit_planes
from amodal.geometry.voxel_grid import group_cells, group_means

MOST_READ = 300_000  # points, of any one scan
NEIGHBOURS = 10  # that a normal is fitted to


@dataclass(frozen=True, eq=False)
class Sketch:
    points: np.ndarray
    normals: np.ndarray  # of either sign
    spacing: float

    @classmethod
    def of(cls, points: np.ndarray, spacing: float) -> "Sketch":
        """One point for each voxel, so that near and far surface count alike."""
        points = thinned(points, spacing)
        nearest = KDTree(points).query(points, range(1, min(NEIGHBOURS, len(points)) + 1))[1]
        return cls(points, fit_planes(points, nearest)[0], spacing)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    def moved(self, pose: np.ndarray) -> "Sketch":
        return Sketch(moved(self.points, pose), self.normals @ pose[:3, :3].T, self.spacing)

    def some(self, count: int) -> "Sketch":
        rows = np.random.default_rng(0).permutation(len(self.points))[:count]
        return Sketch(self.points[rows], self.normals[rows], self.spacing)


def moved(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return points @ pose[:3, :3].T + pose[:3, 3]


def thinned(points: np.ndarray, spacing: float) -> np.ndarray:
    labels, firsts = group_cells(points, spacing)
    return group_means(points, labels, len(firsts))


def spacing_for(points: np.ndarray, count: int) -> float:
    """The side of the voxels of which the points fill about `count`, or a third of their own."""
    low, high = np.quantile(points[:: len(points) // 2000 + 1], [0.02, 0.98], axis=0)
    count = min(count, len(points) // 3 + 1)
    spacing = float(np.linalg.norm(high - low) / np.sqrt(count)) or 1.0
    for _ in range(3):
        spacing *= float(np.sqrt(len(group_cells(points, spacing).firsts) / count))
    return spacing
