"""Supporting planes: floors, table tops and shelves, by region growing on level faces."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from amodal.geometry.components import clusters
from amodal.geometry.voxel_grid import group_cells
from amodal.result.objects.facets import Facets, grouped

LEVEL = 0.95  # the least upward part of a level face's normal
ACROSS, STEP = 3.0, 0.4  # cells: how far a region grows at a time, and how far up or down
SMALLEST = 0.06  # m², or else this share of a small scene's surface:
SMALLEST_SHARE = 0.1
LARGE, UNEVEN = 1.0, 0.1  # a region of these m² is floor, if within these metres of it
SAG = 2.5  # margins
COLUMN = 2.0  # cells
SMOOTHING = 7  # columns
AROUND = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class Plane:
    """Real floors sag and scanners drift, so it has a height for each column of its plan."""

    height: float  # the median
    margin: float  # surface this near to it is its own
    is_floor: bool
    corner: np.ndarray
    column: float
    covered: np.ndarray  # (x, y) bool, with the holes filled that things on it leave
    heights: np.ndarray  # (x, y)

    @classmethod
    def through(cls, points: np.ndarray, cell: float, is_floor: bool) -> "Plane":
        column = COLUMN * cell
        corner = points[:, :2].min(axis=0) - 3 * column
        at = ((points[:, :2] - corner) / column).astype(int)
        shape, home = tuple(at.max(axis=0) + 4), tuple(at.T)
        counts, sums = np.zeros((2, *shape))
        np.add.at(counts, home, 1)
        np.add.at(sums, home, points[:, 2])
        nearest = ndimage.distance_transform_edt(counts == 0, None, False, True)
        sums, crowd = (ndimage.uniform_filter(a, SMOOTHING)[tuple(nearest)] for a in (sums, counts))
        heights = sums / crowd
        noise = float(np.quantile(np.abs(points[:, 2] - heights[home]), 0.9))
        covered = ndimage.binary_fill_holes(ndimage.binary_closing(counts > 0, AROUND))
        height = float(np.median(points[:, 2]))
        return cls(height, max(cell, 3 * noise), is_floor, corner, column, covered, heights)

    @property
    def bounds(self) -> np.ndarray:
        """(2, 2): the corners of its plan."""
        return self.corner + self.column * np.array([(0, 0), self.covered.shape])

    @property
    def top(self) -> float:
        """Up to this height, it is taken to be flat."""
        return self.height + SAG * self.margin

    def covers(self, points: np.ndarray) -> np.ndarray:
        return self.covered[self._columns(points)]

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Which points are its own surface."""
        return self.covers(points) & (np.abs(self.rise(points)) <= self.margin)

    def rise(self, points: np.ndarray) -> np.ndarray:
        """How far each point is above it, or above its nearest part."""
        return points[:, 2] - self.heights[self._columns(points)]

    def _columns(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        at = np.floor((points[:, :2] - self.corner) / self.column).astype(int)
        return tuple(at.clip(0, np.array(self.covered.shape) - 1).T)


def find_planes(facets: Facets, floor: float | None) -> list[Plane]:
    """Highest first. The regions at about the height `floor` make one plane, which comes last."""
    cell, level = facets.cell, np.flatnonzero(facets.normals[:, 2] > LEVEL)
    if not len(level):
        return []
    cubes = group_cells(facets.centres[level], cell)
    points, areas = (
        facets.centres[level[cubes.firsts]],
        np.bincount(cubes.labels, facets.areas[level]),
    )
    labels = clusters(points * [1, 1, ACROSS / STEP], ACROSS * cell)
    smallest = min(SMALLEST, SMALLEST_SHARE * facets.areas.sum())
    planes, ground = [], []
    for rows in grouped(np.arange(len(points)), labels):
        area, height = areas[rows].sum(), points[rows, 2].mean()
        if floor is not None and abs(height - floor) < (UNEVEN if area > LARGE else cell):
            ground.append(points[rows])
        elif area >= smallest and (floor is None or height > floor):
            planes.append(Plane.through(points[rows], cell, is_floor=False))
    planes.sort(key=lambda plane: -plane.height)
    return planes + ([Plane.through(np.vstack(ground), cell, is_floor=True)] if ground else [])
