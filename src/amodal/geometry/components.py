"""Connected components, by union-find with path halving (Tarjan and van Leeuwen 1984).

It reads faces as they are. SciPy's would first need a sparse matrix of all their edges.
"""

import numba
import numpy as np
from scipy.spatial import KDTree


def connected_components(links: np.ndarray, count: int) -> np.ndarray:
    """A label for each of `count` vertices, numbered in order of first appearance.

    Each row of `links` joins its vertices, so they may be edges, triangles or quads.
    """
    return _labels(np.ascontiguousarray(links, np.int32).view(np.uint32), count)


def clusters(points: np.ndarray, reach: float) -> np.ndarray:
    """Euclidean clustering: the components when points within reach of each other are joined."""
    pairs = KDTree(points).query_pairs(reach, output_type="ndarray")
    return connected_components(pairs, len(points))


@numba.njit(cache=True, nogil=True)
def _labels(links: np.ndarray, count: int) -> np.ndarray:
    parents = np.arange(count, dtype=np.uint32)
    for link in range(len(links)):
        for corner in range(1, links.shape[1]):
            a, b = _root(parents, links[link, 0]), _root(parents, links[link, corner])
            parents[max(a, b)] = min(a, b)
    labels, found = np.empty(count, np.int32), 0
    for vertex in range(count):  # a parent always comes before its child
        is_root = parents[vertex] == vertex
        labels[vertex] = found if is_root else labels[parents[vertex]]
        found += is_root
    return labels


@numba.njit(cache=True, inline="always")
def _root(parents: np.ndarray, vertex: int) -> int:
    while parents[vertex] != vertex:
        parents[vertex] = parents[parents[vertex]]
        vertex = parents[vertex]
    return vertex
