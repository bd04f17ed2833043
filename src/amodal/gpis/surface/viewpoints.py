"""Guessing where a bare scan was seen from."""

import numpy as np

from amodal.geometry.rays import march, ray_between, voxel_at
from amodal.geometry.vectors import vector
from amodal.gpis.compiling import compiled

CANDIDATES, PROBES, MOST_VIEWS = 400, 600, 6
VOXELS = 128  # across the scan, at most
BACK = 0.25  # the worth of seeing the back of a normal, which may only be facing the wrong way
WORTHWHILE = 0.04  # the share of the scan that another view must add
CLEARANCE, STEP = 3.0, 0.5  # voxels: a ray starts beyond its own surface


def likely_views(points: np.ndarray, normals: np.ndarray, cell: float) -> np.ndarray:
    """From each point, the direction to a viewpoint that sees it, or zero.

    The viewpoints are the few that see most of the scan from the side that most `normals` face.
    """
    low, size = points.min(0), np.ptp(points, axis=0)
    voxel = max(1.5 * cell, size.max() / VOXELS)
    positions = (points - low) / voxel
    filled = np.zeros((size / voxel).astype(int) + 2, bool)
    filled[tuple(positions.astype(int).T)] = True

    rng = np.random.default_rng(0)
    within = rng.random((CANDIDATES // 2, 3)) * filled.shape
    around = rng.normal(size=(CANDIDATES // 2, 3)) * max(filled.shape) + positions.mean(0)
    eyes, probes = np.r_[within, around], rng.permutation(len(points))[:PROBES]
    views = np.stack([_clear_views(filled, positions[probes], eye) for eye in eyes])
    cosines = np.einsum("enk,nk->en", views, normals[probes])
    worth = np.where(cosines > 0, 1, BACK) * np.tanh(4 * np.abs(cosines))
    worth[cosines.sum(1) < 0] = 0  # the eye is inside or behind

    directions = np.zeros_like(points)
    for _ in range(MOST_VIEWS):
        best = worth.mean(1).argmax()
        if worth[best].mean() < WORTHWHILE:
            break
        unseen = ~directions.any(1)
        directions[unseen] = _clear_views(filled, positions[unseen], eyes[best])
        worth[:, worth[best] > 0] = 0
    return directions


@compiled
def _clear_views(filled: np.ndarray, positions: np.ndarray, eye: np.ndarray) -> np.ndarray:
    """Unit vectors from `positions` to `eye`, and zero where a filled voxel is in the way."""
    views = np.zeros_like(positions)
    for row in range(len(positions)):
        ray, length = ray_between(vector(positions, row), (eye[0], eye[1], eye[2]))
        for step in march(filled.shape, ray, CLEARANCE, length, STEP):
            if filled[voxel_at(ray, CLEARANCE + step * STEP)]:
                break
        else:
            views[row, 0], views[row, 1], views[row, 2] = ray[1]
    return views
