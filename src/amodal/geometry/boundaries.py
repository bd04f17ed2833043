"""A mesh's boundary, and Laplacian smoothing along it or along any other edges."""

import numpy as np

from amodal.geometry.points import edges
from amodal.geometry.voxel_grid import group_means


def boundary_edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges that only one face uses."""
    starts, ends = edges(faces)
    keys = np.minimum(starts, ends).astype(np.int64) << 32 | np.maximum(starts, ends)
    _, first, uses = np.unique(keys, return_index=True, return_counts=True)
    return starts[first[uses == 1]], ends[first[uses == 1]]


def laplacian_smooth(
    vertices: np.ndarray, starts: np.ndarray, ends: np.ndarray, free: np.ndarray, rounds: int
) -> None:
    """Move the free vertices, in place, halfway to their neighbours' mean in each round."""
    starts, ends = np.r_[starts, ends], np.r_[ends, starts]
    neighbours = ends[free[starts]]
    moved, owners = np.unique(starts[free[starts]], return_inverse=True)
    for _ in range(rounds):
        means = group_means(vertices[neighbours], owners, len(moved))
        vertices[moved] = (vertices[moved] + means) / 2
