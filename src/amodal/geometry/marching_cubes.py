"""Zero sets by marching cubes (Lorensen and Cline 1987).

It follows the surface from seeds (Wyvill et al. 1986), so only the cells on it are evaluated.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from amodal.errors import InputError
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

    nodes, visited = _Table(), _Table()
    cells, cases = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    front = keys_of(seeds / cell)
    while len(front := visited.missing(front)):
        visited.add(front, np.zeros(len(front)))
        if len(visited.keys) > MOST_CELLS:
            raise InputError(f"the surface fills more than {MOST_CELLS:,} cells of side {cell:.3g}")
        front = front[allowed(positions(front) + cell / 2)]
        corners = offsets[:, None] + front
        fresh = nodes.missing(corners.ravel())
        nodes.add(fresh, field(positions(fresh)))
        case = (1 << np.arange(len(offsets))) @ (nodes[corners] < 0)
        cells.append(front)
        cases.append(case)
        onward = []
        for axis, side in itertools.product(range(dimensions), range(2)):
            face = (1 << np.flatnonzero(bits[:, axis] == side)).sum()
            crossed = (case & face != 0) & (case & face != face)
            onward.append(front[crossed] + (2 * side - 1) * strides[axis])
        front = np.concatenate(onward)

    table, case = case_table(dimensions), np.concatenate(cases)
    owner, row = np.nonzero((table[:, :, 0] >= 0)[case])
    corner, along = np.divmod(table[case[owner], row], 4)
    edges = 4 * (np.concatenate(cells)[owner, None] + offsets[corner]) + along
    edges, faces = np.unique(edges, return_inverse=True)
    start, along = np.divmod(edges, 4)
    low, high = nodes[start], nodes[start + strides[along]]
    vertices = positions(start)
    # Off the nodes by a hair, so that no triangle collapses.
    vertices[np.arange(len(edges)), along] += cell * np.clip(low / (low - high), 1e-3, 1 - 1e-3)
    return Contour(vertices, faces.reshape(-1, dimensions))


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


class _Table:
    """Numbers by integer key."""

    def __init__(self) -> None:
        self.keys, self.values = np.array([np.iinfo(np.int64).max]), np.zeros(1)

    def missing(self, keys: np.ndarray) -> np.ndarray:
        keys = np.sort(keys, kind="stable")
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return keys[self.keys[np.searchsorted(self.keys, keys)] != keys]

    def add(self, sorted_keys: np.ndarray, values: np.ndarray) -> None:
        at = np.searchsorted(self.keys, sorted_keys)
        self.keys = np.insert(self.keys, at, sorted_keys)
        self.values = np.insert(self.values, at, values)

    def __getitem__(self, keys: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.keys, keys)]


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
