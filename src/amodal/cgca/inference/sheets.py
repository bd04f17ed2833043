"""Tidying a wrap of quads that has been pulled onto a surface, until one sheet is left."""

from collections.abc import Callable

import numba
import numpy as np

from amodal.geometry.components import connected_components
from amodal.geometry.mesh import drop_unused_vertices
from amodal.geometry.neighbours import bucket_run, spatial_hash
from amodal.geometry.points import bounds_of

# Sides nearer than this, in voxels, are one sheet. The limit grows where one side faces a solid.
_THINNEST, _THINNEST_AT_SOLID = 0.12, 0.45
_TIE_BREAK = np.array([0.03, 0.02, 0.1], np.float32)  # for a sheet with air on both sides
_SCRAP = 40  # quads
_SMOOTHING = (0.5, -0.55, 0.5, -0.55)  # Taubin (1995): it evens out steps, but shrinks nothing

Sampler = Callable[[np.ndarray], np.ndarray]


def tidy(
    vertices: np.ndarray, quads: np.ndarray, solid: Sampler, seen: Sampler
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and triangles, without doubled sheets or components far from the scan."""
    quads = quads.view(np.uint32)  # which spares numba its test for negative indices
    attached = _share_of_component(quads, seen(vertices).take(quads[:, 0]), len(vertices))[0] > 0
    quads = quads.compress(attached, axis=0)
    if not len(quads):
        return np.empty((0, 3), np.float32), np.empty((0, 3), np.int32)
    vertices = _smooth(vertices, quads, _SMOOTHING)
    middles, normals = _middles_and_normals(vertices, quads)
    openness = solid(middles - normals) - solid(middles + normals) + _along(normals, _TIE_BREAK)
    middles -= bounds_of(middles)[0].astype(np.float32) - 1
    (open_quads,) = np.nonzero(openness >= 0)
    starts, order = spatial_hash(middles.take(open_quads, axis=0))
    kept = np.flatnonzero(~_doubled(middles, normals, openness, starts, open_quads[order]))
    quads = quads.take(kept, axis=0)
    # Where the open side cuts a corner, scraps of the other side are left behind it.
    open_share, size = _share_of_component(quads, openness[kept] >= 0, len(vertices))
    quads = quads.compress((open_share > 0.2) | (size > _SCRAP), axis=0).view(np.int32)
    used = drop_unused_vertices(quads, len(vertices))
    return vertices.compress(used, axis=0), quads.take([0, 1, 2, 2, 3, 0], axis=1).reshape(-1, 3)


def _along(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return np.einsum("nk,k->n", vectors, direction)  # BLAS would wake its threads for this


def _share_of_component(
    quads: np.ndarray, marked: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each quad: the share of its connected component that is marked, and that one's size."""
    labels = connected_components(quads.view(np.int32), count).take(quads[:, 0]).astype(np.intp)
    sizes = np.bincount(labels)
    return (np.bincount(labels, marked) / sizes.clip(1)).take(labels), sizes.take(labels)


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
def _doubled(
    middles: np.ndarray,
    normals: np.ndarray,
    openness: np.ndarray,
    starts: np.ndarray,
    open_quads: np.ndarray,
) -> np.ndarray:
    """Which quads face away from free space, with one of the hashed open quads lying on them."""
    doubled = np.zeros(len(middles), np.bool_)
    for quad in np.flatnonzero(openness < 0):
        certain = min(max(-3 * openness[quad] - 0.5, 0.0), 1.0)
        thinnest = _THINNEST + certain * (_THINNEST_AT_SOLID - _THINNEST)
        x, y, z = middles[quad, 0], middles[quad, 1], middles[quad, 2]
        for cell in range(8):  # its own first, then those nearest to it
            i, j, k = _beside(x, cell & 1), _beside(y, cell & 2), _beside(z, cell & 4)
            at, stop = bucket_run(starts, i, j, k, 1)
            while at < stop and not doubled[quad]:
                other = open_quads[at]
                facing = across = square = 0.0
                for axis in range(3):
                    gap = middles[other, axis] - middles[quad, axis]
                    facing += normals[other, axis] * normals[quad, axis]
                    across += gap * normals[quad, axis]
                    square += gap * gap
                on_it = abs(across) < thinnest and square - across**2 < 0.2
                doubled[quad], at = on_it and facing < -0.5, np.uint32(at + 1)
            if doubled[quad]:
                break
    return doubled


@numba.njit(cache=True, inline="always")
def _beside(position: float, stepped: int) -> int:
    cell = int(position)
    return cell + (1 if position - cell > 0.5 else -1) if stepped else cell
