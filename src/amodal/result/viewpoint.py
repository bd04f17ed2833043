"""Where to look at a levelled scene from, and what to cut away so that a room's inside shows."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from amodal.result.rendering import Camera

COLUMN = 0.1  # metres: the floor plan's resolution, unless the scene is very wide
MOST_COLUMNS = 400  # along one side
SMALLEST_ROOM = 3.0  # square metres; anything smaller is a piece of furniture
LOWEST_CEILING = 1.95  # metres above the floor
LOWEST_WALL = 1.5
SHORTEST_WALL = 1.2
UNDER_CEILING = 0.2  # lamps and beams go with the ceiling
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
    coordinates = np.ascontiguousarray(vertices.T)
    corner, extent = coordinates.min(axis=1), np.ptp(coordinates, axis=1)
    column = max(COLUMN, float(extent.max()) / MOST_COLUMNS)
    cells = ((coordinates - corner[:, None]) / column).astype(np.intp)
    filled = np.zeros(cells.max(axis=1) + 1, bool)
    filled[tuple(cells)] = True

    heading = normals[:, 0] + 1j * normals[:, 1]
    seen_from = float(np.angle(heading[observed].sum(), deg=True))
    as_object = Viewpoint(seen_from + 50, 28, corner[:2], column, np.full((1, 1), np.inf))
    if extent[0] * extent[1] < SMALLEST_ROOM:
        return as_object

    floor = float(np.quantile(coordinates[2], 0.01)) if floor is None else floor
    heights = corner[2] + column * np.arange(filled.shape[2]) - floor  # of each layer's underside
    flat = np.zeros_like(filled)
    flat[tuple(cells[:, np.abs(normals[:, 2]) > 0.8])] = True
    top = _ceiling(flat, heights) - UNDER_CEILING
    walls = _walls(filled[:, :, (heights > LOWEST_WALL) & (heights < top)], column)
    if not walls.any() and np.isinf(top):
        return as_object

    # Without its rim, so that a wall is never taken to hide the foot of that same wall.
    plan = ndimage.binary_fill_holes(ndimage.maximum_filter(filled.any(axis=2), 3))
    indoors = ndimage.binary_erosion(plan, np.ones((3, 3)), iterations=3) & ~walls

    def across_corner(first_wall: float) -> Viewpoint:
        near = np.any([_lies_before(indoors, first_wall + a, column) for a in (0, 45, 90)], axis=0)
        near = ndimage.binary_dilation(walls & near, np.ones((3, 3)), mask=walls)
        cut = floor + np.where(near, STUMP, top)
        return Viewpoint(first_wall + 40, 42, corner[:2], column, cut)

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


def _ceiling(flat: np.ndarray, heights: np.ndarray) -> float:
    """The height of the lowest wide layer of level surface that is overhead, or infinity."""
    area = np.convolve(flat.sum(axis=(0, 1)), np.ones(2))[:-1]  # a layer may straddle cells
    return heights[(area > 0.2 * area.max()) & (heights > LOWEST_CEILING)].min(initial=np.inf)


def _walls(overhead: np.ndarray, column: float) -> np.ndarray:
    """The columns of the floor plan that belong to something both tall and long."""
    tall = ndimage.maximum_filter(overhead, (3, 3, 1)).sum(axis=2) >= 2  # walls may lean
    pieces, _ = ndimage.label(tall, np.ones((3, 3)))
    lengths = [np.hypot(*tall[box].shape) * column for box in ndimage.find_objects(pieces)]
    return (np.array([0, *lengths]) >= SHORTEST_WALL + 2 * column)[pieces]


def _lies_before(indoors: np.ndarray, azimuth: float, column: float) -> np.ndarray:
    """The columns that, seen from this side, have more of the room a step or two behind them."""
    towards = np.array([np.cos(np.radians(azimuth)), np.sin(np.radians(azimuth))])
    steps = np.linspace(0.5, 1.4, 7) / column
    return np.mean([ndimage.shift(indoors, step * towards, order=0) for step in steps], 0) > 0.5
