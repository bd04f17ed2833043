"""How far the true surface is: roughly for every voxel, and exactly for chosen queries."""

import numba
import numpy as np

from amodal.cgca.networks.planner import NEAR_DISTANCES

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


@numba.njit(cache=True, nogil=True)
def surface_vectors(
    queries: np.ndarray,
    seeds: np.ndarray,
    points: np.ndarray,
    faces: np.ndarray,
    triangles: np.ndarray,
    shape: tuple[int, int, int],
) -> np.ndarray:
    """The vector from each query to the nearest triangle that has a true point near it.

    All is in voxels. `seeds` names a point near each query, and `faces` each point's triangle.
    Going by the points leaves out faces that are buried in a solid.
    """
    first, after = np.full(shape, -1, np.int32), np.empty(len(points), np.int32)
    for point in range(len(points)):
        i, j, k = int(points[point, 0]), int(points[point, 1]), int(points[point, 2])
        after[point], first[i, j, k] = first[i, j, k], point
    vectors = np.empty_like(queries)
    tried = np.full(len(triangles), -1, np.int32)
    for query in range(len(queries)):
        place = _vector(queries[query])
        best = _to_triangle(place, triangles[faces[seeds[query]]])
        reach = (np.sqrt(_dot(best, best)) + _SLACK) ** 2
        for i in range(int(place[0]) - 1, int(place[0]) + 2):
            for j in range(int(place[1]) - 1, int(place[1]) + 2):
                for k in range(int(place[2]) - 1, int(place[2]) + 2):
                    point = first[i, j, k]
                    while point >= 0:
                        gap, face = _minus(_vector(points[point]), place), faces[point]
                        if tried[face] != query and _dot(gap, gap) < reach:
                            tried[face] = query
                            found = _to_triangle(place, triangles[face])
                            if _dot(found, found) < _dot(best, best):
                                best, reach = found, (np.sqrt(_dot(found, found)) + _SLACK) ** 2
                        point = after[point]
        vectors[query, 0], vectors[query, 1], vectors[query, 2] = best
    return vectors


Vector = tuple[float, float, float]


@numba.njit(cache=True)
def _to_triangle(place: Vector, triangle: np.ndarray) -> Vector:
    a = _minus(_vector(triangle[0]), place)
    b = _minus(_vector(triangle[1]), place)
    c = _minus(_vector(triangle[2]), place)
    u, v = _minus(b, a), _minus(c, a)
    uu, uv, vv, au, av = _dot(u, u), _dot(u, v), _dot(v, v), _dot(a, u), _dot(a, v)
    area, s, t = uu * vv - uv * uv, uv * av - vv * au, uv * au - uu * av
    if area > 1e-12 and s >= 0 and t >= 0 and s + t <= area:
        return _along(_along(a, u, s / area), v, t / area)
    best = a
    for start, end in ((a, b), (b, c), (c, a)):
        edge = _minus(end, start)
        share = -_dot(start, edge) / max(_dot(edge, edge), 1e-12)
        found = _along(start, edge, min(max(share, 0.0), 1.0))
        if _dot(found, found) < _dot(best, best):
            best = found
    return best


@numba.njit(cache=True)
def _vector(row: np.ndarray) -> Vector:
    return np.float64(row[0]), np.float64(row[1]), np.float64(row[2])


@numba.njit(cache=True)
def _along(a: Vector, b: Vector, share: float) -> Vector:
    return a[0] + share * b[0], a[1] + share * b[1], a[2] + share * b[2]


@numba.njit(cache=True)
def _minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@numba.njit(cache=True)
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
