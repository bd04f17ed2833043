"""How far the true surface is: roughly for every voxel, and exactly for chosen queries."""

import numba
import numpy as np

from amodal.cgca.networks.planner import NEAR_DISTANCES
from amodal.geometry.neighbours import bucket_run, spatial_hash
from amodal.geometry.vectors import Vector, inlined, inner, minus, to_triangle, vector

_SQUARES = tuple(distance**2 for distance in NEAR_DISTANCES)
_AROUND = np.indices((3, 3, 3), np.float32).reshape(3, 27) - 1
_SLACK = 0.4  # voxels: about the spacing of the true points


@numba.njit(cache=True, nogil=True, fastmath=True)
def nearness(cells: np.ndarray, octants: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """For each voxel, how many of NEAR_DISTANCES reach from its centre to an octant's mean."""
    near = np.zeros(shape, np.uint8)
    squares = np.empty(27, np.float32)
    for row in range(len(cells)):
        squares[:] = 9
        for octant in range(8):
            if octants[row, octant, 0]:
                x = np.float32(((octant >> 2) - 1 + octants[row, octant, 1] / 255) / 2)
                y = np.float32(((octant >> 1 & 1) - 1 + octants[row, octant, 2] / 255) / 2)
                z = np.float32(((octant & 1) - 1 + octants[row, octant, 3] / 255) / 2)
                for n in range(27):
                    a, b, c = x - _AROUND[0, n], y - _AROUND[1, n], z - _AROUND[2, n]
                    squares[n] = min(squares[n], a * a + b * b + c * c)
        for n in range(27):
            i, j, k = (
                cells[row, 0] + n // 9 - 1,
                cells[row, 1] + n // 3 % 3 - 1,
                cells[row, 2] + n % 3 - 1,
            )
            square = squares[n]
            count = (square < _SQUARES[0]) + (square < _SQUARES[1]) + (square < _SQUARES[2])
            near[i, j, k] = max(near[i, j, k], count)
    return near


def surface_vectors(
    queries: np.ndarray,
    seeds: np.ndarray,
    points: np.ndarray,
    faces: np.ndarray,
    triangles: np.ndarray,
) -> np.ndarray:
    """The vector from each query to the nearest triangle that has a true point near it.

    All is in voxels. `seeds` names a point near each query, and `faces` each point's triangle.
    Going by the points leaves out faces that are buried in a solid.
    """
    starts, order = spatial_hash(points)
    corners = triangles.reshape(-1, 3)
    return _vectors(queries, faces[seeds], starts, points.take(order, 0), faces[order], corners)


@numba.njit(cache=True, nogil=True)
def _vectors(
    queries: np.ndarray,
    first_faces: np.ndarray,
    starts: np.ndarray,
    points: np.ndarray,
    faces: np.ndarray,
    corners: np.ndarray,
) -> np.ndarray:
    vectors = np.empty_like(queries)
    tried = np.full(len(corners) // 3, -1, np.int32)
    for row in range(len(queries)):
        x, y, z = query = vector(queries, row)
        best = _to_face(query, corners, first_faces[row])
        reach = (np.sqrt(inner(best, best)) + _SLACK) ** 2
        for i, j in np.ndindex(3, 3):
            first, stop = bucket_run(starts, int(x) + i - 1, int(y) + j - 1, int(z) - 1, 3)
            for point in range(first, stop):
                gap, face = minus(vector(points, point), query), faces[point]
                if tried[face] != row and inner(gap, gap) < reach:
                    tried[face] = row
                    found = _to_face(query, corners, face)
                    if inner(found, found) < inner(best, best):
                        best, reach = found, (np.sqrt(inner(found, found)) + _SLACK) ** 2
        vectors[row, 0], vectors[row, 1], vectors[row, 2] = best
    return vectors


@inlined
def _to_face(query: Vector, corners: np.ndarray, face: int) -> Vector:
    a, b, c = 3 * face, 3 * face + 1, 3 * face + 2
    return to_triangle(query, vector(corners, a), vector(corners, b), vector(corners, c))
