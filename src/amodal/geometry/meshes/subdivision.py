"""A mesh with its large faces divided, and the rest left joined as they were."""

import numpy as np

from amodal.geometry.meshes.mesh import Mesh, keep_faces, split_long_edges


def with_short_edges(mesh: Mesh, longest: float) -> Mesh:
    a, b, c = (mesh.vertices.take(corner, axis=0) for corner in mesh.faces.T)
    long = np.max([np.linalg.norm(side, axis=1) for side in (b - a, c - b, a - c)], 0) > longest
    if not long.any():
        return mesh
    mesh, extra = keep_faces(mesh, ~long), split_long_edges(keep_faces(mesh, long), longest)
    return Mesh(
        np.concatenate([mesh.vertices, extra.vertices]),
        np.concatenate([mesh.faces, extra.faces + len(mesh.vertices)]),
        np.concatenate([mesh.confidence, extra.confidence]),
    )
