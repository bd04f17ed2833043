"""Neighbours within a fixed reach, by spatial hashing (Teschner et al. 2003).

SciPy's k-d tree serves for any other search. At this one it would add a third to a room's run, and
compiled loops cannot call it.
"""

import numba
import numpy as np

from amodal._util.threads import in_parallel

BLOCK = 50_000  # queries that one thread takes
FEWEST_BUCKETS = 1024  # with this many, no two of the 27 cubes about a point share a bucket


class PointGrid:
    """Points hashed by cubes one reach wide."""

    def __init__(self, points: np.ndarray, reach: float) -> None:
        self.reach = reach
        cubes = self._in_cubes(points)
        self._starts, self._order = spatial_hash(cubes)
        self._cubes = cubes.take(self._order, axis=0)

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """The index of the point nearest to each finite query, or -1 where none is in reach."""
        return self._find(queries, near_enough=0.0)

    def reaches(self, queries: np.ndarray) -> np.ndarray:
        """Whether any point is in reach of each finite query, which is quicker to tell."""
        return self._find(queries, near_enough=1.0) >= 0

    def _find(self, queries: np.ndarray, near_enough: float) -> np.ndarray:
        if not len(self._order):
            return np.full(len(queries), -1, np.int32)

        def search(block: np.ndarray) -> np.ndarray:
            cubes = self._in_cubes(block)
            return _search(cubes, self._cubes, self._starts, self._order, near_enough)

        blocks = np.array_split(queries, 1 + len(queries) // BLOCK)
        return np.concatenate(in_parallel(search, blocks))

    def _in_cubes(self, positions: np.ndarray) -> np.ndarray:
        return (positions / self.reach).astype(np.float32, order="C", copy=False)


def spatial_hash(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bucket's start, and the points' rows in order of bucket, for cubes of side one.

    A bucket may also hold points from far away, so memory does not depend on the extent.
    """
    starts, order = _sort(points, max(2 << len(points).bit_length(), FEWEST_BUCKETS))
    # The first two buckets come again after the last, so that no run has to wrap round.
    return np.r_[starts, starts[-1] + starts[1:3]], np.r_[order, order[: starts[2]]]


@numba.njit(cache=True, inline="always")
def bucket_run(
    starts: np.ndarray, i: int, j: int, k: int, cubes: int
) -> tuple[np.uint32, np.uint32]:
    """The start and stop, in a hash's order, of up to three cubes from (i, j, k) upwards."""
    first = _bucket(i, j, k, len(starts) - 3)
    return np.uint32(starts[np.uint32(first)]), np.uint32(starts[np.uint32(first + cubes)])


@numba.njit(cache=True, inline="always")
def _bucket(i: int, j: int, k: int, buckets: int) -> int:
    """The cubes of one vertical column have consecutive buckets."""
    return (i * 73_856_093 + j * 19_349_663 + k) & (buckets - 1)


@numba.njit(cache=True, nogil=True)
def _sort(cubes: np.ndarray, buckets: int) -> tuple[np.ndarray, np.ndarray]:
    homes = np.empty(len(cubes), np.int32)
    starts = np.zeros(buckets + 1, np.int32)
    for point in range(len(cubes)):
        x, y, z = cubes[point, 0], cubes[point, 1], cubes[point, 2]
        homes[point] = _bucket(int(np.floor(x)), int(np.floor(y)), int(np.floor(z)), buckets)
        starts[homes[point]] += 1
    for bucket in range(buckets):
        starts[bucket + 1] += starts[bucket]
    order = np.empty(len(cubes), np.int32)
    for point in range(len(cubes)):
        starts[homes[point]] -= 1
        order[starts[homes[point]]] = point
    return starts, order


@numba.njit(cache=True, inline="always")
def _step(within: float, turn: int) -> tuple[int, float]:
    """Along one axis: the own cube, the nearer neighbour, the farther; with the squared gap."""
    if turn == 0:
        return 0, 0.0
    if (within < 0.5) == (turn == 1):
        return -1, within * within
    return 1, (1 - within) * (1 - within)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _search(
    queries: np.ndarray,
    cubes: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    near_enough: float,
) -> np.ndarray:
    """A query ends at a squared distance under `near_enough`. Lengths are in cubes.

    Each starts from the last one's answer, since a mesh lists neighbours together. Unsigned
    indices spare numba's test for negative ones.
    """
    found, winner = np.empty(len(queries), np.int32), np.uint32(0)
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        i, j, k = int(np.floor(x)), int(np.floor(y)), int(np.floor(z))
        dx, dy, dz = cubes[winner, 0] - x, cubes[winner, 1] - y, cubes[winner, 2] - z
        least = min(dx * dx + dy * dy + dz * dz, np.float32(1))
        for a in range(3):
            di, gap_x = _step(x - i, a)
            if gap_x >= least or least < near_enough:
                break
            for b in range(3):
                dj, gap_y = _step(y - j, b)
                left = least - gap_x - gap_y
                if left <= 0 or least < near_enough:
                    break
                below, above = int((z - k) ** 2 < left), int((k + 1 - z) ** 2 < left)
                first, stop = bucket_run(starts, i + di, j + dj, k - below, below + 1 + above)
                for at in range(first, stop):
                    dx, dy, dz = cubes[at, 0] - x, cubes[at, 1] - y, cubes[at, 2] - z
                    squared = dx * dx + dy * dy + dz * dz
                    winner = np.uint32(at) if squared < least else winner
                    least = min(squared, least)
        found[query] = order[winner] if least < 1 else -1
    return found
