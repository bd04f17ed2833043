"""A room under construction: its shell, and what takes up its floor."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from amodal.scenes.choices import weighted
from amodal.scenes.pieces import Piece
from amodal.scenes.space import Prism


class Footprint(NamedTuple):
    """A rectangle on the floor, taken up between two heights."""

    x: float
    y: float
    width: float
    depth: float
    heading: float = 0.0
    top: float = math.inf
    bottom: float = 0.0

    def overlaps(self, other: "Footprint") -> bool:
        if self.top <= other.bottom or other.top <= self.bottom:
            return False
        dx, dy = other.x - self.x, other.y - self.y
        turn = other.heading - self.heading
        cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
        for a, b in ((other, self), (self, other)):  # look for a separating side
            c, s = math.cos(a.heading), math.sin(a.heading)
            if 2 * abs(dy * c - dx * s) >= a.depth + b.width * sin + b.depth * cos:
                return False
            if 2 * abs(dx * c + dy * s) >= a.width + b.width * cos + b.depth * sin:
                return False
        return True

    def at(self, right: float, back: float) -> tuple[float, float]:
        """The spot at these offsets from the centre, along the rectangle's own axes."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return self.x + right * cos - back * sin, self.y + right * sin + back * cos

    def prism(self, bottom: float, top: float, solid: bool = False) -> Prism:
        signs = ((-1, -1), (1, -1), (1, 1), (-1, 1))
        corners = [self.at(a * self.width / 2, b * self.depth / 2) for a, b in signs]
        return Prism(np.array(corners), bottom, top, solid)


@dataclass
class Wall:
    """Runs from `start` to `end` with the room on its left."""

    start: tuple[float, float]
    end: tuple[float, float]
    openings: list[tuple[float, float, float, float]] = field(default_factory=list)
    """From and to along the wall, then bottom and top."""

    @property
    def length(self) -> float:
        return math.dist(self.start, self.end)

    @property
    def heading(self) -> float:
        return math.atan2(self.end[1] - self.start[1], self.end[0] - self.start[0])

    def footprint(
        self, along: float, width: float, depth: float, gap: float = 0.0, bottom: float = 0.0
    ) -> Footprint:
        """A rectangle with its back `gap` from the wall, centred `along` it."""
        x, y = Footprint(*self.start, 0, 0, self.heading).at(along, gap + depth / 2)
        return Footprint(x, y, width, depth, self.heading + math.pi, bottom=bottom)

    def is_blank(self, along: float, width: float) -> bool:
        low, high = along - width / 2, along + width / 2
        return (
            low >= 0
            and high <= self.length
            and all(high < start or end < low for start, end, _, _ in self.openings)
        )


@dataclass
class Room:
    height: float
    floors: list[np.ndarray]
    """Convex (4, 2) quadrilaterals that tile the floor."""
    walls: list[Wall]
    taken: list[Footprint] = field(default_factory=list)
    sheets: list[np.ndarray] = field(default_factory=list)
    """(4, 3) quadrilaterals of fixtures."""
    prisms: list[Prism] = field(default_factory=list)
    """Recesses and solid fixtures."""
    furniture: list[Piece] = field(default_factory=list)

    def __post_init__(self) -> None:
        for wall in self.walls:
            self.taken.append(wall.footprint(wall.length / 2, wall.length, 0.02, gap=-0.021))

    def is_free(self, footprint: Footprint) -> bool:
        return not any(map(footprint.overlaps, self.taken))

    def any_wall(self, rng: np.random.Generator) -> Wall:
        return self.walls[weighted([wall.length for wall in self.walls], rng)]

    def any_spot(self, rng: np.random.Generator) -> tuple[float, float]:
        floors = [floor.tolist() for floor in self.floors]
        sizes = [math.dist(a, b) * math.dist(b, c) for a, b, c, _ in floors]
        u, v = rng.random(), rng.random()
        x, y = (
            (a + u * (b - a)) * (1 - v) + (d + u * (c - d)) * v
            for a, b, c, d in zip(*floors[weighted(sizes, rng)], strict=True)
        )
        return x, y

    def add_box(self, prism: Prism, without: tuple[str, ...] = ()) -> None:
        """Add a prism's faces, less those named: front, right, back, left, bottom, top."""
        corners = prism.corners
        faces = {
            "bottom": horizontal_quad(corners, prism.bottom),
            "top": horizontal_quad(corners, prism.top),
        }
        for i, name in enumerate(("front", "right", "back", "left")):
            faces[name] = vertical_quad(corners[i], corners[(i + 1) % 4], prism.bottom, prism.top)
        self.sheets += [sheet for name, sheet in faces.items() if name not in without]

    def shell(self) -> np.ndarray:
        """The triangles of the floor, walls and fixtures."""
        sheets = [horizontal_quad(floor, 0) for floor in self.floors] + self.sheets
        for wall in self.walls:
            start, done = np.array(wall.start), 0.0
            step = (wall.end - start) / wall.length
            panels: list[tuple[float, ...]] = []
            for low, high, bottom, top in sorted(wall.openings):
                panels += [(done, low, 0, self.height), (low, high, 0, bottom)]
                panels += [(low, high, top, self.height)]
                done = high
            for low, high, bottom, top in [*panels, (done, wall.length, 0, self.height)]:
                if top > bottom:
                    sheets.append(
                        vertical_quad(start + low * step, start + high * step, bottom, top)
                    )
        return _triangles(sheets)

    def ceiling(self) -> np.ndarray:
        return _triangles([horizontal_quad(floor, self.height) for floor in self.floors])


def horizontal_quad(corners: np.ndarray, height: float) -> np.ndarray:
    return np.array([(x, y, height) for x, y in corners.tolist()])


def vertical_quad(start: np.ndarray, end: np.ndarray, bottom: float, top: float) -> np.ndarray:
    return np.array([(*start, bottom), (*end, bottom), (*end, top), (*start, top)])


def _triangles(sheets: list[np.ndarray]) -> np.ndarray:
    return np.array(sheets, np.float32)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)
