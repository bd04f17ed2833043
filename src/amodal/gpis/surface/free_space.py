"""The space that sensors saw to be empty."""

import numpy as np
from scipy import ndimage

from amodal.geometry.free_space import seen_empty

MOST_VOXELS = 4_000_000
MARGIN = 0.1  # of the scan's diagonal


class Air:
    def __init__(self, points: np.ndarray, sensors: np.ndarray, sites: np.ndarray, cell: float):
        margin = MARGIN * np.linalg.norm(np.ptp(sites, axis=0)) + cell
        self.corner, extent = sites.min(0) - margin, np.ptp(sites, axis=0) + 2 * margin
        self.voxel = float(max(1.5 * cell, (extent.prod() / MOST_VOXELS) ** (1 / 3)))
        shape = tuple((extent / self.voxel).astype(int) + 1)
        crossed = seen_empty(points, sensors, self.corner, shape, self.voxel)
        # Rays that graze a surface cross its voxels, so the edge of their space does not count.
        self.empty = ndimage.binary_erosion(crossed)
        self.core = ndimage.binary_erosion(self.empty)
        self.filled = self._voxels(sites)

    def contains(self, places: np.ndarray) -> np.ndarray:
        """Which places are empty beyond doubt."""
        return self.core[self._voxels(places)]  # erosion has cleared the outermost voxels

    def probes(self) -> tuple[np.ndarray, np.ndarray]:
        """Empty places, sparser the farther they are from the scan, and how far apart they are."""
        places, steps = [], []
        near, step = np.zeros_like(self.empty), 1
        near[self.filled] = True
        while min(near.shape) > 2:
            inner = ndimage.maximum_filter(near, 3)
            band = ndimage.maximum_filter(near, 7) & ~inner & self.empty[::step, ::step, ::step]
            places.append(self.corner + self.voxel * (step * np.argwhere(band) + 0.5))
            steps.append(np.full(len(places[-1]), step * self.voxel))
            near, step = inner[::2, ::2, ::2], 2 * step
        return np.concatenate(places), np.concatenate(steps)

    def _voxels(self, places: np.ndarray) -> tuple[np.ndarray, ...]:
        voxels = ((places - self.corner) / self.voxel).clip(0, np.subtract(self.empty.shape, 1))
        return tuple(voxels.astype(int).T)
