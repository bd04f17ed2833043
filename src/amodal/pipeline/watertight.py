"""A closed solid from an object's sheets, for simulators and printers. Levelled, and in metres."""

from collections.abc import Callable

import manifold3d
import numpy as np
from scipy.spatial import KDTree

from amodal.estimate import Estimate
from amodal.geometry.meshes.mesh import Mesh, keep_vertices, mesh_normals
from amodal.geometry.meshes.solids import solid_behind
from amodal.geometry.points import edges

FINENESS = 0.6  # of the estimate's cell, for the grid's step
MOST_NODES = 4_000_000
FLOOR_MARGIN = 0.03


def without_floor(mesh: Mesh, floor: float) -> Mesh:
    """Feet and skirts keep their faces, which are not level."""
    level = mesh_normals(mesh.vertices, mesh.faces)[1][:, 2] > 0.7
    low = mesh.vertices[:, 2] < floor + FLOOR_MARGIN
    return keep_vertices(mesh, ~(low & level))


def is_closed(mesh: Mesh) -> bool:
    """Each edge is used once in each direction."""
    starts, ends = edges(mesh.faces.astype(np.int64))
    count = np.int64(len(mesh.vertices))
    there, back = np.sort(starts * count + ends), np.sort(ends * count + starts)
    return bool(np.diff(there).all()) and np.array_equal(there, back)


def close(mesh: Mesh, estimate: Estimate, beyond: Callable[[np.ndarray], np.ndarray]) -> Mesh:
    """`beyond` is how far queries lie outside the space that the solid may fill.

    The mesh has no faces if no solid is left.
    """
    if is_closed(mesh):
        return mesh
    volume, extent = estimate.volume, np.ptp(mesh.vertices, axis=0) + 5 * estimate.cell
    step = max(FINENESS * estimate.cell, float(extent.prod() / MOST_NODES) ** (1 / 3))
    inside, surface = volume.inside.astype(np.float32), volume.surface.astype(np.float32)
    return solid_behind(
        mesh,
        step,
        bulk=lambda at: (0.5 - volume.at(inside, at)) * 2 * volume.spacing,
        beyond=beyond,
        confidence=lambda at: volume.at(surface, at),
    )


def decimate_closed(mesh: Mesh, max_faces: int, cell: float) -> Mesh:
    """At most `max_faces` faces. Plain edge collapse would pinch thin parts open."""
    if len(mesh.faces) <= max_faces:
        return mesh
    solid = manifold3d.Manifold(manifold3d.Mesh(mesh.vertices, mesh.faces.astype(np.uint32)))
    tolerance = cell / 20
    while (surplus := solid.num_tri() / max_faces) > 1 and tolerance < np.ptp(mesh.vertices):
        tolerance *= np.clip(np.sqrt(surplus), 1.1, 3)
        solid = solid.simplify(tolerance)
    if surplus > 1 or solid.is_empty():
        return keep_vertices(mesh, np.zeros(len(mesh.vertices), bool))
    lighter = solid.to_mesh()
    vertices, faces = np.array(lighter.vert_properties), np.array(lighter.tri_verts, np.int32)
    # Where the solid touches itself, two vertices share a position, and readers would weld them.
    vertices += 1e-3 * cell * (_middles(vertices, faces) - vertices) / tolerance
    source = KDTree(mesh.vertices, balanced_tree=False).query(vertices)[1]
    return Mesh(vertices, faces, mesh.confidence[source])


def _middles(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The mean of each vertex's neighbours, in a closed mesh."""
    sums = np.zeros_like(vertices)
    np.add.at(sums, faces, vertices[np.roll(faces, 1, axis=1)])
    return sums / np.bincount(faces.ravel(), minlength=len(vertices))[:, None]
