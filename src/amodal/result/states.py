"""What a volume and the sensors say about places in the levelled frame."""

import numpy as np
from scipy import ndimage

from amodal.result.estimate import Volume
from amodal.scan.free_space import seen_empty

LIKELY = 0.5
UNLIKELY = 0.25  # unseen space is free only when surface and solid together are less likely
MOST_VOXELS = 50_000_000
STATES = np.array(["surface", "free", "inside", "free", "unknown"])  # in the order they are tried


class Space:
    """A volume in the form that queries need."""

    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        self._surface = volume.surface.astype(np.float32)
        self._inside = volume.inside.astype(np.float32)

    def probability(self, points: np.ndarray) -> np.ndarray:
        return self._at(self._surface, points, order=1)

    def state(self, points: np.ndarray, seen_through: np.ndarray) -> np.ndarray:
        surface, inside = self.probability(points), self._at(self._inside, points, order=1)
        known = self._at(self._volume.known, points, order=0)
        verdicts = [
            surface >= LIKELY,
            seen_through,
            known & (inside >= LIKELY),
            known & (surface + inside < UNLIKELY),
            np.ones(len(points), bool),
        ]
        return STATES[np.argmax(verdicts, axis=0)]

    def _at(self, field: np.ndarray, points: np.ndarray, order: int) -> np.ndarray:
        nodes = (points - self._volume.origin) / self._volume.spacing
        return ndimage.map_coordinates(field, nodes.T, order=order)


class Sight:
    """The voxels that rays crossed, on a grid that holds the scan and its sensors."""

    def __init__(self, points: np.ndarray, sensors: np.ndarray, voxel: float) -> None:
        low, high = points.min(axis=0), points.max(axis=0)
        far = 3 * np.linalg.norm(high - low)  # a sensor farther off would only coarsen the grid
        ends = np.vstack([low, high, np.clip(sensors, low - far, high + far)])
        extent = np.nanmax(ends, axis=0) - np.nanmin(ends, axis=0) + 2 * voxel
        self._voxel = max(voxel, (extent.prod() / MOST_VOXELS) ** (1 / 3))
        self._corner = np.nanmin(ends, axis=0) - self._voxel
        shape = tuple((extent / self._voxel).astype(int) + 2)
        self._empty = seen_empty(points, sensors, self._corner, shape, self._voxel)

    def seen_through(self, points: np.ndarray) -> np.ndarray:
        centres = (points - self._corner) / self._voxel - 0.5
        return ndimage.map_coordinates(self._empty, centres.T, order=0, mode="grid-constant")
