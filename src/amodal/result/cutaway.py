"""Where to look at a levelled scene from, and what to cut away so that a room's inside shows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from amodal.result.floor_plan import AROUND, LOWEST_CEILING, FloorPlan
from amodal.result.rendering import Camera

SMALLEST_ROOM = 3.0  # square metres; anything smaller is a piece of furniture
ONE_SIDED = 0.3  # a room whose seen normals add up to more than this is shown from their side
THUMBNAIL = 64  # pixels
STUMP = 0.12  # this much of a cut wall stays, to show where it stood


@dataclass(frozen=True)
class Viewpoint:
    """Camera angles in degrees, and the height at which each column of a floor plan is cut."""

    azimuth: float
    elevation: float
    corner: np.ndarray
    column: float
    cut: np.ndarray

    def shows(self, points: np.ndarray) -> np.ndarray:
        """Which points are left after the cut."""
        cells = ((points[:, :2] - self.corner) / self.column).astype(np.intp).T
        return points[:, 2] <= self.cut.take(np.ravel_multi_index(cells, self.cut.shape, "clip"))


def choose_viewpoint(
    vertices: np.ndarray,
    normals: np.ndarray,
    observed: np.ndarray,
    floor: float | None = None,
    azimuth: float | None = None,
) -> Viewpoint:
    """A room is seen across a corner, and an object from where both seen and guessed parts show.

    `floor` is its height, where known. `azimuth` asks for the corner of a room nearest to it.
    """
    heading = normals[:, 0] + 1j * normals[:, 1]
    seen_from = float(np.angle(heading[observed].sum(), deg=True))
    whole = Viewpoint(seen_from + 50, 28, np.zeros(2), 1.0, np.full((1, 1), np.inf))
    if np.ptp(vertices[:, 0]) * np.ptp(vertices[:, 1]) < SMALLEST_ROOM:
        return whole

    floor = float(np.quantile(vertices[:, 2], 0.01)) if floor is None else floor
    plan = FloorPlan.of(vertices, normals, floor)
    if not plan.is_enclosed:
        if not 0 < 2 * plan.walls.sum() < plan.covered.sum():
            return whole
        # A lone wall is seen from its floor's side.
        x, y = np.argwhere(plan.covered).mean(axis=0) - np.argwhere(plan.walls).mean(axis=0)
        return replace(whole, azimuth=np.degrees(np.arctan2(y, x)) + 35)

    # Without its border, so that a wall is never taken to hide the foot of that same wall.
    border = max(round(0.3 / plan.column), 2)
    indoors = ndimage.binary_erosion(plan.covered, AROUND, iterations=border) & ~plan.walls

    def across_corner(first_wall: float) -> Viewpoint:
        sides = [_lies_before(indoors, first_wall + turn, plan.column) for turn in (0, 45, 90)]
        near = ndimage.binary_dilation(np.any(sides, axis=0), AROUND)
        cut = np.select([near & plan.walls, near & plan.lintels], [STUMP, LOWEST_CEILING], np.inf)
        return Viewpoint(
            first_wall + 40, 42, plan.corner, plan.column, floor + cut.clip(max=plan.top)
        )

    square = np.angle((heading**4).sum(), deg=True) / 4  # the walls' heading, up to quarter turns
    if azimuth is not None:
        return across_corner(square + 90 * np.floor((azimuth - square) / 90))
    if abs(heading[observed].sum()) > ONE_SIDED * np.abs(heading[observed]).sum():
        return across_corner(square + 90 * np.floor((seen_from - square) / 90))
    few = slice(None, None, 1 + len(vertices) // 30_000)
    views = (across_corner(square + turn) for turn in (0, 90, 180, 270))
    return max(views, key=lambda view: _guesses_in_sight(view, vertices[few], observed[few]))


def _guesses_in_sight(view: Viewpoint, vertices: np.ndarray, observed: np.ndarray) -> int:
    """How many pixels of a thumbnail show guessed surface."""
    camera = Camera.framing(vertices, view.azimuth, view.elevation, (THUMBNAIL, THUMBNAIL))
    shown = view.shows(vertices)
    across, down, depth = camera.project(vertices[shown]).T
    order = np.argsort(depth)
    pixels = down.astype(int) * THUMBNAIL + across.astype(int)
    front = order[np.unique(pixels[order], return_index=True)[1]]
    return int((~observed[shown][front]).sum())


def _lies_before(indoors: np.ndarray, azimuth: float, column: float) -> np.ndarray:
    """The columns that, seen from this side, have more of the room a step or two behind them."""
    towards = np.array([np.cos(np.radians(azimuth)), np.sin(np.radians(azimuth))])
    steps = np.linspace(0.5, 1.4, 7) / column
    return np.mean([ndimage.shift(indoors, step * towards, order=0) for step in steps], 0) > 0.5
