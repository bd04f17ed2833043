"""A closed solid from an object's sheets, for simulators and printers.

The solid is the union of a thin slab behind each sheet and what the method takes to be inside.
Marching cubes on it cannot leave a hole. Everything is levelled, and in metres.
"""

from collections.abc import Callable

import manifold3d
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from amodal.estimate import Estimate, Volume
from amodal.geometry.marching_cubes import marching_cubes
from amodal.geometry.mesh import Mesh, face_areas, keep_vertices, mesh_normals
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.points import edges
from amodal.geometry.sampling import even_weights, interpolate

FINENESS = 0.6  # of the estimate's cell, for the grid's step
MOST_NODES = 4_000_000
HALF_THICKNESS = 1.0  # steps: any slab this thick holds a node at every position along it
POINTS_A_STEP = 2.5  # along each side
NEAR = 2.5  # steps from a sheet, within which it says what is inside and the volume does not
SPECK = 0.002  # of the solid: a smaller separate piece is dropped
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
    extent = np.ptp(mesh.vertices, axis=0) + 5 * estimate.cell
    step = max(FINENESS * estimate.cell, float(extent.prod() / MOST_NODES) ** (1 / 3))
    return mesh if is_closed(mesh) else _solid(mesh, estimate.volume, beyond, step)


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


def _solid(
    mesh: Mesh, volume: Volume, beyond: Callable[[np.ndarray], np.ndarray], step: float
) -> Mesh:
    border = int(2 * HALF_THICKNESS) + 2
    corner = mesh.vertices.min(axis=0).astype(float) - border * step
    shape = tuple(np.ceil(np.ptp(mesh.vertices, axis=0) / step).astype(int) + 2 * border + 1)
    nodes = corner + step * np.indices(shape, np.float32).reshape(3, -1).T
    points, facing, confidence = _cover(mesh, step / POINTS_A_STEP)
    on_sheets = PointGrid(points, NEAR * step)

    # Fields are about the distance to their solid, and negative within it.
    body = (0.5 - volume.at(volume.inside.astype(np.float32), nodes)) * 2 * volume.spacing
    homes = np.ravel_multi_index(np.rint((points - corner) / step).astype(int).T, shape)

    def around(weights: np.ndarray | None) -> np.ndarray:
        sums = np.bincount(homes, weights, len(nodes)).astype(np.float32).reshape(shape)
        return ndimage.uniform_filter(sums, 2 * int(np.ceil(NEAR)) + 1).ravel()

    # A stray flipped triangle would put its slab in front, as a wart, so normals are averaged.
    crowd = around(None)
    facing = np.column_stack([around(column)[homes] for column in facing.T]) / crowd[homes, None]
    near = np.flatnonzero(crowd > 1e-3)
    point = on_sheets.nearest(nodes[near])
    rows, point = near[point >= 0], point[point >= 0]
    body[rows] = np.maximum(body[rows], ((nodes[rows] - points[point]) * facing[point]).sum(1))
    cores = points - HALF_THICKNESS * step * facing
    core = PointGrid(cores, (HALF_THICKNESS + 1) * step).nearest(nodes[near])
    rows, core = near[core >= 0], core[core >= 0]
    slabs = np.full(len(nodes), step)
    slabs[rows] = np.linalg.norm(nodes[rows] - cores[core], axis=1) - HALF_THICKNESS * step

    inner = np.maximum(np.minimum(slabs, body), beyond(nodes)).reshape(shape)[1:-1, 1:-1, 1:-1]
    field = np.pad(inner, 1, constant_values=step)
    solid = _tidied(field < 0, (slabs < 0).reshape(shape))
    field = np.where(solid, -1, 1) * np.abs(field).clip(1e-6 * step)
    edge = np.argwhere(solid & ~ndimage.binary_erosion(solid))
    contour = marching_cubes(
        lambda at: field[tuple(np.rint(at).astype(int).T)],
        1.0,
        np.vstack([edge - 0.5, edge + 0.5]),
        lambda at: np.ones(len(at), bool),
    )
    vertices = (corner + step * contour.vertices).astype(np.float32)
    point = on_sheets.nearest(vertices)
    elsewhere = volume.at(volume.surface.astype(np.float32), vertices)
    trust = np.where(point >= 0, confidence[point], elsewhere)
    return Mesh(vertices, contour.faces.astype(np.int32), trust.astype(np.float32))


def _cover(mesh: Mesh, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points all over the mesh, with their normals and confidence."""
    counts = np.ceil(face_areas(mesh.vertices, mesh.faces) / spacing**2).astype(int)
    owner = np.repeat(np.arange(len(counts)), counts)
    corners, weights = mesh.faces[owner][:, [2, 0, 1]], even_weights(np.arange(len(owner)))
    values = interpolate(np.c_[mesh.vertices, mesh.confidence], corners, weights)
    return values[:, :3], mesh_normals(mesh.vertices, mesh.faces)[0][owner], values[:, 3]


def _tidied(solid: np.ndarray, backed: np.ndarray) -> np.ndarray:
    """Without cavities, specks, and pieces that have no sheet of their own."""
    pieces, count = ndimage.label(ndimage.binary_fill_holes(solid))
    sizes = np.bincount(pieces.ravel(), minlength=count + 1)
    kept = (sizes >= SPECK * sizes[1:].sum()) & np.isin(np.arange(count + 1), pieces[backed])
    kept[0] = False
    return kept[pieces]
