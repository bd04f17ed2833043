"""Cutting each tile's mesh to its core, and welding the parts into one mesh."""

from collections.abc import Sequence
from dataclasses import replace

import numba
import numpy as np
from scipy.spatial import KDTree

from amodal.cgca.tiling.tiles import Tile, within
from amodal.geometry.mesh import Mesh

_WELD = 0.1  # voxels between two tiles' copies of one vertex, at most


def cut(mesh: Mesh, tile: Tile) -> Mesh:
    """The faces that a tile answers for."""
    if tile.alone:
        return mesh
    # A plane on a tile's very side would be shared out by rounding, so the cut is set off.
    box = np.array([(side.start, side.stop) for side in tile.core]) - 0.27
    faces = mesh.faces.compress(_in_box(mesh.vertices, mesh.faces, box), axis=0)
    kept = _gathered([replace(mesh, faces=faces)], np.arange(len(mesh.vertices), dtype=np.int32))
    return Mesh(kept.vertices.copy(), kept.faces, kept.confidence.copy())  # frees the halo's rows


def join(parts: Sequence[Mesh], tiles: Sequence[Tile]) -> Mesh:
    """One mesh from what was cut from each tile, all in the whole scan's voxels."""
    return parts[0] if len(parts) == 1 else _gathered(parts, _stand_ins(parts, tiles))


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


def _gathered(parts: Sequence[Mesh], stand_ins: np.ndarray) -> Mesh:
    """The parts' faces, with one vertex for each stand-in that they use.

    It makes one pass, since every copy of a building's mesh takes hundreds of megabytes.
    """
    numbers = np.full(len(stand_ins), -1, np.int32)
    vertices, confidence = (
        np.empty((len(numbers), 3), np.float32),
        np.empty(len(numbers), np.float32),
    )
    faces = np.empty((sum(len(part.faces) for part in parts), 3), np.int32)
    start = used = filled = 0
    for part in parts:
        sources, added = _append(part.faces, stand_ins[start:], numbers, used, faces[filled:])
        new = slice(used, used + len(sources))
        part.vertices.take(sources, axis=0, out=vertices[new])
        part.confidence.take(sources, out=confidence[new])
        start, used, filled = start + len(part.vertices), new.stop, filled + added
    return Mesh(vertices[:used], faces[:filled], confidence[:used])


@numba.njit(cache=True, nogil=True)
def _append(
    faces: np.ndarray, stand_ins: np.ndarray, numbers: np.ndarray, used: int, out: np.ndarray
) -> tuple[np.ndarray, int]:
    """Write the faces that keep three corners. Returns the newly used vertices, and the count."""
    sources = np.empty(len(stand_ins), np.int64)
    new = count = 0
    for face in range(len(faces)):
        a, b, c = stand_ins[faces[face, 0]], stand_ins[faces[face, 1]], stand_ins[faces[face, 2]]
        if a in (b, c) or b == c:
            continue
        for corner, vertex in enumerate((a, b, c)):
            if numbers[vertex] < 0:
                numbers[vertex], sources[new] = used + new, faces[face, corner]
                new += 1
            out[count, corner] = numbers[vertex]
        count += 1
    return sources[:new], count


def _stand_ins(parts: Sequence[Mesh], tiles: Sequence[Tile]) -> np.ndarray:
    """For each of all the vertices, its copy in the earliest tile that has one."""
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    rims = [
        np.flatnonzero(~within(part.vertices, tile.inland))
        for part, tile in zip(parts, tiles, strict=True)
    ]
    places = np.concatenate([part.vertices[rim] for part, rim in zip(parts, rims, strict=True)])
    owners = np.repeat(np.arange(len(parts)), [len(rim) for rim in rims])
    pairs = KDTree(places, balanced_tree=False).query_pairs(_WELD, output_type="ndarray")
    earlier, later = pairs[owners[pairs[:, 0]] != owners[pairs[:, 1]]].T
    order = np.lexsort((earlier, np.linalg.norm(places[earlier] - places[later], axis=1)))
    merged, nearest = np.unique(later[order], return_index=True)
    copies = np.arange(len(places))
    copies[merged] = earlier[order[nearest]]
    while (copies != copies[copies]).any():  # at a corner, a copy has a copy of its own
        copies = copies[copies]
    numbers = np.concatenate(rims) + starts[owners]
    stand_in = np.arange(starts[-1], dtype=np.int32)
    stand_in[numbers] = numbers[copies]
    return stand_in
