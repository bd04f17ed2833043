"""Draw a mesh to the scan where the two clearly differ, as in non-rigid ICP. Lengths are in voxels.

Where two surfaces share a voxel or lie in neighbouring ones, the wrap bridges from the outer one
over the other. Elsewhere the decoder averages noise better than this does, and nothing moves.
"""

import numpy as np

from amodal.cgca.surface.sides import averaged
from amodal.geometry.meshes.boundaries import faces_at
from amodal.geometry.meshes.mesh import drop_unused_vertices, mesh_normals
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.points import dot

_REACH = 1.2  # from a vertex to the points that draw it
_ROUNDS = 3
_RINGS = 2  # of vertices that share their points
_PRIOR = 0.5  # points to a vertex, that the decoder's own surface counts for
_SLACK = 0.05  # a smaller mean offset is left as it is


def fitted(vertices: np.ndarray, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
    """New vertices. Each round works only round those that the last one moved."""
    vertices, rows = vertices.copy(), np.arange(len(vertices))
    for _ in range(_ROUNDS):
        if not len(faces):
            break
        own = vertices.take(rows, axis=0)
        nearest = PointGrid(own, _REACH).nearest(points)
        points, nearest = points.compress(nearest >= 0, axis=0), nearest[nearest >= 0]
        normals = mesh_normals(own, faces)[1]
        heights = dot(points - own.take(nearest, axis=0), normals.take(nearest, axis=0))
        total, count = (
            averaged(np.bincount(nearest, weights, len(own)).astype(np.float32), faces, _RINGS)
            for weights in (heights, None)
        )
        offsets = total / (count + _PRIOR)
        offsets -= offsets.clip(-_SLACK, _SLACK)
        moved = np.flatnonzero(offsets)
        vertices[rows[moved]] += offsets[moved, None] * normals[moved]

        near = np.abs(offsets) > _SLACK / 2
        for _ in range(_RINGS):
            near[faces[faces_at(faces, near)]] = True
        points, faces = points.compress(near[nearest], axis=0), faces[faces_at(faces, near)]
        rows = rows[drop_unused_vertices(faces, len(rows))]
    return vertices
