"""Which faces belong to which object: Euclidean clusters over supporting planes (Rusu et al. 2009).

Everything is levelled, and in metres.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.neighbours import PointGrid
from amodal.result.floor_plan import FloorPlan
from amodal.result.objects.facets import Facets
from amodal.result.objects.outline import Outline
from amodal.result.objects.planes import LEVEL, Plane, find_planes
from amodal.result.queries.enclosure import is_room
from amodal.scan import Levelled

FIXED, DROPPED = -1, -2  # the labels of the surroundings, and of shreds around an object
LONGEST, TALLEST = 3.5, 2.3  # anything larger is built in
FEWEST_POINTS = 30  # of the scan, on an object
HOVER = 0.25  # of its height: an underside is seldom seen, so an object may end this far up
# The share of the ring around an object that is plane or wall. A chair's back has half at most.
SURROUNDED_ON_FLOOR, SURROUNDED_ON_TABLE = 0.6, 0.75
RELIEF = 0.1  # what is mostly this near a wall's columns is a skirting, a door frame or the like


@dataclass(frozen=True, eq=False)
class Footing:
    """Where an object stands."""

    plane: Plane
    base: float  # the height of its underside


class Segmentation:
    """The objects are found in the best guess, and then looked up in any other completion."""

    def __init__(self, scan: Levelled, best: Facets) -> None:
        self.best, floor = best, None if scan.findings.open_ground else scan.findings.floor
        self.planes = find_planes(best, floor)
        self.floor = next((plane for plane in self.planes if plane.is_floor), None)
        self._plan = None
        if self.floor is not None and is_room(scan):
            self._plan = FloorPlan.of(best.centres, best.normals, self.floor.height)
        nearest = PointGrid(best.centres, 2 * best.cell).nearest(scan.points)
        self._measured = np.bincount(nearest[nearest >= 0], minlength=len(best.centres))
        self.labels = np.full(len(best.centres), FIXED)
        self.footings: list[Footing] = []

        loose = self._loose(best)
        plan = KDTree(best.centres[loose, :2], balanced_tree=False, compact_nodes=False)
        for plane in self.planes:
            rows = loose
            if not plane.is_floor:
                middle, side = plane.bounds.mean(axis=0), np.ptp(plane.bounds, axis=0).max()
                rows = loose[plan.query_ball_point(middle, side, p=np.inf)]
            self._claim_all_on(plane, rows[self.labels[rows] == FIXED])
        if not self.footings and scan.findings.floor is None:
            self._claim_whole(scan)
        self._drop_stumps(best, self.labels)

    def labels_of(self, other: Facets) -> np.ndarray:
        """Each face takes the label of the best guess's nearest, if it is joined to that object."""
        if other is self.best:
            return self.labels
        labels, own, rows = (
            np.full(len(other.centres), FIXED),
            self._loose(self.best),
            self._loose(other),
        )
        if not self.footings or not len(rows):
            return labels
        # What an object stands on is left out, or it would take the object's lower half.
        for plane in {footing.plane for footing in self.footings} - {self.floor}:
            carried = (self.labels[own] == FIXED) & plane.holds(self.best.centres[own])
            own = own[~carried]
        tree = KDTree(self.best.centres[own], balanced_tree=False, compact_nodes=False)
        gaps, nearest = tree.query(other.centres[rows], distance_upper_bound=20 * other.cell)
        votes = np.append(self.labels[own], FIXED)[nearest]
        close = np.zeros(len(labels), bool)
        close[rows] = gaps < other.cell
        labels[rows[votes != FIXED]] = DROPPED
        for label, footing in enumerate(self.footings):
            mine, plane = rows[votes == label], footing.plane
            above = plane.rise(other.centres[mine]) > plane.margin
            labels[mine[~above]] = FIXED
            for piece in other.pieces(mine[above]):
                if close[piece].any():
                    labels[piece] = label
        self._drop_stumps(other, labels)
        return labels

    def carrier(self, label: int) -> int:
        """The object that this one stands on, or else `FIXED`."""
        plane = self.footings[label].plane
        if plane.is_floor:
            return FIXED
        labels, counts = np.unique(self.labels[plane.holds(self.best.centres)], return_counts=True)
        return max(int(labels[counts.argmax()]), FIXED)

    def _loose(self, facets: Facets) -> np.ndarray:
        """The faces that are neither floor nor wall."""
        loose = ~self._by_a_wall(facets.centres)
        if self.floor is not None:
            loose &= self.floor.rise(facets.centres) > self.floor.margin
        return np.flatnonzero(loose)

    def _by_a_wall(self, points: np.ndarray) -> np.ndarray:
        if self._plan is None:
            return np.zeros(len(points), bool)
        at = ((points[:, :2] - self._plan.corner) / self._plan.column).astype(int)
        return self._plan.walls[tuple(at.clip(0, np.array(self._plan.walls.shape) - 1).T)]

    def _claim_all_on(self, plane: Plane, rows: np.ndarray) -> None:
        rise = plane.rise(self.best.centres[rows])
        # A little more than the tallest, so that what goes on upwards is seen to be too tall.
        for piece in self.best.pieces(rows[(rise > plane.margin) & (rise < 1.1 * TALLEST)]):
            if not self._stands_on(plane, piece):
                continue
            outline = Outline(self.best.centres[piece], self.best.cell)
            webs = outline.webs(self.best.areas[piece], self._measured[piece])
            parts = self.best.pieces(piece[~webs]) if webs.any() else [piece]
            standing = [part for part in parts if self._stands_on(plane, part)]
            self.labels[piece] = DROPPED
            for part in standing or [piece]:
                points = self.best.centres[part]
                under = float(np.median(points[:, 2] - plane.rise(points)))
                self.labels[part] = len(self.footings)
                self.footings.append(Footing(plane, plane.height if under < plane.top else under))

    def _claim_whole(self, scan: Levelled) -> None:
        """A scan of one object, with nothing under it, stands on a floor at its lowest point."""
        points, cell = self.best.centres, self.best.cell
        x, y, z = scan.findings.extent
        if max(x, y, z) < LONGEST and x * y < TALLEST and z > 3 * cell:
            lowest = float(self.best.mesh.vertices[:, 2].min())
            self.floor = Plane.through(
                np.c_[points[:, :2], np.full(len(points), lowest)], cell, True
            )
            self.planes, self.labels[:] = [self.floor], 0
            self.footings.append(Footing(self.floor, lowest))

    def _drop_stumps(self, facets: Facets, labels: np.ndarray) -> None:
        """Objects are cut off a little above a table, which should not keep what is left."""
        for plane in {footing.plane for footing in self.footings} - {self.floor}:
            on_it = np.isin(labels, [n for n, at in enumerate(self.footings) if at.plane is plane])
            rows = np.flatnonzero(plane.holds(facets.centres) & ~on_it)
            rows = rows[(facets.normals[rows, 2] < LEVEL) & (plane.rise(facets.centres[rows]) > 0)]
            near = PointGrid(facets.centres[on_it], plane.margin + facets.cell)
            labels[rows[near.reaches(facets.centres[rows])]] = DROPPED

    def _stands_on(self, plane: Plane, piece: np.ndarray) -> bool:
        if self._measured[piece].sum() < FEWEST_POINTS:
            return False
        points, areas = self.best.centres[piece], self.best.areas[piece]
        rise = plane.rise(points)
        reaches = rise.min() < plane.margin + max(self.best.cell, HOVER * rise.max())
        fits = 2 * plane.margin < rise.max() < TALLEST and np.ptp(points, axis=0).max() < LONGEST
        if not (reaches and fits):
            return False
        shifts = RELIEF * np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
        relief = np.any([self._by_a_wall(points + shift) for shift in shifts], axis=0)
        if areas @ relief > 0.7 * areas.sum():
            return False
        ring = Outline(points, plane.column).ring()
        if plane.is_floor:
            return (plane.covers(ring) | self._by_a_wall(ring)).mean() > SURROUNDED_ON_FLOOR
        return plane.covers(ring).mean() > SURROUNDED_ON_TABLE
