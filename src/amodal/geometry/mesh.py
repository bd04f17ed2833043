"""Cutting and lightening meshes, with their confidence kept."""

from dataclasses import dataclass

import fast_simplification
import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.voxel_grid import group_cells


@dataclass(frozen=True)
class Mesh:
    """Triangles wound to face open air, with the chance that each vertex is right."""

    vertices: np.ndarray  # (n, 3) float32
    faces: np.ndarray  # (m, 3) int32
    confidence: np.ndarray  # (n,) float32


def keep_vertices(mesh: Mesh, wanted: np.ndarray) -> Mesh:
    """The faces whose corners are all wanted, with no vertex left over."""
    return keep_faces(mesh, wanted[mesh.faces].all(1))


def keep_faces(mesh: Mesh, wanted: np.ndarray) -> Mesh:
    return _of_faces(mesh, mesh.faces.compress(wanted, axis=0))


def decimate(mesh: Mesh, max_faces: int) -> Mesh:
    """At most `max_faces` faces, by quadric edge collapse."""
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
    return _of_faces(Mesh(vertices, faces, mesh.confidence[source]), faces)


def cluster(mesh: Mesh, cell: float) -> Mesh:
    """The vertices in each cube merged into one: rougher than `decimate`, and far quicker."""
    labels = group_cells(mesh.vertices, cell).labels
    sums = [np.bincount(labels, column) for column in (*mesh.vertices.T, mesh.confidence)]
    means = (np.array(sums) / np.bincount(labels)).T.astype(np.float32)
    a, b, c = (faces := labels[mesh.faces]).T
    faces = faces[(a != b) & (b != c) & (c != a)]
    return _of_faces(Mesh(means[:, :3], faces, means[:, 3]), faces)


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


def _of_faces(mesh: Mesh, faces: np.ndarray) -> Mesh:
    used = np.zeros(len(mesh.vertices), bool)
    used[faces] = True
    renumbered = np.cumsum(used, dtype=np.int32) - 1
    return Mesh(mesh.vertices[used], renumbered[faces], mesh.confidence[used])
