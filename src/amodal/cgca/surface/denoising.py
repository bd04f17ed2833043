"""Flatten a mesh's walls and sharpen the creases between them. Lengths are in voxels.

The decoder rounds every crease off, over about a voxel. So, as in Kuwahara's filter, a vertex there
takes the plane of a flatter one nearby, and moves to where two such planes meet (Attene et al.
2005, "Sharpen & Bend").
"""

import numba
import numpy as np

from amodal.cgca.surface.sides import averaged
from amodal.geometry.meshes.boundaries import faces_at
from amodal.geometry.vectors import inner, minus, plus_scaled, vector

# Roughness is one less the length of the mean unit normal round a vertex.
_ROUGH = 0.007  # a vertex this rough is smoothed half as much as a flat one
_FLAT = 0.002  # only a flatter vertex lends its plane
_FLATNESS = 20.0  # what a plane's roughness counts for, beside the square of the distance to it
_RINGS = 4  # of vertices, over which a plane is handed on
_FARTHEST = 0.45  # off a plane that a vertex takes
_FACING = 0.4  # the least cosine between a vertex's normal and that of a plane that it takes
_CREASE = 0.55  # planes whose normals have a larger cosine, of either sign, make no crease
_REACH = 0.7  # the farthest that a vertex moves along its plane to a crease

_compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


def denoise(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """New vertices, and their normals."""
    vertices, faces = vertices.copy(), faces.view(np.uint32)  # spares numba a test for negatives
    for _ in range(2):
        normals, roughness = _smooth(vertices, faces)
    roughness = np.maximum(roughness, averaged(roughness, faces.view(np.int32), 2))
    faces = faces.take(faces_at(faces, roughness >= _FLAT), axis=0)
    sources = _plane_sources(vertices, normals, roughness, faces)
    sharp, creased = _sharpened(vertices, normals, sources, roughness[sources] < _FLAT, faces)
    for _ in range(2):  # a plane that meets no other would only leave a step in a curve
        creased[faces[faces_at(faces, creased)]] = True
    return np.where(creased[:, None], sharp, vertices), normals


@_compiled
def _smooth(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Laplacian smoothing in place, but little across the surface where that is curved.

    Returns the vertices' normals and roughness.
    """
    sums = np.zeros((len(vertices), 8), np.float32)  # of positions, normals, areas and corners
    own = np.full(8, np.float32(3))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            part = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            part -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            own[axis] = vertices[a, axis] + vertices[b, axis] + vertices[c, axis]
            own[3 + axis] = part
        own[6] = np.sqrt(own[3] * own[3] + own[4] * own[4] + own[5] * own[5])
        for corner in (a, b, c):
            for column in range(8):
                sums[corner, column] += own[column]
    normals, roughness = np.empty_like(vertices), np.empty(len(vertices), np.float32)
    for vertex in range(len(vertices)):
        length = np.sqrt(sums[vertex, 3] ** 2 + sums[vertex, 4] ** 2 + sums[vertex, 5] ** 2)
        roughness[vertex], across = 1 - length / (sums[vertex, 6] + 1e-12), 0.0
        for axis in range(3):
            normals[vertex, axis] = sums[vertex, 3 + axis] / (length + 1e-12)
            own[axis] = sums[vertex, axis] / sums[vertex, 7] - vertices[vertex, axis]
            across += own[axis] * normals[vertex, axis]
        across *= roughness[vertex] / (roughness[vertex] + _ROUGH)
        for axis in range(3):
            vertices[vertex, axis] += own[axis] - across * normals[vertex, axis]
    return normals, roughness


@_compiled
def _plane_sources(
    vertices: np.ndarray, normals: np.ndarray, roughness: np.ndarray, faces: np.ndarray
) -> np.ndarray:
    """For each vertex that is not flat, the flat one whose plane suits it best, or else itself."""
    sources, costs = np.empty(len(vertices), np.uint32), np.empty(len(vertices), np.float32)
    for vertex in range(len(vertices)):
        sources[vertex], costs[vertex] = vertex, 0 if roughness[vertex] < _FLAT else _FARTHEST**2
    for _ in range(_RINGS):
        offered = sources.copy()
        for face in range(len(faces)):
            for corner in range(3):
                vertex, source = faces[face, corner], offered[faces[face, (corner + 1) % 3]]
                if roughness[source] < _FLAT and costs[vertex] > 0:
                    normal = vector(normals, source)
                    off = inner(minus(vector(vertices, vertex), vector(vertices, source)), normal)
                    cost = off * off + _FLATNESS * roughness[source]
                    if cost < costs[vertex] and inner(normal, vector(normals, vertex)) > _FACING:
                        sources[vertex], costs[vertex] = source, cost
    return sources


@_compiled
def _sharpened(
    vertices: np.ndarray,
    normals: np.ndarray,
    sources: np.ndarray,
    planar: np.ndarray,
    faces: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices on their planes, and which of them end an edge that crosses a crease.

    The nearer end of such an edge moves onto the crease.
    """
    flat = np.empty_like(vertices)
    for vertex in range(len(vertices)):
        position, normal = vector(vertices, vertex), vector(normals, sources[vertex])
        off = inner(minus(position, vector(vertices, sources[vertex])), normal)
        flat[vertex, 0], flat[vertex, 1], flat[vertex, 2] = plus_scaled(position, normal, -off)
    moved, shortest = flat.copy(), np.full(len(vertices), np.float32(_REACH))
    creased = np.zeros(len(vertices), np.bool_)
    for face in range(len(faces)):
        for corner in range(3):
            a, b = faces[face, corner], faces[face, (corner + 1) % 3]
            own, other = vector(normals, sources[a]), vector(normals, sources[b])
            cosine = inner(own, other)
            if not (planar[a] and planar[b] and abs(cosine) < _CREASE):
                continue
            edge, sine = minus(vector(flat, b), vector(flat, a)), np.sqrt(1 - cosine * cosine)
            way, creased[a] = inner(edge, other) / sine, True
            if abs(way) < min(shortest[a], abs(inner(edge, own)) / sine):
                there = plus_scaled(vector(flat, a), plus_scaled(other, own, -cosine), way / sine)
                moved[a, 0], moved[a, 1], moved[a, 2] = there
                shortest[a] = abs(way)
    return moved, creased
