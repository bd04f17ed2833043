"""Views go in one at a time, and one cloud comes out. Memory follows the scene, not the views."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from amodal.errors import InputError
from amodal.geometry.voxel_keys import HALF
from amodal.scan import limits
from amodal.scan.fusion.cells import COLOR, COLOR_WEIGHT, LAST_VIEW, SENSOR, Cells
from amodal.scan.fusion.keyframes import Keyframes
from amodal.scan.fusion.layers import averaged, fringe
from amodal.scan.fusion.range_image import Keyframe, view_of
from amodal.scan.fusion.ray_votes import count_votes, viewpoints
from amodal.scan.options import in_box
from amodal.scan.scan import GREY, Scan, select

CELLS_A_RANGE = 150  # a cell suits views whose usual range is about this many
LONGEST_RANGE = 200  # scans of unstated units that usually see farther are not in metres
MOST_STEPS = 500  # along a ray
# All in cells.
LEAST_MARGIN = 3  # that a ray must go past a point to vote against it
VIEWPOINT = 10  # the sensors of one scan within a cube of this side make one view
ORIGIN_STEP = 1024  # the grid starts at a multiple of this, so the first view hardly sways it
FRINGE, WIDEST_FRINGE = 3, 0.03  # the latter in metres
REACH = HALF - 2 * ORIGIN_STEP


class Fused(NamedTuple):
    points: np.ndarray
    colors: np.ndarray | None
    sensors: np.ndarray  # (n, 3): for each point, one of the positions that it was seen from
    outvoted: int  # points left out


@dataclass
class Fusion:
    """The cell follows the views' range, within bounds in metres. A full grid goes past them."""

    finest: float = 0.0
    coarsest: float = 0.01
    cell: float = 0.0  # in the scans' units
    metres: float = 1.0  # in a unit
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))
    views: int = 0
    scans: int = 0
    log_range: float = 0.0  # the mean over the scans, of each one's median, or its size if less
    too_far: int = 0  # readings left out
    cells: Cells = field(default_factory=Cells)
    keyframes: Keyframes = field(default_factory=Keyframes)

    def add(self, scan: Scan, region: np.ndarray | None = None) -> None:
        """Every point must have a sensor. Readings beyond a (2, 3) region only vote."""
        assert scan.sensors is not None
        points, colors, sensors = scan.points, scan.colors, scan.sensors
        try:
            self._suit_grid(points, sensors, scan.source.units)
        except InputError as error:
            raise InputError(f"{scan.source.name}: {error}") from None
        if (near := self._within_reach(points)) is not None:
            points, colors = points[near], select(colors, near)
            sensors = sensors if sensors.ndim == 1 else sensors[near]
            self.too_far += len(near) - len(points)
        for rows, view in self._views(points, sensors, scan.source.fused):
            self.views += 1
            pixels = view.pixels if view else np.zeros(len(points[rows]), np.uint32)
            if region is not None:
                inside = in_box(points[rows], region)
                rows, pixels = np.arange(len(points))[rows][inside], pixels[inside]
            self.cells.add(
                points[rows],
                self.origin,
                self.cell,
                sensors[None] if sensors.ndim == 1 else sensors[rows],
                np.empty((0, 3), np.uint8) if colors is None else colors[rows],
                pixels,
                view.normals if view else np.zeros((1, 3), np.float32),
                self.views,
            )
            if view:
                self.keyframes.add(self.views, view.image, self.cell)
            while len(self.cells) > limits.FUSED_CELLS:
                self._double()

    def fused(self, rows: np.ndarray | None = None, in_order: bool = False) -> Fused:
        """Of all cells or some. With `in_order`, only a later view can undo a reading."""
        cells = averaged(self.cells, np.arange(len(self.cells)) if rows is None else rows)
        points = self.origin + self.cell * cells.positions()
        votes = count_votes(points, self.keyframes, LEAST_MARGIN * self.cell)
        lost, doubted = votes.lost, votes.noes > 1
        if in_order:
            answered = votes.last_no > cells.sums[:, LAST_VIEW]
            lost, doubted = lost & answered, doubted & answered
        side = min(FRINGE, WIDEST_FRINGE / (self.cell * self.metres))
        lost |= fringe(cells, ~lost, doubted, side, in_order)
        sums, colors = cells.sums[~lost], None
        if (painted := sums[:, COLOR_WEIGHT] > 0).any():
            colors = np.full((len(sums), 3), GREY)
            means = sums[painted, COLOR : COLOR + 3] / sums[painted, COLOR_WEIGHT, None]
            colors[painted] = means.round().clip(0, 255)
        sensors = self.origin + self.cell * sums[:, SENSOR : SENSOR + 3].astype(float)
        return Fused(points[~lost], colors, sensors, int(lost.sum()))

    def seen_since(self, view: int, spacing: float) -> np.ndarray:
        """Points on the surfaces that later views measured, and along some of their rays."""
        rows = np.flatnonzero(self.cells.sums[:, LAST_VIEW] > view)
        found = [self.origin + self.cell * self.cells.positions(rows)]
        for number, image in self.keyframes:
            if number > view:
                longest = np.linalg.norm(image.probes, axis=1).max()
                shares = np.linspace(0, 1, min(int(longest / spacing) + 2, MOST_STEPS))
                found.append(image.sensor + np.multiply.outer(shares, image.probes).reshape(-1, 3))
        return np.concatenate(found)

    def notes(self, outvoted: int) -> tuple[str, ...]:
        notes = [f"The views were averaged in cells of {self.cell:.3g} units."]
        if outvoted:
            notes.append(f"{outvoted:,} points that other views contradict were removed.")
        if self.too_far:
            notes.append(f"{self.too_far:,} readings far from all the rest were left out.")
        return tuple(notes)

    def _views(
        self, points: np.ndarray, sensors: np.ndarray, is_fused: bool
    ) -> Iterator[tuple[np.ndarray | slice, Keyframe | None]]:
        """A fused scan keeps only some of each view's rays, which would see past the others."""
        if sensors.ndim == 1:
            yield slice(None), view_of(points, sensors)
            return
        left = np.ones(len(points), bool)
        for rows, sensor in () if is_fused else viewpoints(sensors, VIEWPOINT * self.cell):
            left[rows] = False
            yield rows, view_of(points[rows], sensor)
        if left.any():
            yield left, None

    def _suit_grid(self, points: np.ndarray, sensors: np.ndarray, units: float | None) -> None:
        """Lay the grid out, or coarsen it if the views have come to see farther."""
        some = np.arange(0, len(points), len(points) // 499 + 1)
        origins = np.atleast_2d(sensors if sensors.ndim == 1 else sensors[some])
        usual = float(np.median(np.linalg.norm(points[some] - origins, axis=1)))
        if not 1e-12 < usual < 1e12:
            raise InputError(f"its points lie {usual:.3g} units from their sensor")
        middle = np.median(points[some], axis=0)
        if self.scans and np.abs(middle - self.origin).max() > REACH * self.cell:
            raise InputError(
                f"it lies over {REACH * self.cell:,.0f} units from the first scan; "
                "check that they are in one frame"
            )
        self.scans += 1
        size = np.linalg.norm(np.ptp(points[some], axis=0))  # of a small thing, seen from afar
        self.log_range += (np.log(np.clip(size, usual / 16, usual)) - self.log_range) / self.scans
        if self.scans == 1:
            self.metres = units or (1.0 if usual < LONGEST_RANGE else 0.001)
        doublings = round(np.log2(np.exp(self.log_range) * self.metres / CELLS_A_RANGE / 0.01))
        wanted = min(max(0.01 * 2.0**doublings, self.finest), self.coarsest) / self.metres
        if self.scans == 1:
            self.cell = wanted
            self.origin = np.rint(middle / (ORIGIN_STEP * self.cell)) * ORIGIN_STEP * self.cell
        while wanted > 1.5 * self.cell:
            self._double()

    def _within_reach(self, points: np.ndarray) -> np.ndarray | None:
        """Which points the grid's keys can hold, or None if all."""
        reach = REACH * self.cell
        if self.origin.max() - reach < points.min() and points.max() < self.origin.min() + reach:
            return None
        return (np.abs(points - self.origin) < reach).all(axis=1)

    def _double(self) -> None:
        self.cells, self.cell = self.cells.doubled(), 2 * self.cell
