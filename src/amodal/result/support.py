"""Which parts of a mesh the scan saw."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from amodal._util.threads import THREADS
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.normals import fit_planes
from amodal.geometry.points import dot
from amodal.geometry.voxel_grid import group_cells
from amodal.result.surface import SEEN_COLOR

NEIGHBOURS = 6  # a disc that holds this many points on average is seldom empty by luck
LONGEST_REACH = 0.075  # metres
NOISE, MOST_NOISE = 1 / 125, 0.05  # a share of the scan's diagonal, and metres
PROBES = 1000
LEAST_RADIUS = 0.7  # cells: a mesh may pass this far from points that it follows
MARGIN = 1.3  # beyond that, so that chance gaps in a sparse scan leave no specks
WIDEST_DISC = 0.45  # metres, or a few of the scan's usual gaps if that is more
FLAT = 0.2  # the most thickness, over its width, of a neighbourhood that counts as a plane


class Support:
    """A levelled scan, ready to be asked about vertices.

    Each point vouches for a ball as wide as the gaps to its own neighbours, up to `reach`. Where
    the gaps are wider than that and the points lie in a plane, each vouches for a disc in it.
    With `uniform`, every ball is `reach` wide and there are no discs, as in format version 1.
    """

    def __init__(
        self, points: np.ndarray, colors: np.ndarray | None, cell: float, uniform: bool = False
    ) -> None:
        self.points, self.has_colors, self._uniform = points, colors is not None, uniform
        self.colors = np.full(points.shape, SEEN_COLOR, np.uint8) if colors is None else colors
        self._tree = tree = _tree_of(points)
        self._probes = points[:: 1 + len(points) // PROBES]
        gaps = tree.query(self._probes, k=[min(NEIGHBOURS + 1, len(points))])[0]
        noise = min(NOISE * float(np.linalg.norm(tree.maxes - tree.mins)), MOST_NOISE)
        self.reach = min(max(float(np.quantile(gaps, 0.9)), cell, noise), LONGEST_REACH)
        self._least = min(LEAST_RADIUS * cell, self.reach)
        self._widest = max(WIDEST_DISC, 3 * float(np.median(gaps)))
        self._grid = PointGrid(points, self.reach)

    def sees(self, vertices: np.ndarray) -> np.ndarray:
        """Whether each vertex was observed."""
        return self.witnesses(vertices) >= 0

    def witnesses(self, vertices: np.ndarray) -> np.ndarray:
        """The row of the point that vouches for each vertex, or -1 where it is a guess."""
        rows = self._grid.nearest(vertices)
        if self._uniform:
            return rows
        offsets = vertices - self.points.take(rows, axis=0)
        rows[dot(offsets, offsets) > self._radii[rows] ** 2] = -1
        if self._discs is not None:
            grid, centres, normals, radii = self._discs
            (rest,) = np.nonzero(rows < 0)
            disc = grid.nearest(vertices[rest])
            rest, disc = rest[disc >= 0], disc[disc >= 0]
            offsets = vertices[rest] - self.points[centres[disc]]
            within = dot(offsets, offsets) <= radii[disc] ** 2
            within &= np.abs(dot(offsets, normals[disc])) <= self._least + 0.05 * radii[disc]
            rows[rest[within]] = centres[disc[within]]
        return rows

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """The row of the nearest point, however far away."""
        return self._tree.query(queries)[1]

    @cached_property
    def noise(self) -> float:
        """The usual standard deviation of the points about their local planes."""
        count = min(16, len(self.points))
        variances = fit_planes(self.points, self._tree.query(self._probes, count)[1])[1]
        return float(np.sqrt(np.median(variances[:, 0])))

    @cached_property
    def _gaps(self) -> np.ndarray:
        """(2, n): each point's distance to its farthest neighbour, and its neighbours' mean one.

        Measured on a thinned scan, or a scan line's own points would hide the gaps beside it.
        """
        labels, firsts = group_cells(self.points, self._least / 2)
        thinned = self.points[firsts]
        ranks = range(1, 1 + min(NEIGHBOURS + 1, len(thinned)))
        gaps, nearest = _tree_of(thinned).query(thinned, ranks, workers=THREADS)
        return np.stack([gaps[:, -1], gaps[:, -1][nearest].mean(axis=1)]).take(labels, axis=1)

    @cached_property
    def _radii(self) -> np.ndarray:
        """From the mean, which is steadier than a point's own gap: that doubles at a hole's rim."""
        return self._least + MARGIN * np.maximum(self._gaps[1] - self._least, 0)

    @cached_property
    def _discs(self) -> tuple[PointGrid, np.ndarray, np.ndarray, np.ndarray] | None:
        """Sparse points are judged among themselves, so that dense ones beside them do no harm."""
        (rows,) = np.nonzero(np.maximum(self._radii, self._gaps[0]) > self.reach)
        if len(rows) <= NEIGHBOURS:
            return None
        sparse = self.points[rows]
        gaps, nearest = _tree_of(sparse).query(sparse, NEIGHBOURS + 1, workers=THREADS)
        normals, variances = fit_planes(sparse, nearest)
        # Strays, and the odd wide gap in a denser scan, have few neighbours as sparse as they are.
        radii = self._gaps[0, rows][nearest].max(axis=1)
        kept = (variances[:, 0] < FLAT**2 * variances[:, 1]) & (gaps[:, -1] <= self._widest)
        kept &= gaps[:, -1] < 2 * radii
        # A regular grid has no chance gaps, so its discs need reach no farther than its step.
        steps = gaps[:, 3][nearest]
        radii = np.minimum(radii, steps.mean(axis=1) + 3 * steps.std(axis=1))
        if not kept.any():
            return None
        return PointGrid(sparse[kept], radii[kept].max()), rows[kept], normals[kept], radii[kept]


def _tree_of(points: np.ndarray) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
