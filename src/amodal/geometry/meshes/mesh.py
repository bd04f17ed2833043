"""Triangle meshes with a confidence for each vertex: normals, cutting and decimation."""

from dataclasses import dataclass

import fast_simplification
import numba
import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.voxel_grid import group_cells


@dataclass(frozen=True)
class Mesh:
    """Triangles wound to face free space, with the probability that each vertex is right."""

    vertices: np.ndarray  # (n, 3) float32
    faces: np.ndarray  # (m, 3) int32
    confidence: np.ndarray  # (n,) float32


def keep_vertices(mesh: Mesh, wanted: np.ndarray) -> Mesh:
    """The faces whose corners are all wanted, with no vertex left over."""
    return keep_faces(mesh, wanted[mesh.faces].all(1))


def keep_faces(mesh: Mesh, wanted: np.ndarray) -> Mesh:
    return _compacted(mesh.vertices, mesh.faces.compress(wanted, axis=0), mesh.confidence)


def decimate(mesh: Mesh, max_faces: int) -> Mesh:
    """At most `max_faces` faces, by quadric edge collapse (Garland and Heckbert 1997)."""
    if len(mesh.faces) <= max_faces:
        return mesh
    # The library's error thresholds are absolute, and suit a mesh of about unit size.
    size = np.ptp(mesh.vertices, axis=0).max()
    vertices, faces = fast_simplification.simplify(
        mesh.vertices / size, mesh.faces, target_count=max_faces
    )
    vertices = (vertices * size).astype(np.float32)
    if len(faces) > max_faces:  # collapses ran out, as they do among many separate pieces
        faces = faces[np.argsort(-face_areas(vertices, faces), kind="stable")[:max_faces]]
    source = KDTree(mesh.vertices, balanced_tree=False).query(vertices)[1]
    return _compacted(vertices, faces, mesh.confidence[source])


def cluster_vertices(mesh: Mesh, cell: float) -> Mesh:
    """Vertex clustering (Rossignac and Borrel 1993): rougher than `decimate`, and far quicker."""
    labels = group_cells(mesh.vertices, cell).labels
    sums = [np.bincount(labels, column) for column in (*mesh.vertices.T, mesh.confidence)]
    means = (np.array(sums) / np.bincount(labels)).T.astype(np.float32)
    return _compacted(means[:, :3], without_collapsed(labels[mesh.faces]), means[:, 3])


def split_long_edges(mesh: Mesh, longest: float) -> Mesh:
    """The same surface as separate triangles, halved until no edge is longer than `longest`."""
    pending, done = np.c_[mesh.vertices, mesh.confidence][mesh.faces], []
    while len(pending):
        sides = np.linalg.norm((np.roll(pending, -1, axis=1) - pending)[..., :3], axis=2)
        long = sides.max(axis=1) > longest
        done.append(pending[~long])
        rows, first = np.flatnonzero(long), sides[long].argmax(axis=1)
        a, b, c = (pending[rows, (first + step) % 3] for step in range(3))
        middle = (a + b) / 2
        pending = np.concatenate([np.stack([a, middle, c], 1), np.stack([middle, b, c], 1)])
    corners = np.concatenate(done).reshape(-1, 4)
    faces = np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
    return Mesh(corners[:, :3].copy(), faces, corners[:, 3].copy())


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    areas = []
    for block in np.array_split(faces, 1 + len(faces) // 2**16):  # a building's would take 1.5 GB
        a, b, c = (vertices.take(corner, axis=0) for corner in block.T)
        areas.append(np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2)
    return np.concatenate(areas)


@numba.njit(cache=True, nogil=True, fastmath=True)
def mesh_normals(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit normals of the faces and, weighted by area, of the vertices. Zero where undefined."""
    of_faces = np.empty((len(faces), 3), np.float32)
    of_vertices = np.zeros((len(points), 3), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            part = (points[b, i] - points[a, i]) * (points[c, j] - points[a, j])
            part -= (points[b, j] - points[a, j]) * (points[c, i] - points[a, i])
            of_faces[face, axis] = part
            for corner in (a, b, c):
                of_vertices[corner, axis] += part
    for vectors in (of_faces, of_vertices):
        for row in range(len(vectors)):
            x, y, z = vectors[row, 0], vectors[row, 1], vectors[row, 2]
            length = np.sqrt(x * x + y * y + z * z + 1e-36)
            for axis in range(3):
                vectors[row, axis] /= length
    return of_faces, of_vertices


def without_collapsed(faces: np.ndarray) -> np.ndarray:
    """The triangles that have three different corners."""
    a, b, c = faces.T
    return faces.compress((a != b) & (b != c) & (c != a), axis=0)


@numba.njit(cache=True, nogil=True)
def drop_unused_vertices(faces: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` vertices the faces use. The faces are renumbered in place, to suit those."""
    used, corners = np.zeros(count, np.bool_), faces.reshape(-1)
    for corner in corners:
        used[corner] = True
    numbers, found = np.empty(count, np.int32), 0
    for vertex in range(count):
        numbers[vertex] = found
        found += used[vertex]
    for at in range(len(corners)):
        corners[at] = numbers[corners[at]]
    return used


def _compacted(vertices: np.ndarray, faces: np.ndarray, confidence: np.ndarray) -> Mesh:
    """It takes `faces` over."""
    faces = np.ascontiguousarray(faces, np.int32)
    used = drop_unused_vertices(faces, len(vertices))
    return Mesh(vertices.compress(used, axis=0), faces, confidence[used])
