"""Spindles, rails and handles: too narrow for a sheet, so they become closed tubes."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from amodal.cgca.postprocess.mls import planes_at
from amodal.geometry.components import clusters
from amodal.geometry.marching_cubes import marching_cubes
from amodal.geometry.voxel_grid import group_means

SCALE = 0.008  # metres: the step at which a rod is told from a sheet
# Standard deviations across it, in metres. Less is a laser's scan line; more is over 2 cm wide.
BREADTHS = (0.0022, 0.0052)
ROUNDNESS = 0.22  # least thickness over breadth: half a tube has 0.38, and a depth step none
WIDENING = 1.16
SHORTEST = 0.055  # metres
RADIUS = 1.55  # breadths: √2 for a whole tube, and √3 for the half that one sensor sees
CELL = 0.004  # metres, and the least radius


class Rods(NamedTuple):
    """Balls, so close together that their union is smooth."""

    centres: np.ndarray  # (n, 3)
    radii: np.ndarray  # (n,)

    def outside(self, queries: np.ndarray) -> np.ndarray:
        """The signed distance from the tubes."""
        distances, nearest = KDTree(self.centres).query(queries)
        return distances - np.r_[self.radii, 0][nearest]

    def tubes(self) -> tuple[np.ndarray, np.ndarray]:
        """Vertices, and triangles that face out."""
        seeds = self.centres + self.radii[:, None] * [0, 0.6, 0.8]
        contour = marching_cubes(
            self.outside, CELL, seeds, lambda queries: np.ones(len(queries), bool)
        )
        return contour.vertices, contour.faces


def rods_at(queries: np.ndarray, points: np.ndarray, reach: float) -> tuple[np.ndarray, Rods]:
    """Which queries lie on a rod among the points, and a ball for each of those.

    Balls within `reach` of each other make one rod.
    """
    first = planes_at(queries / SCALE, points / SCALE)
    planes = planes_at(first.centres, points / SCALE)
    breadth = SCALE * planes.breadth
    found = (BREADTHS[0] < breadth) & (breadth < BREADTHS[1])
    found &= planes.thickness > ROUNDNESS * planes.breadth
    # A sheet's border looks narrow too, but it widens as one moves to the points' middle.
    found &= planes.breadth < WIDENING * first.breadth
    centres = SCALE * planes.centres[found]
    component = clusters(centres, reach)
    means = group_means(centres, component, component.max(initial=-1) + 1)
    squares = np.bincount(component, ((centres - means[component]) ** 2).sum(axis=1)) / np.bincount(
        component
    )
    found[found] = (12 * squares > SHORTEST**2)[component]
    return found, Rods(SCALE * planes.centres[found], (RADIUS * breadth[found]).clip(CELL))
