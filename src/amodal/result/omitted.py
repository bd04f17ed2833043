"""How the obstacles that were measured differ from the levelled scan.

A method does better without outliers and with its depths smoothed. A robot must still avoid them.
"""

from dataclasses import dataclass, field

import numpy as np

from amodal.geometry.neighbours import PointGrid
from amodal.geometry.voxel_grid import group_cells
from amodal.scan import Levelled, Scan
from amodal.scan.fusion.ray_votes import outvoted
from amodal.scan.options import in_box

# All in metres.
FARTHEST = 1e6  # from the scan
BORDER = 0.5
VOTING_VOXEL = 0.05


@dataclass(frozen=True)
class Omitted:
    """Without the outvoted points, and with these, the scan is within `slack` of every obstacle."""

    points: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    outvoted: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # the scan's rows

    @classmethod
    def of(cls, read: Scan, used: Levelled, tolerance: float, is_part: bool) -> "Omitted":
        """Beyond a region, only the points among its rays are kept: the rest stays unknown."""
        with np.errstate(over="ignore", invalid="ignore"):
            points = used.frame.to_level(read.points)
        box, reach = sight_box(used), slack(tolerance)
        in_sight = in_box(points, box)
        wanted = in_sight if is_part else in_box(points, FARTHEST * np.array([[-1], [1]]))
        dismissed = np.zeros(len(used.points), bool)
        # The points vote as they were read, since thinning keeps one viewpoint in each cube.
        may_vote = read.faces is None and not read.source.fused
        if may_vote and read.sensors is not None and read.sensors.ndim == 2:
            voxel = min(VOTING_VOXEL, float(np.linalg.norm(used.findings.extent)) / 40)
            voters, sensors = points[in_sight], used.frame.to_level(read.sensors[in_sight])
            if (lost := outvoted(voters, sensors, voxel)).any():
                dismissed = PointGrid(voters[lost], voxel / 4).reaches(used.points)
                wanted[np.flatnonzero(in_sight)[lost]] = False
        points = points[wanted]
        points = points[~PointGrid(used.points[~dismissed], reach).reaches(points)]
        return cls(points[group_cells(points, reach / 3**0.5).firsts], np.flatnonzero(dismissed))


def slack(tolerance: float) -> float:
    """How far a point may be from the one that stands for it."""
    return min(tolerance, 0.05) / 4


def sight_box(scan: Levelled) -> np.ndarray:
    """The corners of the space in which rays are followed: round the scan and its sensors."""
    low, high = scan.points.min(axis=0), scan.points.max(axis=0)
    size, ends = np.linalg.norm(high - low), np.array([low, high])
    if scan.sensors is not None:  # a sensor farther off would only coarsen the grid
        ends = np.vstack([ends, scan.sensors.clip(low - 3 * size, high + 3 * size)])
    border = min(BORDER, size / 8)
    return np.array([np.nanmin(ends, axis=0) - border, np.nanmax(ends, axis=0) + border])
