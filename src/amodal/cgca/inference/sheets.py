"""Tidying a wrap of quads that has been pulled onto a surface, until one sheet is left."""

from collections.abc import Callable

import numba
import numpy as np

# Sides nearer than this, in voxels, are one sheet. The limit grows where one side faces a solid.
_THINNEST, _THINNEST_AT_SOLID = 0.12, 0.45
_TIE_BREAK = np.array([0.03, 0.02, 0.1], np.float32)  # for a sheet with air on both sides
_SCRAP = 40  # quads
_SMOOTHING = (0.5, -0.55, 0.5, -0.55)  # Taubin's: it evens out steps, but shrinks nothing

Sampler = Callable[[np.ndarray], np.ndarray]


def tidy(
    vertices: np.ndarray, quads: np.ndarray, solid: Sampler, seen: Sampler
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and triangles, without doubled sheets or pieces that the scan is nowhere near."""
    quads = quads.view(np.uint32)  # which spares numba its test for negative indices
    attached = _share_of_piece(quads, seen(vertices).take(quads[:, 0]), len(vertices))[0] > 0
    quads = quads.compress(attached, axis=0)
    if not len(quads):
        return np.empty((0, 3), np.float32), np.empty((0, 3), np.int32)
    vertices = _smooth(vertices, quads, _SMOOTHING)
    middles, normals = _middles_and_normals(vertices, quads)
    openness = solid(middles - normals) - solid(middles + normals) + _along(normals, _TIE_BREAK)
    kept = np.flatnonzero(~_doubled(middles, normals, openness))
    quads = quads.take(kept, axis=0)
    # Where the open side cuts a corner, scraps of the other side are left behind it.
    open_share, size = _share_of_piece(quads, openness[kept] >= 0, len(vertices))
    return _triangulate(vertices, quads, (open_share > 0.2) | (size > _SCRAP))


def _along(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return np.einsum("nk,k->n", vectors, direction)  # BLAS would wake its threads for this


@numba.njit(cache=True, nogil=True)
def _share_of_piece(
    quads: np.ndarray, marked: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each quad: the share of its connected piece that is marked, and that piece's size."""
    parents = np.arange(count, dtype=np.uint32)
    for quad in range(len(quads)):
        for corner in range(1, 4):
            a, b = _root(parents, quads[quad, 0]), _root(parents, quads[quad, corner])
            parents[max(a, b)] = min(a, b)
    pieces = np.empty(len(quads), np.uint32)
    sizes, marks = np.zeros(count, np.int32), np.zeros(count, np.float32)
    for quad in range(len(quads)):
        pieces[quad] = piece = _root(parents, quads[quad, 0])
        sizes[piece] += 1
        marks[piece] += marked[quad]
    return marks[pieces] / sizes[pieces], sizes[pieces]


@numba.njit(cache=True, inline="always")
def _root(parents: np.ndarray, vertex: int) -> int:
    while parents[vertex] != vertex:
        parents[vertex] = parents[parents[vertex]]
        vertex = parents[vertex]
    return vertex


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _smooth(vertices: np.ndarray, quads: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """Move each vertex by each share in turn towards its neighbours' mean. The wrap is closed."""
    vertices, sums = vertices.copy(), np.empty((len(vertices), 4), np.float32)
    for share in shares:
        sums[:] = 0
        for quad in range(len(quads)):
            here = quads[quad, 3]
            for corner in range(4):
                following = quads[quad, corner]
                x, y, z = vertices[following, 0], vertices[following, 1], vertices[following, 2]
                sums[here, 0] += x
                sums[here, 1] += y
                sums[here, 2] += z
                sums[here, 3] += np.float32(1)
                here = following
        for vertex in range(len(vertices)):
            count = sums[vertex, 3]
            weight = np.float32(share) / max(count, np.float32(1))
            for axis in range(3):
                vertices[vertex, axis] += weight * (
                    sums[vertex, axis] - count * vertices[vertex, axis]
                )
    return vertices


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _middles_and_normals(vertices: np.ndarray, quads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normals are averaged over the quads around, since many quads are slivers."""
    around = np.zeros_like(vertices)
    for quad in range(len(quads)):
        a, b, c, d = quads[quad, 0], quads[quad, 1], quads[quad, 2], quads[quad, 3]
        for axis in range(3):
            p, q = (axis + 1) % 3, (axis + 2) % 3
            area = (vertices[c, p] - vertices[a, p]) * (vertices[d, q] - vertices[b, q])
            area -= (vertices[c, q] - vertices[a, q]) * (vertices[d, p] - vertices[b, p])
            for corner in (a, b, c, d):
                around[corner, axis] += area
    middles = np.zeros((len(quads), 3), np.float32)
    normals = np.zeros((len(quads), 3), np.float32)
    for quad in range(len(quads)):
        for corner in range(4):
            for axis in range(3):
                middles[quad, axis] += vertices[quads[quad, corner], axis] / 4
                normals[quad, axis] += around[quads[quad, corner], axis]
        length = np.sqrt(normals[quad, 0] ** 2 + normals[quad, 1] ** 2 + normals[quad, 2] ** 2)
        for axis in range(3):
            normals[quad, axis] /= length + 1e-12
    return middles, normals


@numba.njit(cache=True, nogil=True)
def _doubled(middles: np.ndarray, normals: np.ndarray, openness: np.ndarray) -> np.ndarray:
    """Which quads face away from open air, with a quad that faces towards it lying on them."""
    low, high = middles[0].copy(), middles[0].copy()
    for row in range(len(middles)):
        for axis in range(3):
            low[axis] = min(low[axis], middles[row, axis])
            high[axis] = max(high[axis], middles[row, axis])
    nx, ny, nz = int(high[0] - low[0]) + 3, int(high[1] - low[1]) + 3, int(high[2] - low[2]) + 3
    low -= 1
    first = np.full((nx, ny, nz), -1, np.int32)
    after = np.empty(len(middles), np.int32)
    for quad in np.flatnonzero(openness >= 0):
        x, y, z = middles[quad, 0] - low[0], middles[quad, 1] - low[1], middles[quad, 2] - low[2]
        after[quad], first[int(x), int(y), int(z)] = first[int(x), int(y), int(z)], quad
    doubled = np.zeros(len(middles), np.bool_)
    for quad in np.flatnonzero(openness < 0):
        certain = min(max(-3 * openness[quad] - 0.5, 0.0), 1.0)
        thinnest = _THINNEST + certain * (_THINNEST_AT_SOLID - _THINNEST)
        x, y, z = middles[quad, 0] - low[0], middles[quad, 1] - low[1], middles[quad, 2] - low[2]
        for cell in range(8):  # its own first, then those nearest to it
            other = first[_beside(x, cell & 1), _beside(y, cell & 2), _beside(z, cell & 4)]
            while other >= 0 and not doubled[quad]:
                facing = across = square = 0.0
                for axis in range(3):
                    gap = middles[other, axis] - middles[quad, axis]
                    facing += normals[other, axis] * normals[quad, axis]
                    across += gap * normals[quad, axis]
                    square += gap * gap
                on_it = abs(across) < thinnest and square - across**2 < 0.2
                doubled[quad], other = on_it and facing < -0.5, after[other]
            if doubled[quad]:
                break
    return doubled


@numba.njit(cache=True, inline="always")
def _beside(place: float, stepped: int) -> int:
    cell = int(place)
    return cell + (1 if place - cell > 0.5 else -1) if stepped else cell


@numba.njit(cache=True, nogil=True)
def _triangulate(
    vertices: np.ndarray, quads: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    numbers, used = np.full(len(vertices), -1, np.int32), np.empty_like(vertices)
    faces = np.empty((2 * kept.sum(), 3), np.int32)
    count = 0
    for face, quad in enumerate(np.flatnonzero(kept)):
        for corner in range(4):
            vertex = quads[quad, corner]
            if numbers[vertex] < 0:
                numbers[vertex] = count
                for axis in range(3):
                    used[count, axis] = vertices[vertex, axis]
                count += 1
        for corner in range(3):
            faces[2 * face, corner] = numbers[quads[quad, corner]]
            faces[2 * face + 1, corner] = numbers[quads[quad, (corner + 2) % 4]]
    return used[:count], faces
