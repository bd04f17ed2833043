"""How far places are from each completion."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.mesh import Mesh, split_long_edges

LONGEST_EDGE = 2.5  # cells: few of a mesh's own edges are longer, until it is decimated
TRIED = 6  # triangles with the nearest centres
BATCH = 50_000


@dataclass(frozen=True, eq=False)
class Distance:
    """Unsigned distances to a mesh or a measured point, in the scan's units, one a point."""

    best: np.ndarray
    """To the best guess."""
    samples: np.ndarray
    """(samples, ...): to each sample."""
    mean: np.ndarray
    """Over the best guess and the samples."""
    spread: np.ndarray
    """Their standard deviation; NaN for a result with no samples."""

    @classmethod
    def of(cls, each: np.ndarray) -> "Distance":
        """From the distances to the best guess and then to each sample."""
        spread = each.std(axis=0, ddof=1) if len(each) > 1 else np.full(each.shape[1:], np.nan)
        return cls(each[0], each[1:], each.mean(axis=0), spread)


class Triangles:
    """A mesh in pieces so small that the nearest is among those with the nearest centres."""

    def __init__(self, mesh: Mesh, cell: float) -> None:
        mesh = split_long_edges(mesh, LONGEST_EDGE * cell)
        self._corners = mesh.vertices.reshape(-1, 3, 3)
        centres = self._corners.mean(axis=1)
        self._tree = KDTree(centres, leafsize=32, balanced_tree=False)
        self._cell = cell

    def distance(self, points: np.ndarray) -> np.ndarray:
        batches = np.array_split(points, 1 + len(points) // BATCH)
        return np.concatenate([self._exact(batch) for batch in batches])

    def _exact(self, points: np.ndarray) -> np.ndarray:
        from trimesh.triangles import closest_point

        if not len(points):
            return np.empty(0)
        tried = self._tree.query(points, np.arange(min(TRIED, self._tree.n)) + 1, workers=-1)[1]
        # In cells, since the library takes a triangle that is small in its units for a point.
        corners = (self._corners[tried] - points[:, None, None]).reshape(-1, 3, 3) / self._cell
        with np.errstate(invalid="ignore", divide="ignore"):
            found = closest_point(corners, np.zeros((len(corners), 3)))
        found = np.where(np.isfinite(found), found, corners[:, 0])  # a triangle with no area
        return self._cell * np.linalg.norm(found, axis=1).reshape(tried.shape).min(axis=1)
