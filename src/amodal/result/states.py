"""What a volume and the sensors say about places in the levelled frame."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from amodal.result.record import Record
from amodal.scan.free_space import seen_empty
from amodal.scan.options import parse_region, within

LIKELY = 0.5
UNLIKELY = 0.25  # unseen space is free only when surface and solid together are less likely
MOST_VOXELS = 50_000_000
STATES = np.array(["surface", "free", "inside", "free", "unknown"])  # in the order they are tried


class Space:
    """A result's volume and sensors, in the form that queries need.

    `reach` is the size of the gaps between the scan's points, and so between its rays.
    """

    def __init__(self, record: Record, reach: float) -> None:
        self._record, self._reach, self._volume = record, reach, record.estimate.volume
        self.surface = self._volume.surface.astype(np.float32)
        self._inside = self._volume.inside.astype(np.float32)

    def probability(self, points: np.ndarray) -> np.ndarray:
        return self._volume.at(self.surface, points)

    def inside(self, points: np.ndarray) -> np.ndarray:
        return self._volume.at(self._inside, points)

    def state(self, points: np.ndarray) -> np.ndarray:
        surface, inside, known = self.probability(points), self.inside(points), self._known(points)
        verdicts = [
            surface >= LIKELY,
            self._seen_through(points),
            known & (inside >= LIKELY),
            known & (surface + inside < UNLIKELY),
            np.ones(len(points), bool),
        ]
        return STATES[np.argmax(verdicts, axis=0)]

    def unjudged(self, points: np.ndarray) -> np.ndarray:
        """Which places neither the method nor a sensor's ray says anything about."""
        unjudged = ~self._known(points)
        unjudged[unjudged] = ~self._seen_through(points[unjudged])
        return unjudged

    def _known(self, points: np.ndarray) -> np.ndarray:
        known = self._volume.at(self._volume.known, points)
        if (box := parse_region(self._record.run.region)) is not None:
            # The method never saw the points beyond it, and takes that space to be empty.
            known &= within(self._record.scan.frame.to_scan(points), box)
        return known

    def _seen_through(self, points: np.ndarray) -> np.ndarray:
        if self._sight is None:
            return np.zeros(len(points), bool)
        return self._sight.seen_through(points)

    @cached_property
    def _sight(self) -> "Sight | None":
        scan, voxel = self._record.scan, max(self._volume.spacing, self._reach)
        return None if scan.sensors is None else Sight(scan.points, scan.sensors, voxel)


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
