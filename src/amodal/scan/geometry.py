"""Small operations on points and edges that every layer shares."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def bounds_of(points: np.ndarray) -> np.ndarray:
    """The (2, 3) lowest and highest corner of (..., 3) points."""
    columns = np.ascontiguousarray(points.reshape(-1, 3).T)  # numpy is slow along short rows
    return np.array([columns.min(axis=1), columns.max(axis=1)], float)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row."""
    return np.einsum("ij,ij->i", a, b)


def pieces(starts: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` vertices, the number of its connected piece."""
    links = coo_array((np.ones(len(starts), bool), (starts, ends)), (count, count))
    return connected_components(links, directed=False)[1]
