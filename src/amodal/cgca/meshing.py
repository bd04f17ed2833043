"""From the decoder's vectors to a mesh with one sheet for each surface.

The fine cells that the surface passes through are wrapped in their outer faces, and the wrap is
pulled onto the surface. That keeps thin boards and legs, which marching cubes would miss. Where
the two sides of the wrap land on each other, the one that faces open air is kept.
"""

import itertools
from collections.abc import Callable

import numba
import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from amodal.cgca.autoencoder import Field

_BAND = 0.6  # fine cells: above a half, so that the cells this near a surface leave no gap in it
_CHUNK = 16_384  # queries decoded at once, which stay in cache
# Sides nearer than this, in voxels, are one sheet. The limit grows where one side faces a solid.
_THINNEST, _THINNEST_AT_SOLID = 0.12, 0.5
_TIE_BREAK = np.array([0.03, 0.02, 0.1], np.float32)

Sampler = Callable[[np.ndarray], np.ndarray]


def extract(
    field: Field, parts: int, solid: Sampler, seen: Sampler
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices, in voxels, and triangles, with each voxel cut into `parts`³ fine cells.

    `solid` gives the chance that places are inside something, and `seen` whether the scan is near
    them. Pieces that the scan is nowhere near are left out.
    """
    cells = field.levels[0].grid.cells.cpu().numpy()
    if not len(cells):
        return np.empty((0, 3), np.float32), np.empty((0, 3), np.int32)
    low = cells.min(0) - 1
    cells = (cells - low).astype(np.int32)
    rows = np.full(cells.max(0) + 2, -1, np.int32)
    rows[tuple(cells.T)] = np.arange(len(cells))

    centres = (np.array(list(itertools.product(range(parts), repeat=3)), np.float32) + 0.5) / parts
    owners = np.arange(len(cells)).repeat(len(centres))
    vectors = _decode(field, owners, np.tile(centres, (len(cells), 1)))
    crossed = _crossed(cells, rows, centres, vectors.reshape(len(cells), -1, 3), parts)
    quads, owners, within = _wrap(cells, crossed, parts)
    vertices = (cells[owners] + low).astype(np.float32) + within + _decode(field, owners, within)

    quads = quads[_attached(quads, seen(vertices))]
    middles, normals = _middles_and_normals(vertices, quads)
    openness = solid(middles - normals) - solid(middles + normals) + normals @ _TIE_BREAK
    quads = quads[~_doubled(middles - low.astype(np.float32), normals, openness, rows.shape)]
    return _triangulate(vertices, quads)


def _decode(field: Field, rows: np.ndarray, within: np.ndarray) -> np.ndarray:
    device = field.levels[0].features.device
    size = _CHUNK if device.type == "cpu" else 64 * _CHUNK
    chunks = (torch.from_numpy(array).to(device).split(size) for array in (rows, within))
    return torch.cat([field(*chunk) for chunk in zip(*chunks, strict=True)]).cpu().numpy()


@numba.njit(cache=True, nogil=True)
def _crossed(
    cells: np.ndarray, rows: np.ndarray, centres: np.ndarray, vectors: np.ndarray, parts: int
) -> np.ndarray:
    """The fine cells near the surface, and those that their vectors land in."""
    nx, ny, nz = rows.shape
    crossed = np.zeros((nx * parts, ny * parts, nz * parts), np.bool_)
    fine = np.empty(3, np.int64)
    for row in range(len(cells)):
        for centre in range(len(centres)):
            vector = vectors[row, centre]
            if (vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2) * parts**2 < _BAND**2:
                for axis in range(3):
                    fine[axis] = int((cells[row, axis] + centres[centre, axis]) * parts)
                crossed[fine[0], fine[1], fine[2]] = True
            for axis in range(3):
                landing = min(max(centres[centre, axis] + vector[axis], -0.99), 1.99)
                fine[axis] = int((cells[row, axis] + landing) * parts)
            if rows[fine[0] // parts, fine[1] // parts, fine[2] // parts] < 0:
                for axis in range(3):  # the field is known only in occupied voxels
                    first = cells[row, axis] * parts
                    fine[axis] = min(max(fine[axis], first), first + parts - 1)
            crossed[fine[0], fine[1], fine[2]] = True
    return crossed


# For each side of a cell: the step to its neighbour, then its corners, anticlockwise from outside.
_SIDES = np.array(
    [
        [(-1, 0, 0), (0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0)],
        [(1, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0, 1)],
        [(0, -1, 0), (0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)],
        [(0, 1, 0), (0, 1, 0), (0, 1, 1), (1, 1, 1), (1, 1, 0)],
        [(0, 0, -1), (0, 0, 0), (0, 1, 0), (1, 1, 0), (1, 0, 0)],
        [(0, 0, 1), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)],
    ]
)


@numba.njit(cache=True, nogil=True)
def _wrap(
    cells: np.ndarray, crossed: np.ndarray, parts: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outer faces of the crossed cells, and for each corner a voxel and its place in it."""
    numbers = np.zeros(crossed.shape, np.int32)  # one more than a corner's index
    quads = np.empty((6 * len(cells) * parts**3, 4), np.int32)
    owners = np.empty(len(cells) * (parts + 1) ** 3, np.int64)
    within = np.empty((len(owners), 3), np.float32)
    faces = corners = 0
    for row in range(len(cells)):
        x, y, z = cells[row, 0] * parts, cells[row, 1] * parts, cells[row, 2] * parts
        for i, j, k in np.ndindex(parts, parts, parts):
            if not crossed[x + i, y + j, z + k]:
                continue
            for side in range(6):
                step = _SIDES[side, 0]
                if crossed[x + i + step[0], y + j + step[1], z + k + step[2]]:
                    continue
                for corner in range(4):
                    step = _SIDES[side, 1 + corner]
                    a, b, c = i + step[0], j + step[1], k + step[2]
                    if not numbers[x + a, y + b, z + c]:
                        owners[corners] = row
                        within[corners] = a / parts, b / parts, c / parts
                        corners += 1
                        numbers[x + a, y + b, z + c] = corners
                    quads[faces, corner] = numbers[x + a, y + b, z + c] - 1
                faces += 1
    return quads[:faces], owners[:corners], within[:corners]


def _attached(quads: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Which quads are joined to a vertex that was seen."""
    links = (np.ones(2 * len(quads), bool), (quads[:, :2].ravel(), quads[:, 1:3].ravel()))
    count, piece = connected_components(coo_array(links, (len(seen),) * 2), directed=False)
    return (np.bincount(piece, seen, count) > 0)[piece[quads[:, 0]]]


@numba.njit(cache=True, nogil=True)
def _middles_and_normals(vertices: np.ndarray, quads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normals are averaged over the quads around, since many quads are slivers."""
    around = np.zeros_like(vertices)
    for a, b, c, d in quads:
        for axis in range(3):
            p, q = (axis + 1) % 3, (axis + 2) % 3
            area = (vertices[c, p] - vertices[a, p]) * (vertices[d, q] - vertices[b, q])
            area -= (vertices[c, q] - vertices[a, q]) * (vertices[d, p] - vertices[b, p])
            for corner in (a, b, c, d):
                around[corner, axis] += area
    middles = np.zeros((len(quads), 3), np.float32)
    normals = np.zeros((len(quads), 3), np.float32)
    for quad in range(len(quads)):
        for corner in quads[quad]:
            for axis in range(3):
                middles[quad, axis] += vertices[corner, axis] / 4
                normals[quad, axis] += around[corner, axis]
        length = np.sqrt(normals[quad, 0] ** 2 + normals[quad, 1] ** 2 + normals[quad, 2] ** 2)
        for axis in range(3):
            normals[quad, axis] /= length + 1e-12
    return middles, normals


@numba.njit(cache=True, nogil=True)
def _doubled(
    middles: np.ndarray, normals: np.ndarray, openness: np.ndarray, shape: tuple[int, int, int]
) -> np.ndarray:
    """Which quads face away from open air, with a quad that faces towards it lying on them."""
    first, after = np.full(shape, -1, np.int32), np.empty(len(middles), np.int32)
    doubled = np.zeros(len(middles), np.bool_)
    for quad in np.flatnonzero(openness >= 0):
        i, j, k = _cell(middles[quad], 0.0, shape)
        after[quad], first[i, j, k] = first[i, j, k], quad
    for quad in np.flatnonzero(openness < 0):
        middle, normal = middles[quad], normals[quad]
        certain = min(max(-3 * openness[quad] - 0.5, 0.0), 1.0)
        thinnest = _THINNEST + certain * (_THINNEST_AT_SOLID - _THINNEST)
        low, high = _cell(middle, -0.5, shape), _cell(middle, 0.5, shape)
        for i, j, k in np.ndindex(2, 2, 2):
            other = first[(low[0], high[0])[i], (low[1], high[1])[j], (low[2], high[2])[k]]
            while other >= 0 and not doubled[quad]:
                facing = across = square = 0.0
                for axis in range(3):
                    gap = middles[other, axis] - middle[axis]
                    facing += normals[other, axis] * normal[axis]
                    across += gap * normal[axis]
                    square += gap * gap
                doubled[quad] = (
                    facing < -0.5 and abs(across) < thinnest and square - across**2 < 0.2
                )
                other = after[other]
    return doubled


@numba.njit(cache=True)
def _cell(place: np.ndarray, shift: float, shape: tuple[int, int, int]) -> tuple[int, int, int]:
    return (
        min(max(int(place[0] + shift), 0), shape[0] - 1),
        min(max(int(place[1] + shift), 0), shape[1] - 1),
        min(max(int(place[2] + shift), 0), shape[2] - 1),
    )


def _triangulate(vertices: np.ndarray, quads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    used = np.zeros(len(vertices), bool)
    used[quads] = True
    renumbered = (np.cumsum(used, dtype=np.int32) - 1)[quads]
    return vertices[used], renumbered[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
