"""Cutting each tile's mesh to its core, and welding the parts into one mesh."""

from collections.abc import Sequence

import numba
import numpy as np
from scipy.spatial import KDTree

from amodal.cgca.tiling.tiles import Tile, in_box
from amodal.geometry.mesh import Mesh, drop_unused_vertices, keep_faces, without_collapsed

_WELD = 0.1  # voxels between two tiles' copies of one vertex, at most


def cut(mesh: Mesh, tile: Tile) -> Mesh:
    """The faces that a tile answers for."""
    if tile.alone:
        return mesh
    # A plane on a tile's very side would be shared out by rounding, so the cut is set off.
    box = np.array([(side.start, side.stop) for side in tile.core]) - 0.27
    return keep_faces(mesh, _in_box(mesh.vertices, mesh.faces, box))


def weld(parts: Sequence[Mesh], tiles: Sequence[Tile]) -> Mesh:
    """One mesh from what was cut from each tile, all in the whole scan's voxels."""
    if len(parts) == 1:
        return parts[0]
    merged_into = _merged_into(parts, tiles)
    firsts = np.cumsum([len(part.vertices) for part in parts[:-1]])
    # Part by part, since every copy of a building's mesh takes hundreds of megabytes.
    numbered = zip(parts, np.split(merged_into, firsts), strict=True)
    faces = np.concatenate([without_collapsed(numbers[part.faces]) for part, numbers in numbered])
    used = drop_unused_vertices(faces, len(merged_into))
    kept = list(zip(parts, np.split(used, firsts), strict=True))
    vertices = np.concatenate([part.vertices.compress(own, axis=0) for part, own in kept])
    return Mesh(vertices, faces, np.concatenate([part.confidence[own] for part, own in kept]))


@numba.njit(cache=True, nogil=True)
def _in_box(vertices: np.ndarray, faces: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Which faces have their middles in a (3, 2) box."""
    inside = np.ones(len(faces), np.bool_)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            middle = (vertices[a, axis] + vertices[b, axis] + vertices[c, axis]) / 3
            inside[face] &= box[axis, 0] <= middle < box[axis, 1]
    return inside


def _merged_into(parts: Sequence[Mesh], tiles: Sequence[Tile]) -> np.ndarray:
    """For each of all the vertices, its copy in the earliest tile that has one."""
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    borders = [
        np.flatnonzero(~in_box(part.vertices, tile.inland))
        for part, tile in zip(parts, tiles, strict=True)
    ]
    positions = np.concatenate(
        [part.vertices[border] for part, border in zip(parts, borders, strict=True)]
    )
    owners = np.repeat(np.arange(len(parts)), [len(border) for border in borders])
    pairs = KDTree(positions, balanced_tree=False).query_pairs(_WELD, output_type="ndarray")
    earlier, later = pairs[owners[pairs[:, 0]] != owners[pairs[:, 1]]].T
    order = np.lexsort((earlier, np.linalg.norm(positions[earlier] - positions[later], axis=1)))
    merged, nearest = np.unique(later[order], return_index=True)
    copies = np.arange(len(positions))
    copies[merged] = earlier[order[nearest]]
    while (copies != copies[copies]).any():  # at a corner, a copy has a copy of its own
        copies = copies[copies]
    numbers = np.concatenate(borders) + starts[owners]
    targets = np.arange(starts[-1], dtype=np.int32)
    targets[numbers] = numbers[copies]
    return targets
