"""A mesh as small faces, each of which can stand for a point."""

from dataclasses import dataclass

import numpy as np

from amodal.geometry.components import clusters, connected_components
from amodal.geometry.meshes.mesh import Mesh, face_areas, mesh_normals
from amodal.geometry.meshes.subdivision import with_short_edges
from amodal.geometry.voxel_grid import group_cells

LONGEST_EDGE = 3.0  # cells
TOUCHING = 1.2  # cells


@dataclass(frozen=True, eq=False)
class Facets:
    mesh: Mesh
    cell: float
    centres: np.ndarray
    normals: np.ndarray
    areas: np.ndarray

    @classmethod
    def of(cls, mesh: Mesh, cell: float) -> "Facets":
        mesh = with_short_edges(mesh, LONGEST_EDGE * cell)
        vertices, faces = mesh.vertices, mesh.faces
        centres = sum(vertices.take(corner, axis=0) for corner in faces.T) / np.float32(3)
        normals = mesh_normals(vertices, faces)[0]
        return cls(mesh, cell, np.asarray(centres), normals, face_areas(vertices, faces))

    def part(self, rows: np.ndarray) -> Mesh:
        used, faces = np.unique(self.mesh.faces[rows], return_inverse=True)
        faces = faces.reshape(-1, 3).astype(np.int32)
        return Mesh(self.mesh.vertices[used], faces, self.mesh.confidence[used])

    def pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        """The rows, in groups of faces that are joined or all but touch."""
        if not len(rows):
            return []
        mesh = self.part(rows)
        cubes = group_cells(mesh.vertices, self.cell / 2)
        near = clusters(mesh.vertices[cubes.firsts], TOUCHING * self.cell)[cubes.labels]
        joined = connected_components(near[mesh.faces], near.max() + 1)
        return grouped(rows, joined[near[mesh.faces[:, 0]]])


def grouped(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each label that occurs, in the labels' order."""
    order = np.argsort(labels, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(rows) else []
