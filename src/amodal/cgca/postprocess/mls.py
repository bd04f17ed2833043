"""The MLS surface of dense points (Alexa et al. 2001), meshed as surface nets (Gibson 1998).

The planes have no sign, so the points need no normals. Lengths are in steps of the fine grid.
"""

from typing import NamedTuple

import numba
import numpy as np
from scipy.sparse import coo_array

from amodal._util.threads import THREADS, in_parallel
from amodal.geometry.components import connected_components
from amodal.geometry.neighbours import bucket_run, spatial_hash
from amodal.geometry.normals import pca_normals
from amodal.geometry.points import dot, edges
from amodal.geometry.voxel_keys import cells_of, key_strides, keys_of

RADIUS = 2.5  # of the points that a plane is fitted to
ENOUGH = 1.2  # weight of points; a full sheet of them gives 6.5
OVERHANG = 0.85  # how far the sheet reaches past the middle of the points that bear it
SMALLEST = 40  # vertices in a component
SPREADINGS = 24  # of the hints from vertex to vertex, so that a few wrong ones are outvoted
FEW = 4000  # queries, which are not worth another thread


class Planes(NamedTuple):
    centres: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3), of either sign
    thickness: np.ndarray  # (n,) the points' standard deviation along the normal
    breadth: np.ndarray  # (n,) and across the plane, where that is least
    weight: np.ndarray  # (n,)


def planes_at(queries: np.ndarray, points: np.ndarray) -> Planes:
    starts, order = spatial_hash(points / RADIUS)
    points = points.take(order, axis=0)
    planes = Planes(*np.empty((2, len(queries), 3)), *np.empty((3, len(queries))))

    def fit(rows: np.ndarray) -> None:
        weight, centres, covariances = _moments(queries.take(rows, 0), starts, points)
        normals, variances = pca_normals(covariances)
        thickness, breadth, _ = np.sqrt(variances).T
        for whole, part in zip(planes, (centres, normals, thickness, breadth, weight), strict=True):
            whole[rows] = part

    in_parallel(fit, np.array_split(np.arange(len(queries)), min(THREADS, 1 + len(queries) // FEW)))
    return planes


def sheet(points: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices, their normals of either sign, and quads: the points' surface near the seeds."""
    nodes, strides = keys_of(seeds + 0.5), key_strides()
    for stride in strides:
        nodes = np.unique(np.r_[nodes - stride, nodes, nodes + stride])
    queries = cells_of(nodes).astype(float)
    planes = planes_at(queries, points)
    heights = dot(queries - planes.centres, planes.normals)
    aside = dot(queries - planes.centres, queries - planes.centres) - heights**2

    cells, crossings, normals = [], [], []
    for axis, stride in enumerate(strides):
        after = np.searchsorted(nodes, nodes + stride).clip(max=len(nodes) - 1)
        agreement = dot(planes.normals, planes.normals[after])
        onward = np.copysign(1, agreement) * heights[after]
        low = np.flatnonzero((nodes[after] == nodes + stride) & ((heights < 0) != (onward < 0)))
        share = heights[low] / (heights[low] - onward[low])
        ends, mix = np.array([low, after[low]]), np.array([1 - share, share])
        borne = (mix * planes.weight[ends]).sum(0) > ENOUGH
        borne &= (mix * aside[ends]).sum(0) < OVERHANG**2
        borne &= np.abs(heights[low] - onward[low]) < 1.5  # not a jump from one surface to another
        low, share = low[borne], share[borne]
        u, v = strides[axis - 2], strides[axis - 1]
        cells.append(nodes[low, None] - [u + v, v, 0, u])
        crossings.append(queries[low] + share[:, None] * np.eye(3)[axis])
        normals.append(planes.normals[low] * np.copysign(1, onward - heights)[low, None])

    _, first, quads = np.unique(np.concatenate(cells), return_index=True, return_inverse=True)
    quads = quads.reshape(-1, 4)
    sums = [np.bincount(quads.ravel(), column.repeat(4)) for column in np.concatenate(crossings).T]
    vertices = np.transpose(sums) / np.bincount(quads.ravel())[:, None]
    return vertices, np.concatenate(normals)[first // 4], quads


def wound(
    vertices: np.ndarray, normals: np.ndarray, quads: np.ndarray, hints: np.ndarray
) -> np.ndarray:
    """Triangles that face as the vertices' hints mostly do, without the smallest components."""
    starts, ends = edges(quads)
    links = coo_array((dot(normals[starts], normals[ends]), (starts, ends)), (len(normals),) * 2)
    links = (links + links.T).tocsr()
    votes = own = dot(normals, hints)
    for _ in range(SPREADINGS):
        votes = 0.1 * own + (links @ votes / 8).clip(-1, 1)
    facing = (normals * votes[:, None])[quads].sum(axis=1)
    a, b, c, d = vertices[quads.T]
    quads = np.where(dot(np.cross(c - a, d - b), facing)[:, None] < 0, quads[:, ::-1], quads)
    component = connected_components(quads, len(vertices))
    quads = quads[np.bincount(component)[component[quads[:, 0]]] >= SMALLEST]
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _moments(
    queries: np.ndarray, starts: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weight, mean and covariance of the points about each query. They are in the hash's order."""
    weights, means = np.empty(len(queries)), np.empty((len(queries), 3))
    covariances = np.empty((len(queries), 3, 3))
    for row in range(len(queries)):
        x, y, z = queries[row, 0] / RADIUS, queries[row, 1] / RADIUS, queries[row, 2] / RADIUS
        a, b, c = int(np.floor(x)) - 1, int(np.floor(y)) - 1, int(np.floor(z)) - 1
        total, sx, sy, sz = 1e-12, 0.0, 0.0, 0.0
        xx = xy = xz = yy = yz = zz = 0.0
        for run in range(9):
            first, stop = bucket_run(starts, a + run // 3, b + run % 3, c, 3)
            for at in range(first, stop):
                x = points[at, 0] - queries[row, 0]
                y = points[at, 1] - queries[row, 1]
                z = points[at, 2] - queries[row, 2]
                w = max(1 - (x * x + y * y + z * z) / RADIUS**2, 0.0) ** 2
                total, sx, sy, sz = total + w, sx + w * x, sy + w * y, sz + w * z
                xx, xy, xz = xx + w * x * x, xy + w * x * y, xz + w * x * z
                yy, yz, zz = yy + w * y * y, yz + w * y * z, zz + w * z * z
        mean, squares = (sx / total, sy / total, sz / total), (xx, xy, xz, xy, yy, yz, xz, yz, zz)
        weights[row] = total
        for i in range(3):
            means[row, i] = queries[row, i] + mean[i]
            for j in range(3):
                covariances[row, i, j] = squares[3 * i + j] / total - mean[i] * mean[j]
    return weights, means, covariances
