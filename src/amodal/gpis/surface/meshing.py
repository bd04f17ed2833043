"""Meshes of the mean and of samples, coarse to fine.

The process is evaluated at full resolution only beside the scan. Elsewhere it is smooth, and
is interpolated from a coarse lattice. A sample adds a draw to the values that the mean already has.
"""

import math

import numpy as np

from amodal.geometry.free_space import FreeSpace
from amodal.geometry.meshes.marching_cubes import Contour, Field, clip, marching_cubes
from amodal.geometry.neighbours import PointGrid
from amodal.gpis.surface import confidence
from amodal.gpis.surface.lattices import LazyLattice
from amodal.gpis.surface.trimming import STRICTER, deviation_limit, supported
from amodal.gpis.surface.uncertainty import Uncertainty, lone_deviation

ACROSS = 400  # the most cells across a scan for a mesh whose area is not known beforehand
MANY_SITES = 10_000  # with fewer, meshes are up to twice as fine as the sites
COARSER = 4  # cells of the mesh to one of the coarse lattice
STEEPEST = 0.25  # a draw's deviation, as a share of the distance to the scan, at most


class Mesher:
    def __init__(
        self, uncertainty: Uncertainty, free: FreeSpace | None, weights: confidence.Weights
    ) -> None:
        self.uncertainty, self.free, self.weights = uncertainty, free, weights
        self.distance = distance = uncertainty.distance
        self.sites = distance.sites.points
        self.cell = distance.spacing * min(max(math.sqrt(len(self.sites) / MANY_SITES), 0.5), 1)
        if distance.solid:  # all of its back is meshed, however little was seen
            self.cell = max(self.cell, distance.size / ACROSS)
        step = min(COARSER * self.cell, distance.size / 20)
        step = max(step, 2 * self.cell, distance.size / ACROSS)
        self._close = PointGrid(self.sites, COARSER * self.cell)
        # Each holds the mean and the distance to the scan.
        self.coarse, self._fine = (
            LazyLattice(self._exact, step),
            LazyLattice(self._blended, self.cell),
        )
        self._factors = LazyLattice(self._log_factors, step)

    def gaps(self, queries: np.ndarray) -> np.ndarray:
        """The distance to the nearest site: exact where it is small."""
        gaps = self._close_gaps(queries)
        far = np.isinf(gaps)
        gaps[far] = self.coarse(queries[far])[:, 1].clip(self._close.reach)
        return gaps

    def errors(self, queries: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """The calibrated scale of the mean's error."""
        return confidence.error_scales(self._factors(queries)[:, 0], gaps, self.distance.spacing)

    def departure(self, draw: np.ndarray, queries: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """What a sample adds to the mean. Beside the scan, that is nothing."""
        beyond, added = gaps - 2 * self.cell, np.zeros(len(gaps))
        free, scale = np.flatnonzero(beyond > 0), self.distance.field.kernel.scale
        deviation = np.minimum(scale * lone_deviation(beyond[free]), STEEPEST * beyond[free])
        added[free] = deviation * self.uncertainty.grid.at(draw, queries[free])
        return added

    def mesh(self, draw: np.ndarray | None) -> Contour:
        grid, coarse = self.uncertainty.grid, self.uncertainty.coarse
        within = (self.uncertainty.gaps < self.distance.reach) | self.distance.solid

        def known(queries: np.ndarray) -> np.ndarray:
            return within.take(coarse.nearest(queries))

        def beside(queries: np.ndarray) -> np.ndarray:
            return nodes.take(grid.nearest(queries)) | self.distance.solid

        # Most of an open surface is trimmed, so find out cheaply which.
        rough, margins = self._zero_set(self.coarse, draw, self.sites, known)
        seeds = np.r_[self.sites, rough.vertices[margins > 0]]
        nodes = grid.around(seeds, int(self.coarse.cell / grid.spacing) + 1)
        return clip(*self._zero_set(self._fine, draw, seeds, beside))

    def _zero_set(
        self, lattice: LazyLattice, draw: np.ndarray | None, seeds: np.ndarray, wanted: Field
    ) -> tuple[Contour, np.ndarray]:
        """With a value for each vertex that is positive where it is supported."""
        distance, (low, high) = self.distance, self.distance.box

        def field(queries: np.ndarray) -> np.ndarray:
            values, gaps = lattice.at_nodes(queries).T
            if draw is not None:
                values = values + self.departure(draw, queries, gaps)
            if distance.solid:  # whatever is drawn, it closes within the box
                radii = np.linalg.norm(queries - distance.ball.centre, axis=1)
                values = np.maximum(values, radii - distance.reach + lattice.cell)
            return values

        def allowed(queries: np.ndarray) -> np.ndarray:
            inside = ((queries > low) & (queries < high)).all(1) & wanted(queries)
            return inside if self.free is None else inside & ~self.free.contains(queries)

        found = marching_cubes(field, lattice.cell, seeds, allowed)
        gaps = self.gaps(found.vertices)
        seen, margins = gaps < distance.spacing, np.ones(len(gaps))
        unseen, gaps = found.vertices[~seen], gaps[~seen]
        # Where the field is flat, as where two parts nearly merge, its zero could be anywhere.
        limit = deviation_limit(distance) * self.coarse.slope(unseen).clip(1e-6, 1)
        doubt = self.uncertainty.deviation(unseen, gaps)
        margins[~seen] = np.log(limit / np.maximum(doubt, STRICTER * self.errors(unseen, gaps)))
        return found, supported(found, margins, seen, distance.solid)

    def _exact(self, queries: np.ndarray) -> np.ndarray:
        gaps = self.distance.tree.query(queries, eps=0.1)[0]
        return np.c_[self.distance.field.mean(queries), gaps]

    def _log_factors(self, nodes: np.ndarray) -> np.ndarray:
        features = confidence.features(self.uncertainty, nodes, self.coarse.at_nodes(nodes)[:, 0])
        return confidence.log_factors(features, self.weights)[:, None]

    def _blended(self, queries: np.ndarray) -> np.ndarray:
        gaps, values = self._close_gaps(queries), np.zeros((len(queries), 2))
        exact = (3 * (1 - gaps / self._close.reach)).clip(0, 1)
        near, far = exact > 0, exact < 1
        values[far] = self.coarse(queries[far])
        values[near, 0] += exact[near] * (self.distance.field.mean(queries[near]) - values[near, 0])
        values[:, 1] = np.where(near, gaps, values[:, 1].clip(self._close.reach))
        return values

    def _close_gaps(self, queries: np.ndarray) -> np.ndarray:
        nearest = self._close.nearest(queries)
        offsets = queries - self.sites.take(nearest, axis=0)
        return np.where(nearest >= 0, np.sqrt(np.einsum("ij,ij->i", offsets, offsets)), np.inf)
