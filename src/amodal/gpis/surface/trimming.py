"""Leaving out the surface that a scan gives no ground for."""

import numpy as np

from amodal.geometry.components import connected_components
from amodal.geometry.meshes.marching_cubes import Contour
from amodal.geometry.points import edges
from amodal.gpis.surface.signed_distance import SignedDistance

# An open edge is followed while the standard deviation of its position stays under all of these.
METRES, SHARE_OF_SIZE, SPACINGS = 0.12, 0.06, 15
STRICTER = 3.0  # the calibrated error stays under this much less: a floor goes on, a flap ends
# How much more area than its boundary spans a hole may take; the back of a solid, any.
BULGING = 1.3


def deviation_limit(distance: SignedDistance) -> float:
    limit = min(METRES, SHARE_OF_SIZE * distance.size, SPACINGS * distance.spacing)
    return max(limit, distance.spacing)


def supported(found: Contour, margins: np.ndarray, seen: np.ndarray, solid: bool) -> np.ndarray:
    """`margins` are positive at the vertices that the scan pins down. They become so in holes that
    it surrounds too, and negative on the boundary and on components that touch nothing seen."""
    faces, count = found.faces, len(margins)
    # Around an inner vertex, each neighbour comes once before it and once after it.
    starts, ends = edges(faces)
    boundary = np.bincount(starts, ends - np.roll(faces, 1, axis=1).ravel(), count) != 0
    sure = (margins > 0) & ~boundary

    doubtful = faces.compress(~_all(sure, faces), axis=0)
    sides = np.stack(edges(doubtful), axis=1)
    region = connected_components(sides[~sure[sides].any(1)], count)
    enclosed = np.bincount(region, boundary) == 0
    if not solid:
        a, b, c = (found.vertices.take(corner, axis=0) for corner in doubtful.T)
        areas, owner = np.cross(b - a, c - a), region[doubtful[:, 0]]
        spanned = [np.bincount(owner, part, len(enclosed)) for part in areas.T]
        area = np.bincount(owner, np.linalg.norm(areas, axis=1), len(enclosed))
        enclosed &= area <= BULGING * np.linalg.norm(spanned, axis=0)
    kept = sure | enclosed[region]

    component = connected_components(faces.compress(_all(kept, faces), axis=0), count)
    kept &= (np.bincount(component, seen) > 0)[component]
    return np.where(kept, 1, -1) * np.abs(margins).clip(1e-9)


def _all(marks: np.ndarray, faces: np.ndarray) -> np.ndarray:
    corners = marks[faces]
    return corners[:, 0] & corners[:, 1] & corners[:, 2]
