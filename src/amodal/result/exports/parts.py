"""Convex parts for a closed object, and for open sheets. Levelled, and in metres."""

from dataclasses import replace
from importlib.util import find_spec
from threading import Lock

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from amodal.geometry.meshes.mesh import Mesh, mesh_normals, without_collapsed
from amodal.geometry.meshes.subdivision import with_short_edges
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.voxel_grid import group_cells
from amodal.result.exports.convex import corners_of, is_solid, split_until_convex
from amodal.result.objects.facets import Facets
from amodal.result.objects.standing import as_manifold, as_trimesh

CONCAVITY, MOST_CONCAVITY = 0.05, 0.04  # of an object's diagonal, and metres
MANY_PARTS = 64  # beyond which CoACD is worth its time, if it is installed
SCRAP = 30  # square cells: a smaller part of the surroundings is left out if others stand for it

_ONE_AT_A_TIME = Lock()  # CoACD has threads and a random generator of its own


def heading_of(points: np.ndarray) -> np.ndarray:
    """A turn about Z, whose columns lie along the smallest rectangle about the points' plan."""
    to_rectangle = trimesh.bounds.oriented_bounds_2D(points[:, :2])[0]
    return Rotation.from_euler("z", np.arctan2(*to_rectangle[0, 1::-1])).as_matrix()


def solid_parts(solid: Mesh, shelves: list[float]) -> list[np.ndarray]:
    """No part spans the height of a shelf, so none bulges into what stands there."""
    tolerance = min(
        CONCAVITY * float(np.linalg.norm(np.ptp(solid.vertices, axis=0))), MOST_CONCAVITY
    )
    turn = heading_of(solid.vertices)
    turned = replace(solid, vertices=(solid.vertices @ turn).astype(np.float32))
    surface = Facets.of(turned, tolerance / 4)
    few = group_cells(surface.centres, tolerance / 3).firsts
    centres, normals = surface.centres[few], surface.normals[few]
    near, tree = PointGrid(centres, tolerance), KDTree(centres, balanced_tree=False)

    def strays(points: np.ndarray) -> bool:
        points = points[~near.reaches(points)]
        points = points[:: 1 + len(points) // 50]
        nearest = tree.query(points, k=5)[1]
        sides = ((points[:, None] - centres[nearest]) * normals[nearest]).sum(axis=2)
        return bool((sides.mean(axis=1) > 0).any())

    facets = Facets.of(_thinned(turned, tolerance / 2), tolerance)
    mesh = facets.mesh
    storeys = np.searchsorted(np.sort(shelves) + tolerance / 2, facets.centres[:, 2])
    parts = []
    for storey, top in enumerate([*sorted(shelves), np.inf]):
        if len(rows := np.flatnonzero(storeys == storey)):
            found = split_until_convex(mesh, rows, strays, tolerance)
            parts += [np.minimum(part, [np.inf, np.inf, top]) @ turn.T for part, _ in found]
    if len(parts) > MANY_PARTS and not shelves and find_spec("coacd"):
        parts = min(parts, _by_coacd(solid, tolerance) or parts, key=len)
    return [part for part in parts if is_solid(part)]


def _by_coacd(solid: Mesh, tolerance: float) -> list[np.ndarray]:
    """A short search, on a light mesh: its defaults would take minutes."""
    import coacd

    light = as_trimesh(as_manifold(solid).simplify(tolerance / 8))
    with _ONE_AT_A_TIME:
        coacd.set_log_level("error")
        found = coacd.run_coacd(
            coacd.Mesh(light.vertices, light.faces),
            threshold=1.5 * tolerance,
            real_metric=True,
            preprocess_mode="off",
            resolution=600,
            mcts_nodes=6,
            mcts_iterations=20,
            mcts_max_depth=2,
        )
    base, parts = solid.vertices[:, 2].min(), [np.array(corners) for corners, _ in found]
    for part in parts:
        part[part[:, 2] < base + tolerance / 8, 2] = base  # as flat as it was
    return parts


def _thinned(solid: Mesh, size: float) -> Mesh:
    """Vertex clustering that keeps each cube's outermost vertex, and all of the base's."""
    vertices = solid.vertices
    order = np.argsort(-np.linalg.norm(vertices - vertices.mean(axis=0), axis=1))
    cubes, stand_ins = group_cells(vertices[order], size), np.arange(len(order), dtype=np.int32)
    above = vertices[order, 2] > vertices[:, 2].min() + 1e-6
    stand_ins[order[above]] = order[cubes.firsts[cubes.labels[above]]]
    return replace(solid, faces=without_collapsed(stand_ins[solid.faces]))


def sheet_parts(sheets: Mesh, cell: float) -> list[np.ndarray]:
    """Slabs one cell thick behind the sheets, and within about a cell of them."""
    facets = Facets.of(sheets, cell)
    mesh = facets.mesh
    near = PointGrid(with_short_edges(mesh, 1.5 * cell).vertices, cell)
    # Faces that look along different axes are kept apart, or every corner would take many parts.
    smooth = mesh_normals(mesh.vertices, mesh.faces)[1][mesh.faces].sum(axis=1)
    axes, found = np.abs(smooth).argmax(axis=1), []
    for axis in np.unique(axes):
        rows = np.flatnonzero(axes == axis)
        found += split_until_convex(mesh, rows, lambda at: not near.reaches(at).all(), cell)

    is_scrap = [facets.areas[rows].sum() < SCRAP * cell**2 for _, rows in found]
    in_scrap = np.zeros(len(axes), bool)
    for (_, rows), scrap in zip(found, is_scrap, strict=True):
        in_scrap[rows] = scrap
    larger, parts = PointGrid(facets.centres[~in_scrap], 1.5 * cell), []
    for (part, rows), scrap in zip(found, is_scrap, strict=True):
        if not (scrap and larger.reaches(part).all()):
            axis = axes[rows[0]]
            facing = facets.areas[rows] @ facets.normals[rows, axis]
            behind = np.eye(3)[axis] * (cell if facing < 0 else -cell)
            parts.append(corners_of(np.vstack([part, part + behind])))
    return [part for part in parts if is_solid(part)]
