"""A room's walls and ceiling, told apart from what stands in it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

COLUMN = 0.05  # metres: the plan's resolution, unless the scene is very wide
MOST_COLUMNS = 400  # along one side
LOWEST_CEILING = 1.95  # metres above the floor
UNDER_CEILING = 0.2  # lamps and beams go with the ceiling
LOWEST_WALL = 1.5
SHORTEST_WALL = 1.5  # longer than a door
NEAR_THE_TOP = 0.15  # a wall comes this close to the cut under the ceiling, or to the others' tops
OUTSIDE = 0.5  # the scene ends within this of an outer wall: floors and recesses run on a little
WAIST = (1.0, 1.3)  # a wall passes through these heights, and a beam or a lintel does not
AROUND = np.ones((3, 3), bool)


@dataclass(frozen=True)
class FloorPlan:
    """Masks of square columns. With no walls and no ceiling, the scene is not a room."""

    corner: np.ndarray
    column: float
    covered: np.ndarray
    walls: np.ndarray
    lintels: np.ndarray  # parts of walls with nothing of theirs beneath
    top: float  # above the floor: just under the ceiling, or infinity

    @staticmethod
    def of(vertices: np.ndarray, normals: np.ndarray, floor: float) -> "FloorPlan":
        coordinates = np.ascontiguousarray(vertices.T)
        corner, extent = coordinates.min(axis=1), np.ptp(coordinates, axis=1)
        column = max(COLUMN, float(extent.max()) / MOST_COLUMNS)
        cells = ((coordinates - corner[:, None]) / column).astype(np.intp)
        shape, heights = tuple(cells.max(axis=1) + 1), coordinates[2] - floor

        def columns_with(chosen: np.ndarray | slice) -> np.ndarray:
            found = np.zeros(shape[:2], bool)
            found[tuple(cells[:2, chosen])] = True
            return ndimage.maximum_filter(found, 3)  # walls lean, and vertices may be far apart

        covered = ndimage.binary_fill_holes(columns_with(slice(None)))
        level = np.zeros(shape, bool)
        level[tuple(cells[:, np.abs(normals[:, 2]) > 0.8])] = True
        ceiling, share = _ceiling(level, corner[2] - floor, column)
        top = ceiling - UNDER_CEILING
        upright = (np.abs(normals[:, 2]) < 0.5) & (heights < top)
        high = upright & (heights > LOWEST_WALL)
        tall, tops, headings = columns_with(high), np.zeros(shape[:2]), np.zeros(shape[:2], complex)
        np.maximum.at(tops, tuple(cells[:2, high]), heights[high])
        # Squared, so that opposite normals agree.
        np.add.at(headings, tuple(cells[:2, high]), (normals[high, :2] @ [1, 1j]) ** 2)
        tops, headings = ndimage.maximum_filter(tops, 3), ndimage.uniform_filter(headings, 5)
        rays = _Rays(tall, np.angle(headings) / 2, covered, column)

        exposed = rays.meeting_nothing(tall)
        standing = columns_with(upright & (heights > WAIST[0]) & (heights < WAIST[1]))
        outermost = _long(exposed & standing, column)
        if not outermost.any() and share < 0.5:  # what is tall, or overhead, has ground all round
            none = np.zeros_like(tall)
            return FloorPlan(corner[:2], column, covered, none, none, np.inf)
        usual = np.median(tops[outermost]) if outermost.any() else top
        found = _long(exposed | (np.abs(tops - usual) < NEAR_THE_TOP), column)
        outer = rays.outwards_from(found)
        walls = outer | (found & standing)
        return FloorPlan(corner[:2], column, covered, walls, found & ~walls, top)

    @property
    def is_enclosed(self) -> bool:
        """Whether it has a ceiling, or more than one wall. A lone wall is a thing to look at."""
        positions = np.argwhere(self.walls) * self.column
        has_corner = len(positions) > 2 and np.linalg.eigvalsh(np.cov(positions.T))[0] > 0.3**2
        return bool(np.isfinite(self.top) or has_corner)


class _Rays:
    """From each tall column, along its normal, to whichever side the scene soon ends on."""

    def __init__(
        self, tall: np.ndarray, angles: np.ndarray, covered: np.ndarray, column: float
    ) -> None:
        self._shape, self._margin = tall.shape, int(OUTSIDE / column) + 4
        starts = np.tile(np.argwhere(tall), (2, 1))
        along = np.column_stack([np.cos(angles[tall]), np.sin(angles[tall])])
        steps = np.arange(self._margin)[:, None, None] * np.concatenate([along, -along])
        cells = np.rint(starts + steps).astype(np.intp) + self._margin
        leaves = ~np.pad(covered, self._margin)[cells[-1, :, 0], cells[-1, :, 1]]
        self._cells = cells[:, leaves, 0], cells[:, leaves, 1]

    def meeting_nothing(self, obstacles: np.ndarray) -> np.ndarray:
        """The columns with no obstacle outside them, past their own thickness."""
        clear = ~self._values(obstacles)[4:].any(axis=0)
        return self._mask(tuple(part[0, clear] for part in self._cells))

    def outwards_from(self, columns: np.ndarray) -> np.ndarray:
        """Those of the columns that have a ray, and all that lies outside them."""
        chosen = self._values(columns)[0]
        return self._mask(tuple(part[:, chosen] for part in self._cells))

    def _values(self, mask: np.ndarray) -> np.ndarray:
        return np.pad(mask, self._margin)[self._cells]

    def _mask(self, cells: tuple[np.ndarray, ...]) -> np.ndarray:
        padded = np.pad(np.zeros(self._shape, bool), self._margin)
        padded[cells] = True
        closed = ndimage.binary_closing(padded, AROUND) | padded  # slanted rays skip cells
        return closed[self._margin : -self._margin, self._margin : -self._margin]


def _ceiling(level: np.ndarray, bottom: float, column: float) -> tuple[float, float]:
    """The height of the lowest wide layer overhead, or infinity; and its share of the floor's area.

    Only surface with room under it counts, so a hillside has no ceiling.
    """
    layers = np.arange(level.shape[2])
    overhead = level & (layers > level.argmax(axis=2)[..., None] + LOWEST_WALL / column)
    span = np.ones(max(round(0.2 / column), 2))  # a layer may sag, or straddle cells
    areas = np.convolve(overhead.sum(axis=(0, 1)), span)[: len(layers)]
    shares, heights = areas / max(level.any(axis=2).sum(), 1), bottom + column * layers
    is_wide = (shares > 0.2) & (heights > LOWEST_CEILING)
    return heights[is_wide].min(initial=np.inf), shares[is_wide].max(initial=0)


def _long(columns: np.ndarray, column: float) -> np.ndarray:
    """The connected pieces that are as long as a wall."""
    components, _ = ndimage.label(columns, AROUND)
    lengths = [(max(columns[box].shape) - 3) * column for box in ndimage.find_objects(components)]
    return (np.array([0, *lengths]) >= SHORTEST_WALL)[components]
