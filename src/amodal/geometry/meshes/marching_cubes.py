"""Zero sets by marching cubes (Lorensen and Cline 1987).

It follows the surface from seeds (Wyvill et al. 1986), so only the cells on it are evaluated.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from amodal.errors import InputError
from amodal.geometry.key_table import KeyTable, Memo
from amodal.geometry.voxel_keys import HALF, cells_of, key_strides, keys_of

Field = Callable[[np.ndarray], np.ndarray]

MOST_CELLS = 10_000_000
WIDEST = 2 * HALF - 16  # cells along an axis


@dataclass(frozen=True)
class Contour:
    """A zero set: triangles that face the positive side in 3D, segments with the positive side
    on their right in 2D, and points in 1D."""

    vertices: np.ndarray  # (n, d)
    faces: np.ndarray  # (m, d) indices of vertices

    def curves(self) -> list[np.ndarray]:
        """The segments of a 2D contour as polylines. A closed one ends where it starts."""
        following, curves = dict(self.faces.tolist()), []
        for start in [*sorted(following.keys() - following.values()), *following]:
            path = [start]
            while path[-1] in following:
                path.append(following.pop(path[-1]))
            if len(path) > 1:
                curves.append(self.vertices[path])
        return curves


def marching_cubes(field: Field, cell: float, seeds: np.ndarray, allowed: Field) -> Contour:
    """The parts of the zero set that pass through cells of `seeds` (n, d), or join those that do.

    The lattice has a node at the origin. It covers the cells whose centres are `allowed`.
    """
    dimensions = seeds.shape[1]
    strides = key_strides(dimensions)
    bits = np.arange(2**dimensions)[:, None] >> np.arange(dimensions) & 1
    offsets = bits @ strides

    def positions(keys: np.ndarray) -> np.ndarray:
        return cells_of(keys, dimensions) * cell

    nodes, visited = Memo(lambda keys: field(positions(keys))), KeyTable()
    cells, cases = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    front = keys_of(seeds / cell)
    while len(front := visited.add(front)[1]):
        if visited.count > MOST_CELLS:
            raise InputError(f"the surface fills more than {MOST_CELLS:,} cells of side {cell:.3g}")
        front = np.sort(front[allowed(positions(front) + cell / 2)])  # neighbours in memory
        negative = nodes((front[:, None] + offsets).ravel()).reshape(-1, len(offsets)) < 0
        case = np.packbits(negative, axis=1, bitorder="little")[:, 0]
        cells.append(front)
        cases.append(case.astype(np.int64))
        onward = []
        for axis, side in itertools.product(range(dimensions), range(2)):
            face = (1 << np.flatnonzero(bits[:, axis] == side)).sum()
            crossed = (case & face != 0) & (case & face != face)
            onward.append(front[crossed] + (2 * side - 1) * strides[axis])
        front = np.concatenate(onward)

    table, case = case_table(dimensions), np.concatenate(cases)
    owner, row = np.nonzero((table[:, :, 0] >= 0)[case])
    steps = 4 * offsets[table >> 2] + (table & 3)  # an edge's key is 4 × its low node's + its axis
    edges = 4 * np.concatenate(cells)[owner, None] + steps[case[owner], row]
    faces, edges = KeyTable().add(edges.ravel())
    start, along = edges >> 2, edges & 3
    low, high = nodes(start), nodes(start + strides[along])
    vertices = positions(start)
    # Off the nodes by a hair, so that no triangle collapses.
    vertices[np.arange(len(edges)), along] += cell * np.clip(low / (low - high), 1e-3, 1 - 1e-3)
    return Contour(vertices, faces.reshape(-1, dimensions))


def clip(surface: Contour, values: np.ndarray) -> Contour:
    """The part of a mesh where `values` (n,) at its vertices, linear between them, are positive.

    This is marching triangles, so the new boundary is smooth and never touches itself.
    """
    kept = values > 0
    corners = kept[surface.faces]
    counts = corners[:, 0].astype(np.int8) + corners[:, 1] + corners[:, 2]
    (cut,) = np.nonzero((counts == 1) | (counts == 2))
    tip = counts[cut] == 1
    odd = (corners[cut] == tip[:, None]).argmax(1)  # the corner that is alone on its side
    a, b, c = (surface.faces[cut, (odd + turn) % 3].astype(np.int64) for turn in range(3))
    starts, ends = np.r_[a, a], np.r_[b, c]
    numbers, pairs = KeyTable().add(np.minimum(starts, ends) << 32 | np.maximum(starts, ends))
    low, high = pairs >> 32, pairs & 0xFFFFFFFF
    share = np.clip(values[low] / (values[low] - values[high]), 0.05, 0.95)[:, None]
    crossings = (1 - share) * surface.vertices[low] + share * surface.vertices[high]
    ab, ac = numbers.reshape(2, -1) + len(values)
    parts = np.c_[a, ab, ac][tip], np.c_[ab, b, c][~tip], np.c_[ab, c, ac][~tip]
    faces = np.concatenate([surface.faces.compress(counts == 3, axis=0), *parts])
    kept = np.r_[kept, np.ones(len(pairs), bool)]
    vertices = np.r_[surface.vertices, crossings].compress(kept, axis=0)
    return Contour(vertices, (np.cumsum(kept) - 1)[faces])


def sign_changes(
    field: Field, box: np.ndarray, cell: float, allowed: Field, step: int
) -> np.ndarray:
    """Seeds along each edge where the sign changes, of a lattice `step` times as coarse."""
    coarse = cell * step
    ticks = [np.arange(low // coarse, high // coarse + 2) * coarse for low, high in box.T]
    grid = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1)
    inside = allowed(grid.reshape(-1, len(ticks))).reshape(grid.shape[:-1])
    signs = np.zeros(inside.shape)
    signs[inside] = np.where(field(grid[inside]) < 0, -1, 1)
    seeds = []
    for axis, direction in enumerate(np.eye(len(ticks))):
        starts = grid[np.abs(np.diff(signs, axis=axis, append=0)) == 2]
        seeds += [starts + cell * (0.5 + along * direction) for along in range(step)]
    return np.concatenate(seeds)


@functools.cache
def case_table(dimensions: int) -> np.ndarray:
    """For each set of negative corners, its faces as edges (4 × low corner + axis), then -1."""
    table = np.full((2**2**dimensions, 5, dimensions), -1)
    for case, faces in enumerate(table):
        if dimensions == 1:
            found = [[0]] * (case in (1, 2))
        elif dimensions == 2:
            found = [[end, start] for start, end in _segments(case, [0, 1, 3, 2])]
        else:
            found = _triangles(case)
        faces[: len(found)] = np.reshape(found, (-1, dimensions))
    return table


def _segments(case: int, ring: list[int]) -> list[tuple[int, int]]:
    """The edges where a walk round a square enters and leaves each run of negative corners."""
    steps = zip(ring, ring[1:] + ring[:1], strict=True)
    changes = [(a, b) for a, b in steps if case >> a & 1 != case >> b & 1]
    if changes and case >> changes[0][0] & 1:
        changes.append(changes.pop(0))
    edges = [4 * min(a, b) + (a ^ b).bit_length() - 1 for a, b in changes]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _triangles(case: int) -> list[list[int]]:
    """Join the segments of a cube's six faces into loops, and fill each with a fan."""
    following: dict[int, int] = {}
    face_edges = []
    for axis, side in itertools.product(range(3), range(2)):
        u, v = 1 << (axis + 1) % 3, 1 << (axis + 2) % 3
        ring = [(side << axis) + corner for corner in (0, u, u + v, v)]
        segments = _segments(case, ring if side else ring[::-1])
        following.update(segments)
        face_edges.append(set(itertools.chain(*segments)))
    triangles = []
    while following:
        loop = [min(following)]
        while (edge := following.pop(loop[-1])) != loop[0]:
            loop.append(edge)
        # A diagonal within a face of the cube could meet its twin from the next cube.
        while any({loop[0], far} <= edges for far in loop[2:-1] for edges in face_edges):
            loop.append(loop.pop(0))
        triangles += [[loop[0], a, b] for a, b in itertools.pairwise(loop[1:])]
    return triangles
