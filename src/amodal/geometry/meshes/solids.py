"""A closed solid from open sheets.

The solid is the union of a thin slab behind each sheet and a bulk that the caller gives. Marching
cubes on it cannot leave a hole.
"""

import numpy as np
from scipy import ndimage

from amodal.geometry.meshes.marching_cubes import Field, marching_cubes
from amodal.geometry.meshes.mesh import Mesh, face_areas, mesh_normals
from amodal.geometry.meshes.sampling import even_weights, interpolate
from amodal.geometry.neighbours import PointGrid

HALF_THICKNESS = 1.0  # steps: any slab this thick holds a node at every position along it
POINTS_A_STEP = 2.5  # along each side
NEAR = 2.5  # steps from a sheet, within which it says what is inside and the bulk does not
SPECK = 0.002  # of the solid: a smaller separate piece is dropped


def solid_behind(mesh: Mesh, step: float, bulk: Field, beyond: Field, confidence: Field) -> Mesh:
    """A closed mesh, made on a grid of the given step. It has no faces if no solid is left.

    bulk: about the signed distance to what is solid, which is believed away from the sheets.
    beyond: how far queries lie outside the space that the solid may fill.
    confidence: of surface that is on no sheet.
    """
    border = int(2 * HALF_THICKNESS) + 2
    corner = mesh.vertices.min(axis=0).astype(float) - border * step
    shape = tuple(np.ceil(np.ptp(mesh.vertices, axis=0) / step).astype(int) + 2 * border + 1)
    nodes = corner + step * np.indices(shape, np.float32).reshape(3, -1).T
    points, facing, on_points = _cover(mesh, step / POINTS_A_STEP)
    on_sheets = PointGrid(points, NEAR * step)

    # Fields are about the distance to their solid, and negative within it.
    body = bulk(nodes)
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
    trust = np.where(point >= 0, on_points[point], confidence(vertices))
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
