"""Which parts of a mesh the scan saw, and in what colour."""

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.neighbours import PointGrid
from amodal.result.surface import GUESS_COLOR, SEEN_COLOR

NEIGHBOURS = 6  # a disc that holds this many points on average is seldom empty by luck
LONGEST_REACH = 0.075  # metres
NOISE, MOST_NOISE = 1 / 125, 0.05  # a share of the scan's diagonal, and metres
PROBES = 1000
PLAIN = np.array([GUESS_COLOR, SEEN_COLOR], np.uint8)


def seen_or_guessed(observed: np.ndarray) -> np.ndarray:
    """(n, 3) colours that tell the two apart."""
    return PLAIN.take(observed, axis=0)


class Support:
    """A levelled scan, ready to be asked about vertices.

    A vertex is observed when a point lies within `reach`, which covers the gaps between the
    scan's points, the mesh's cell and a sensor's noise.
    """

    def __init__(self, points: np.ndarray, colors: np.ndarray | None, cell: float) -> None:
        self.points = points
        self.colors = np.full(points.shape, SEEN_COLOR, np.uint8) if colors is None else colors
        tree = KDTree(points, leafsize=64, balanced_tree=False, compact_nodes=False)
        probes = points[:: 1 + len(points) // PROBES]
        gaps = tree.query(probes, k=[min(NEIGHBOURS + 1, len(points))])[0]
        noise = min(NOISE * float(np.linalg.norm(tree.maxes - tree.mins)), MOST_NOISE)
        self.reach = min(max(float(np.quantile(gaps, 0.9)), cell, noise), LONGEST_REACH)
        self._grid = PointGrid(points, self.reach)
        self._palette = None if colors is None else np.vstack([colors, PLAIN[0]])

    def sees(self, vertices: np.ndarray) -> np.ndarray:
        """Whether each vertex was observed."""
        return self._grid.reaches(vertices)

    def of(self, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each vertex was observed, and its colour."""
        if self._palette is None:
            observed = self.sees(vertices)
            return observed, seen_or_guessed(observed)
        nearest = self._grid.nearest(vertices)
        return nearest >= 0, self._palette.take(nearest, axis=0)
