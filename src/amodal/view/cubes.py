"""Voxels as a mesh, so that they are lit as the surfaces are."""

import itertools

import numpy as np

from amodal.geometry.voxel_grid import group_cells

SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
HALVES = np.array([[0, 1, 2], [0, 2, 3]])


def cubes(centres: np.ndarray, side: float, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices and triangles of the voxels' open sides, and the voxel that each vertex is of.

    Too many voxels are drawn as fewer, larger ones.
    """
    corner = centres.min(axis=0)
    while len(rows := group_cells(centres - corner, side).firsts) > most:
        side *= 1.3
    cells = np.rint((centres[rows] - corner) / side).astype(int) + 1
    filled = np.zeros(cells.max(axis=0) + 2, bool)
    filled[tuple(cells.T)] = True
    squares, owners = [], []
    for axis, sign in itertools.product(range(3), (1, -1)):
        outward, *across = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        bare = ~filled[tuple((cells + sign * outward).T)]
        squares.append(cells[bare, None] + sign * outward / 2 + SQUARE[::sign] @ across)
        owners.append(rows[bare])
    vertices = corner + side * (np.concatenate(squares).reshape(-1, 3) - 1)
    faces = np.arange(0, len(vertices), 4)[:, None, None] + HALVES
    return vertices, faces.reshape(-1, 3), np.concatenate(owners).repeat(4)
