"""What the sensors themselves say about space: their points, their rays and their own positions."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.free_space import FreeSpace
from amodal.geometry.voxel_grid import group_equal
from amodal.result.omitted import sight_box, slack
from amodal.result.record import Record

SURE = 0.95  # that a measured point is real
MOST_VOXELS = 50_000_000


class Measurements:
    """`voxel` is the size of the gaps between rays."""

    def __init__(self, record: Record, voxel: float) -> None:
        scan, omitted = record.scan, record.omitted
        self._tolerance, self._slack = record.run.tolerance, slack(record.run.tolerance)
        standing = np.delete(scan.points, omitted.outvoted, axis=0)
        self.points = np.vstack([standing, omitted.points])  # the obstacles
        self._sensors = np.empty((0, 3))
        self.free_space = FreeSpace(np.zeros((1, 1, 1), bool), np.zeros(3), voxel)
        if scan.sensors is None:
            return
        known = scan.sensors[np.isfinite(scan.sensors[:, 0])]
        self._sensors = known[group_equal(known).firsts]
        sensors = np.full(self.points.shape, np.nan)  # an outlier is avoided, but clears no space
        sensors[: len(standing)] = np.delete(scan.sensors, omitted.outvoted, axis=0)
        box = sight_box(scan)
        voxel = max(voxel, ((box[1] - box[0] + voxel).prod() / MOST_VOXELS) ** (1 / 3))
        self.free_space = FreeSpace.of(self.points, sensors, box, voxel)

    def distance(self, queries: np.ndarray, limit: float = np.inf) -> np.ndarray:
        """To the nearest obstacle, or infinite beyond the limit."""
        return self._tree.query(queries, distance_upper_bound=limit)[0]

    def probability_within(self, queries: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
        """That a real point lies in each ball. It is over a half if one lay there when read."""
        gaps = self.distance(queries, np.max(radii, initial=0) + 2 * self._slack)
        return np.interp((gaps - radii) / self._slack, [0, 1, 1.2], [SURE, 0.55, 0])

    def at_a_sensor(self, queries: np.ndarray) -> np.ndarray:
        """Within the tolerance of where a sensor stood, and no nearer to any obstacle."""
        gaps = self._sensor_tree.query(queries, distance_upper_bound=self._tolerance)[0]
        found = np.isfinite(gaps)
        found[found] = gaps[found] <= self.distance(queries[found]) / 2 + 1e-9
        return found

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, leafsize=32, balanced_tree=False, compact_nodes=False)

    @cached_property
    def _sensor_tree(self) -> KDTree:
        return KDTree(self._sensors)
