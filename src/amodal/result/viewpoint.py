"""Where to look at a levelled scene from, and what to cut away so that a room's inside shows."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

COLUMN = 0.1  # metres: the floor plan's resolution, unless the scene is very wide
MOST_COLUMNS = 400  # along one side
LOWEST_CEILING = 1.9  # metres above the floor
LOWEST_WALL = 1.6
SHORTEST_WALL = 1.2
UNDER_CEILING = 0.3  # lamps and beams go with the ceiling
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


def choose_viewpoint(vertices: np.ndarray, normals: np.ndarray, observed: np.ndarray) -> Viewpoint:
    """A room is seen across a corner, and an object from where both seen and guessed parts show."""
    coordinates = np.ascontiguousarray(vertices.T)
    corner = coordinates.min(axis=1)
    column = max(COLUMN, np.ptp(coordinates, axis=1).max() / MOST_COLUMNS)
    cells = ((coordinates - corner[:, None]) / column).astype(np.intp)
    filled = np.zeros(cells.max(axis=1) + 1, bool)
    filled[tuple(cells)] = True
    flat = np.zeros_like(filled)
    flat[tuple(cells[:, np.abs(normals[:, 2]) > 0.8])] = True

    floor, ceiling = _floor_and_ceiling(flat, column)
    top = filled.shape[2] if ceiling is None else ceiling - int(UNDER_CEILING / column)
    walls = _walls(filled[:, :, floor:top], column)

    heading = normals[:, 0] + 1j * normals[:, 1]
    azimuth = float(np.angle(heading[observed].sum(), deg=True))  # the side that the scan saw
    cut = np.full(walls.shape, np.inf if ceiling is None else corner[2] + top * column)
    if not walls.any():
        return Viewpoint(azimuth + 50, 28, corner[:2], column, cut)
    diagonal = np.angle((heading**4).sum(), deg=True) / 4 + 40
    azimuth = diagonal + 90 * round((azimuth - diagonal) / 90)
    in_the_way = _in_the_way(walls, filled[:, :, :top].any(axis=2), azimuth, column)
    cut[in_the_way] = corner[2] + (floor + 1) * column + STUMP
    return Viewpoint(azimuth, 42, corner[:2], column, cut)


def _floor_and_ceiling(flat: np.ndarray, column: float) -> tuple[int, int | None]:
    """The lowest wide layer of level surface, and the lowest one that is high above it."""
    area = np.convolve(flat.sum(axis=(0, 1)), np.ones(3))[1:-1]  # a layer may straddle cells
    wide = np.flatnonzero(area >= 0.25 * area.max())
    floor = int(wide[0] + area[wide[0] : wide[0] + 3].argmax())
    high = wide[wide >= floor + LOWEST_CEILING / column]
    return floor, int(high[0]) + 1 if len(high) else None


def _walls(filled: np.ndarray, column: float) -> np.ndarray:
    """The columns of the floor plan that belong to something both tall and long."""
    leaning = ndimage.maximum_filter(filled, (3, 3, 1))
    tall = leaning[:, :, int(LOWEST_WALL / column) :].sum(axis=2) * column >= 0.2
    pieces, _ = ndimage.label(tall, np.ones((3, 3)))
    lengths = [np.hypot(*tall[box].shape) * column for box in ndimage.find_objects(pieces)]
    return (np.array([0, *lengths]) >= SHORTEST_WALL + 2 * column)[pieces]


def _in_the_way(walls: np.ndarray, used: np.ndarray, azimuth: float, column: float) -> np.ndarray:
    """The walls that have more of the scene behind them."""
    towards = np.array([np.cos(np.radians(azimuth)), np.sin(np.radians(azimuth))])
    steps = np.linspace(0.5, 1.4, 7) / column
    behind = [ndimage.shift(used & ~walls, step * towards, order=0) for step in steps]
    return ndimage.binary_dilation(
        walls & (np.mean(behind, axis=0) > 0.4), mask=walls, iterations=2
    )
