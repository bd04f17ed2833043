"""Free space as constraints on the field."""

import numpy as np
from scipy import ndimage

from amodal.geometry.free_space import FreeSpace
from amodal.geometry.points import bounds_of

MOST_VOXELS = 4_000_000
MARGIN = 0.1  # of the scan's diagonal


def free_space_around(
    sites: np.ndarray, cell: float, points: np.ndarray, sensors: np.ndarray
) -> FreeSpace:
    margin = MARGIN * np.linalg.norm(np.ptp(sites, axis=0)) + cell
    box = bounds_of(sites) + np.array([[-margin], [margin]])
    voxel = float(max(1.5 * cell, ((box[1] - box[0]).prod() / MOST_VOXELS) ** (1 / 3)))
    return FreeSpace.of(points, sensors, box, voxel).eroded()


def free_points(free: FreeSpace, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points in free space, sparser the farther they are from the sites, and their spacings."""
    points, steps = [], []
    near, step = np.zeros_like(free.empty), 1
    near[tuple(((sites - free.corner) / free.voxel).astype(int).T)] = True
    while min(near.shape) > 2:
        inner = ndimage.maximum_filter(near, 3)
        band = ndimage.maximum_filter(near, 7) & ~inner & free.empty[::step, ::step, ::step]
        points.append(free.corner + free.voxel * (step * np.argwhere(band) + 0.5))
        steps.append(np.full(len(points[-1]), step * free.voxel))
        near, step = inner[::2, ::2, ::2], 2 * step
    return np.concatenate(points), np.concatenate(steps)
