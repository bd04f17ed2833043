"""The points that were read, and that the levelled scan no longer stands for.

A method does better without outliers and with its depths smoothed. A robot must still avoid them.
"""

from dataclasses import dataclass, field

import numpy as np

from amodal.result.nearest import PointGrid
from amodal.scan import Levelled, Scan
from amodal.scan.cells import group_cells
from amodal.scan.options import within

FARTHEST = 1e6  # metres from the scan: no query goes farther
RIM = 0.5  # metres


@dataclass(frozen=True)
class Omitted:
    """Levelled. With the levelled scan's, they leave no point farther than `slack` from one."""

    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    sensors: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # NaN where unknown

    @classmethod
    def of(cls, read: Scan, used: Levelled, tolerance: float, is_part: bool) -> "Omitted":
        """Beyond a region, only the points among its rays are kept: the rest stays unknown."""
        with np.errstate(over="ignore", invalid="ignore"):
            points = used.frame.to_level(read.points)
        box = sight_box(used) if is_part else FARTHEST * np.array([[-1], [1]])
        rows, reach = np.flatnonzero(within(points, box)), slack(tolerance)
        rows = rows[~PointGrid(used.points, reach).reaches(points.take(rows, 0))]
        rows = rows[group_cells(points[rows], reach / 3**0.5).firsts]
        sensors = np.full(3, np.nan) if read.sensors is None else read.sensors
        return cls(points[rows], used.frame.to_level(np.broadcast_to(sensors, points.shape)[rows]))


def slack(tolerance: float) -> float:
    """How far a point may be from the one that stands for it."""
    return min(tolerance, 0.05) / 4


def sight_box(scan: Levelled) -> np.ndarray:
    """The corners of the space in which rays are followed: round the scan and its sensors."""
    low, high = scan.points.min(axis=0), scan.points.max(axis=0)
    size, ends = np.linalg.norm(high - low), np.array([low, high])
    if scan.sensors is not None:  # a sensor farther off would only coarsen the grid
        ends = np.vstack([ends, scan.sensors.clip(low - 3 * size, high + 3 * size)])
    rim = min(RIM, size / 8)
    return np.array([np.nanmin(ends, axis=0) - rim, np.nanmax(ends, axis=0) + rim])
