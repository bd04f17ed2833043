"""Leaving out the surface that a scan gives no ground for."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from amodal.gpis.contour import Contour
from amodal.gpis.distance import Distance
from amodal.result.editing import face_areas

# An open edge is followed while the standard deviation stays under both of these.
WIDEST, WIDEST_SHARE = 0.12, 0.06  # metres, and share of the scan's size
LARGEST_HOLE = 0.5  # of the area that has ground; the back of a solid may be any size


def grounded(found: Contour, deviation: np.ndarray, distance: Distance) -> np.ndarray:
    """Which vertices the scan pins down, or surrounds as the rim of a hole does."""
    limit = max(min(WIDEST, WIDEST_SHARE * distance.size), distance.cell)
    sure = deviation < limit
    edges = np.stack([found.faces.ravel(), np.roll(found.faces, 1, axis=1).ravel()])
    corner_areas = np.repeat(face_areas(found.vertices, found.faces), 3)
    areas = np.bincount(edges[0], corner_areas, len(sure))

    # Around an inner vertex, each neighbour comes once before it and once after it.
    rim = np.bincount(edges[0], edges[1], len(sure)) != np.bincount(edges[1], edges[0], len(sure))
    region = _pieces(edges, ~sure)
    enclosed = np.bincount(region, rim) == 0
    if not distance.solid:
        enclosed &= np.bincount(region, areas) < LARGEST_HOLE * areas[sure].sum()
    kept = sure | enclosed[region]

    piece = _pieces(edges, kept)
    gap = distance.sites.query(found.vertices, distance_upper_bound=distance.cell, workers=-1)[0]
    return kept & (np.bincount(piece, np.isfinite(gap)) > 0)[piece]


def _pieces(edges: np.ndarray, members: np.ndarray) -> np.ndarray:
    """A label for each vertex, shared by the members that edges join."""
    first, second = edges[:, members[edges].all(0)]
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (len(members),) * 2)
    return connected_components(graph, directed=False)[1]
