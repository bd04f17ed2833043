"""Approximate convex decomposition. A part is the corners of its hull, as an (n, 3) array.

Faces are split top down as for a bounding volume hierarchy, until each group's hull lies close to
the surface. That takes milliseconds. CoACD (Wei et al. 2022) takes seconds and finds fewer parts.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import ConvexHull

from amodal.geometry.meshes.mesh import Mesh, face_areas
from amodal.geometry.meshes.sampling import even_weights, faces_by_area, interpolate
from amodal.geometry.points import edges

MOST_PROBES = 2000  # on one hull
EVENNESS = 0.6  # what a split costs more for peeling off a few faces
MOST_SWEPT = 1000  # faces from which a split is chosen


def hull_of(points: np.ndarray) -> ConvexHull:
    """Joggled, so that points in one plane have a hull too."""
    return ConvexHull(points, qhull_options="QJ")


def corners_of(points: np.ndarray) -> np.ndarray:
    return points[hull_of(points).vertices]


def split_until_convex(
    mesh: Mesh, rows: np.ndarray, strays: Callable[[np.ndarray], bool], tolerance: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Some of a mesh's faces as parts, each with its rows. Neighbouring parts share vertices.

    `strays` tells whether any point is further than the tolerance from what the parts stand for.
    """
    pending, parts = [rows], []
    while pending:
        rows = pending.pop()
        points = mesh.vertices[np.unique(mesh.faces[rows])].astype(float)
        if len(points) > 3:
            hull = hull_of(points)
            if len(rows) > 2 and strays(_probes(hull, tolerance)):
                pending += _halves(mesh, rows, tolerance)
                continue
            points = points[hull.vertices]
        parts.append((points, rows))
    return parts


def clipped(part: np.ndarray, plane: np.ndarray) -> np.ndarray | None:
    """What lies behind a plane (a, b, c, d), or None if that is no solid."""
    heights = part @ plane[:3] + plane[3]
    starts, ends = edges(hull_of(part).simplices)
    crossing = heights[starts] * heights[ends] < 0
    starts, ends = starts[crossing], ends[crossing]
    share = heights[starts] / (heights[starts] - heights[ends])
    cuts = part[starts] + share[:, None] * (part[ends] - part[starts])
    points = np.unique(np.vstack([part[heights <= 0], cuts]).round(7), axis=0)
    return corners_of(points) if is_solid(points) else None


def is_solid(points: np.ndarray) -> bool:
    """Whether it is thick enough in every direction for a simulator to take."""
    return len(points) > 3 and np.linalg.eigvalsh(np.cov(points.T))[0] > 1e-4**2


def _probes(hull: ConvexHull, spacing: float) -> np.ndarray:
    areas = np.cumsum(face_areas(hull.points, hull.simplices)) + 1e-12
    faces = faces_by_area(areas, areas[-1] / np.clip(2 * areas[-1] / spacing**2, 8, MOST_PROBES))
    return interpolate(hull.points, hull.simplices[faces], even_weights(np.arange(len(faces))))


def _halves(mesh: Mesh, rows: np.ndarray, padding: float) -> list[np.ndarray]:
    """Split across the axis, and at the place, that leave the two smallest bounding boxes."""
    triangles = mesh.vertices[mesh.faces[rows[:: 1 + len(rows) // MOST_SWEPT]]]
    centres, lows, highs = triangles.mean(axis=1), triangles.min(axis=1), triangles.max(axis=1)

    def volumes(order: np.ndarray) -> np.ndarray:
        sides = np.maximum.accumulate(highs[order]) - np.minimum.accumulate(lows[order])
        return (sides + padding).prod(axis=-1)[:-1]

    order = np.argsort(centres, axis=0, kind="stable")
    lopsided = np.abs(np.linspace(-1, 1, len(order) + 1)[1:-1, None])
    costs = (volumes(order) + volumes(order[::-1])[::-1]) * (1 + EVENNESS * lopsided**2)
    at, axis = np.unravel_index(costs.argmin(), costs.shape)
    along = mesh.vertices[:, axis][mesh.faces[rows]].mean(axis=1)
    low = along < centres[order[at : at + 2, axis], axis].mean()
    return [rows[low], rows[~low]] if 0 < low.sum() < len(rows) else np.array_split(rows, 2)
