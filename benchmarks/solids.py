"""Simple shapes as (t, 3, 3) triangles, with +Z up."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

CUBE = trimesh.creation.box(bounds=[[0, 0, 0], [1, 1, 1]])
BALL = trimesh.creation.icosphere(2).triangles
POST = trimesh.creation.cylinder(1, segment=[[0, 0, 0], [0, 0, 1]], sections=12).triangles
CONE = trimesh.creation.cone(1, 1, sections=10).triangles
BOTTOM, TOP = (0, 0, -1), (0, 0, 1)


def box(low, high, without=()):
    """`without` lists the outward normals of the sides to leave out."""
    kept = (CUBE.face_normals @ np.reshape(without, (-1, 3)).T < 0.5).all(axis=1)
    return CUBE.triangles[kept] * np.subtract(high, low) + low


def ellipsoid(centre, radii):
    return BALL * radii + centre


def post(foot, radius, height):
    return POST * (radius, radius, height) + foot


def cone(foot, radius, height):
    return CONE * (radius, radius, height) + foot


def grid(x, y, z):
    """The surface through a two-dimensional array of vertices."""
    nodes = np.stack(np.broadcast_arrays(x, y, z), axis=-1)
    a, b, c, d = nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)


def turned(triangles, angle, axis="z"):
    return triangles @ Rotation.from_euler(axis, angle).as_matrix().T


def bounds(triangles):
    corners = triangles.reshape(-1, 3)
    return corners.min(axis=0), corners.max(axis=0)


def areas(triangles):
    return trimesh.triangles.area(triangles)


def sample(triangles, count, rng):
    """Points spread evenly over all the triangles, hidden or not."""
    sizes = areas(triangles)
    chosen = triangles[rng.choice(len(sizes), count, p=sizes / sizes.sum())]
    return np.einsum("nc,nci->ni", rng.dirichlet((1, 1, 1), count), chosen)
