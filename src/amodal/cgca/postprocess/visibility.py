"""The sensor's ray that passed through a position, to within millimetres."""

import numpy as np

from amodal.geometry.neighbours import PointGrid
from amodal.geometry.voxel_grid import group_equal

WIDEST = 0.01  # radians between a position and its ray


class RayLookup:
    """Rays are looked up by their direction, on a sphere of its own for each sensor position."""

    def __init__(self, points: np.ndarray, sensors: np.ndarray) -> None:
        # A point with no sensor has a ray of no length, which passes through nothing.
        self._sensors = np.where(np.isnan(sensors), points, sensors)
        stations = group_equal(self._sensors).labels
        self._spheres = 3 * np.transpose(np.unravel_index(stations, (256, 256, 256)))
        self._bearings, self._lengths = self._towards(points, np.arange(len(points)))
        self._grid = PointGrid(self._bearings, WIDEST)

    def past(
        self, queries: np.ndarray, rows: np.ndarray, width: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The point whose ray passes each position, and how far beyond the position it lies.

        Only the sensor of the point in `rows` is asked. Zero where no ray comes within `width`.
        """
        bearings, lengths = self._towards(queries, rows)
        rays = self._grid.nearest(bearings)
        aside = lengths * np.linalg.norm(bearings - self._bearings[rays], axis=1)
        return rays, np.where((rays >= 0) & (aside < width), self._lengths[rays] - lengths, 0)

    def _towards(self, queries: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rays = queries - self._sensors[rows]
        lengths = np.linalg.norm(rays, axis=1)
        return rays / lengths[:, None].clip(1e-9) + self._spheres[rows], lengths
