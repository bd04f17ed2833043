"""A completion as it is scored, and the two ways in which points are taken from it."""

from dataclasses import dataclass

import numba
import numpy as np

from amodal.errors import InputError
from amodal.geometry.meshes.mesh import face_areas
from amodal.geometry.meshes.sampling import faces_by_area, interpolate, random_weights
from amodal.geometry.points import bounds_of
from amodal.geometry.vectors import inlined, inner, to_triangle, vector

FINER = 4  # grid nodes to a voxel's side
MOST_NODES = 4e9


@dataclass(frozen=True)
class Shape:
    """A mesh in metres. With no faces it is a cloud, whose points are taken as they are."""

    vertices: np.ndarray
    faces: np.ndarray
    confidence: np.ndarray | None = None

    def grid_points(self, voxel: float, count: int, rng: np.random.Generator) -> np.ndarray:
        """As in the paper: nodes of a finer grid within half a voxel; at most `count` of them."""
        if not len(self.faces):
            return some(self.vertices, count, rng)
        step, reach = voxel / FINER, FINER / 2
        low, high = bounds_of(self.vertices) / step
        corner = np.floor(low - reach - 1)
        sides = np.ceil(high + reach + 2) - corner
        if sides.prod() > MOST_NODES:
            raise InputError(
                f"a result is {(high - low).max() * step:.3g} m long; is it in metres?"
            )
        near = np.zeros(sides.astype(int), bool)
        _mark((self.vertices.astype(float) / step - corner)[self.faces], reach, near)
        nodes = np.unravel_index(some(np.flatnonzero(near), count, rng), near.shape)
        return (np.column_stack(nodes) + corner) * step

    def surface_points(self, density: float, rng: np.random.Generator) -> "Shape":
        """A cloud on the surface itself, with `density` points a square metre."""
        if not len(self.faces):
            return self
        areas = np.cumsum(face_areas(self.vertices, self.faces))
        corners = self.faces[faces_by_area(areas, 1 / density, rng.random())]
        weights = random_weights(len(corners), rng)
        points = interpolate(self.vertices, corners, weights)
        if self.confidence is None:
            return Shape(points, self.faces[:0])
        confidence = interpolate(self.confidence[:, None], corners, weights)[:, 0]
        return Shape(points, self.faces[:0], confidence)


def some(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """That many at random and in their order, or all if there are fewer."""
    return rows[np.sort(rng.choice(len(rows), min(count, len(rows)), replace=False, shuffle=False))]


@numba.njit(cache=True, error_model="numpy")
def _mark(triangles: np.ndarray, reach: float, near: np.ndarray) -> None:
    """Mark the nodes nearer than `reach` to a triangle. Lengths are in steps of the grid."""
    for corners in triangles:
        a, b, c = vector(corners, 0), vector(corners, 1), vector(corners, 2)
        for x in _nodes_near(corners[:, 0], reach):
            for y in _nodes_near(corners[:, 1], reach):
                for z in _nodes_near(corners[:, 2], reach):
                    if not near[x, y, z]:
                        offset = to_triangle((float(x), float(y), float(z)), a, b, c)
                        near[x, y, z] = inner(offset, offset) < reach * reach


@inlined
def _nodes_near(coordinates: np.ndarray, reach: float) -> range:
    return range(int(coordinates.min() - reach) + 1, int(coordinates.max() + reach) + 1)
