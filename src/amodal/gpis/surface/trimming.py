"""Leaving out the surface that a scan gives no ground for."""

import numpy as np

from amodal.geometry.components import connected_components
from amodal.geometry.marching_cubes import Contour
from amodal.geometry.points import edges
from amodal.gpis.surface.signed_distance import SignedDistance

# An open edge is followed while the standard deviation of its position stays under all of these.
METRES, SHARE_OF_SIZE, CELLS = 0.12, 0.06, 15
# How much more area than its boundary spans a hole may take; the back of a solid, any.
BULGING = 1.3


def supported(found: Contour, deviation: np.ndarray, distance: SignedDistance) -> np.ndarray:
    """Which vertices the scan pins down, or surrounds as the boundary of a hole does."""
    limit = max(min(METRES, SHARE_OF_SIZE * distance.size, CELLS * distance.cell), distance.cell)
    gap = distance.sites.query(found.vertices, distance_upper_bound=distance.cell, workers=-1)[0]
    seen = np.isfinite(gap)
    # Where the field is flat, as where two parts are about to merge, its zero could be anywhere.
    slope = np.ones(len(seen))
    slope[~seen] = np.linalg.norm(distance.smooth.gradient(found.vertices[~seen]), axis=1)
    sure = seen | (deviation < limit * slope.clip(max=1))
    starts, ends = sides = np.stack(edges(found.faces))

    # Around an inner vertex, each neighbour comes once before it and once after it.
    boundary = np.bincount(starts, ends, len(sure)) != np.bincount(ends, starts, len(sure))
    region = _components(sides, ~sure)
    enclosed = np.bincount(region, boundary) == 0
    if not distance.solid:
        a, b, c = (found.vertices[corner] for corner in found.faces.T)
        areas, owner = np.cross(b - a, c - a), region[found.faces[:, 0]]
        spanned = [np.bincount(owner, part, len(enclosed)) for part in areas.T]
        area = np.bincount(owner, np.linalg.norm(areas, axis=1), len(enclosed))
        enclosed &= area <= BULGING * np.linalg.norm(spanned, axis=0)
    kept = sure | enclosed[region]

    component = _components(sides, kept)
    return kept & (np.bincount(component, seen) > 0)[component]


def _components(sides: np.ndarray, members: np.ndarray) -> np.ndarray:
    """A label for each vertex, shared by the members that sides (2, n) join."""
    return connected_components(sides.T[members[sides].all(0)], len(members))
