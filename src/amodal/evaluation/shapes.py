"""A completion as it is scored, and the two ways in which points are taken from it."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from amodal.errors import InputError
from amodal.geometry.points import bounds_of
from amodal.scenes.pieces import areas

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
        ends = (np.cumsum(areas(self.vertices[self.faces])) * density + rng.random()).astype(int)
        corners = np.repeat(self.faces, np.diff(ends, prepend=0), axis=0)
        weights = rng.dirichlet(np.ones(3), len(corners))
        points = np.einsum("nc,nck->nk", weights, self.vertices[corners])
        if self.confidence is None:
            return Shape(points, self.faces[:0])
        # Single precision, so that equal confidences stay tied.
        confidence = (weights * self.confidence[corners]).sum(axis=1).astype(np.float32)
        return Shape(points, self.faces[:0], confidence)


def some(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """That many at random and in their order, or all if there are fewer."""
    return rows[np.sort(rng.choice(len(rows), min(count, len(rows)), replace=False, shuffle=False))]


@numba.njit(cache=True, error_model="numpy")
def _mark(triangles: np.ndarray, reach: float, near: np.ndarray) -> None:
    """Mark the nodes nearer than `reach` to a triangle. Lengths are in steps of the grid."""
    edges, inwards = np.empty((3, 3)), np.empty((3, 3))
    for corners in triangles:
        for n in range(3):
            edges[n] = corners[(n + 1) % 3] - corners[n]
        normal = np.cross(edges[0], edges[1])
        normal /= max(math.sqrt((normal**2).sum()), 1e-300)  # zero for a triangle with no area
        for n in range(3):
            inwards[n] = np.cross(normal, edges[n])
        xs, ys, zs = corners[:, 0], corners[:, 1], corners[:, 2]
        top, bottom = int(zs.max() + reach) + 1, int(zs.min() - reach) + 1
        for x in range(int(xs.min() - reach) + 1, int(xs.max() + reach) + 1):
            for y in range(int(ys.min() - reach) + 1, int(ys.max() + reach) + 1):
                for z in range(bottom, top):
                    height = (x - xs[0]) * normal[0] + (y - ys[0]) * normal[1]
                    if abs(height + (z - zs[0]) * normal[2]) >= reach or near[x, y, z]:
                        continue
                    # It is near the plane. Is it over the triangle, or else near an edge?
                    over, beside = True, False
                    for n in range(3):
                        u, v, w = x - xs[n], y - ys[n], z - zs[n]
                        a, b, c = edges[n, 0], edges[n, 1], edges[n, 2]
                        over &= u * inwards[n, 0] + v * inwards[n, 1] + w * inwards[n, 2] > 0
                        along = (u * a + v * b + w * c) / max(a * a + b * b + c * c, 1e-12)
                        along = min(max(along, 0.0), 1.0)
                        u, v, w = u - along * a, v - along * b, w - along * c
                        beside |= u * u + v * v + w * w < reach * reach
                    near[x, y, z] = over or beside
