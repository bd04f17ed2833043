"""Cutting each tile's mesh to its core, and welding the parts into one mesh."""

from collections.abc import Sequence

import numba
import numpy as np
from scipy.spatial import KDTree

from amodal.cgca.surface.meshing import LARGEST_HOLE
from amodal.cgca.tiling.tiles import Tile, in_box
from amodal.geometry.meshes.boundaries import boundary_edges, close_holes, faces_at, make_manifold
from amodal.geometry.meshes.mesh import Mesh, keep_faces, mesh_normals, without_collapsed
from amodal.geometry.points import dot

_WELD = 0.3  # voxels between two tiles' copies of one vertex, at most
_SAME = 0.03  # of the reach: vertices this near are one, whichever way their own faces turn


def cut(mesh: Mesh, tile: Tile) -> Mesh:
    """The faces that a tile answers for."""
    if tile.alone:
        return mesh
    # A plane on a tile's very side would be shared out by rounding, so the cut is set off.
    box = np.array([(side.start, side.stop) for side in tile.core]) - 0.27
    return keep_faces(mesh, _middles_in(mesh.vertices, mesh.faces, box))


def weld(parts: Sequence[Mesh], tiles: Sequence[Tile]) -> Mesh:
    """One mesh from what was cut from each tile, all in the whole scan's voxels."""
    if len(parts) == 1:
        return parts[0]
    seams = []
    for part, tile in zip(parts, tiles, strict=True):
        boundary = boundary_edges(part.faces)[0]
        seams.append(np.unique(boundary[~in_box(part.vertices[boundary], tile.inland)]))
    return stitch(parts, seams, _WELD, LARGEST_HOLE)


def stitch(
    parts: Sequence[Mesh], seams: Sequence[np.ndarray], reach: float, largest_hole: float
) -> Mesh:
    """One manifold mesh. Each vertex of a seam merges into the nearest of an earlier part's.

    Gaps are left where the parts differ, and those are closed up to the area `largest_hole`.
    """
    return close_holes(make_manifold(*_merged(parts, seams, reach)), largest_hole)


@numba.njit(cache=True, nogil=True)
def _middles_in(vertices: np.ndarray, faces: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Which faces have their middles in a (3, 2) box."""
    inside = np.ones(len(faces), np.bool_)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            middle = (vertices[a, axis] + vertices[b, axis] + vertices[c, axis]) / 3
            inside[face] &= box[axis, 0] <= middle < box[axis, 1]
    return inside


def _merged(
    parts: Sequence[Mesh], seams: Sequence[np.ndarray], reach: float
) -> tuple[Mesh, np.ndarray]:
    """The parts in one mesh, and the mask of the seams' vertices in it."""
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    owners = np.repeat(np.arange(len(parts)), [len(seam) for seam in seams])
    numbers = np.concatenate(seams) + starts[owners]
    vertices = np.concatenate([part.vertices for part in parts])
    normals = np.concatenate([_normals_at(*pair) for pair in zip(parts, seams, strict=True)])
    targets, on_seam = np.arange(starts[-1], dtype=np.int32), np.zeros(starts[-1], bool)
    targets[numbers] = numbers[_copies(vertices[numbers], normals, owners, reach)]
    on_seam[numbers] = True
    # Part by part, since every copy of a building's mesh takes hundreds of megabytes.
    numbered = zip(parts, np.split(targets, starts[1:-1]), strict=True)
    faces = np.concatenate([without_collapsed(own[part.faces]) for part, own in numbered])
    return Mesh(vertices, faces, np.concatenate([part.confidence for part in parts])), on_seam


def _normals_at(mesh: Mesh, vertices: np.ndarray) -> np.ndarray:
    marked = np.zeros(len(mesh.vertices), bool)
    marked[vertices] = True
    return mesh_normals(mesh.vertices, mesh.faces[faces_at(mesh.faces, marked)])[1][vertices]


def _copies(
    positions: np.ndarray, normals: np.ndarray, owners: np.ndarray, reach: float
) -> np.ndarray:
    """For each vertex, its copy with the earliest owner. A board's two sides are kept apart."""
    pairs = KDTree(positions, balanced_tree=False).query_pairs(reach, output_type="ndarray")
    earlier, later = pairs[owners[pairs[:, 0]] != owners[pairs[:, 1]]].T
    gaps = np.linalg.norm(positions[earlier] - positions[later], axis=1)
    alike = np.flatnonzero((dot(normals[earlier], normals[later]) > 0) | (gaps < _SAME * reach))
    order = alike[np.lexsort((earlier[alike], gaps[alike]))]
    merged, nearest = np.unique(later[order], return_index=True)
    copies = np.arange(len(positions))
    copies[merged] = earlier[order[nearest]]
    while (copies != copies[copies]).any():  # at a corner, a copy has a copy of its own
        copies = copies[copies]
    return copies
