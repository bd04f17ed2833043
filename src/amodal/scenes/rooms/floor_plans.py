"""Empty rooms: their outlines, pillars and the doorway between two."""

import numpy as np

from amodal.scenes.choices import weighted
from amodal.scenes.rooms.built_ins import add_solid, recess
from amodal.scenes.rooms.room import Footprint, Room, Wall

Outline = list[tuple[float, float]]


def box_room(width: float, depth: float, height: float) -> Room:
    outline = _rectangle(0, 0, width, depth)
    return Room(height, [np.array(outline)], _walls(outline))


def draw_room(box_share: float, rng: np.random.Generator) -> Room:
    """An empty room: a box, or else an L, a cut corner, slanted walls, pillars or two rooms."""
    width, depth = rng.triangular(2.5, 4.2, 6.5), rng.triangular(2.5, 3.8, 6.0)
    if rng.random() < 0.04:
        width *= 1.4
    height = rng.triangular(2.3, 2.5, 3.2)
    if rng.random() < box_share:
        return box_room(width, depth, height)
    plans = (_ell, _cut_corner, _slanted, _pillared, _two_rooms)
    return plans[weighted([3, 1, 1.5, 2, 2.5], rng)](width, depth, height, rng)


def _rectangle(x0: float, y0: float, x1: float, y1: float) -> Outline:
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def _walls(outline: Outline) -> list[Wall]:
    return [Wall(a, b) for a, b in zip(outline, outline[1:] + outline[:1], strict=True)]


def _ell(width: float, depth: float, height: float, rng: np.random.Generator) -> Room:
    width, depth = width + 0.5, depth + 0.5
    x, y = width * rng.uniform(0.45, 0.9), depth * rng.uniform(0.45, 0.9)
    outline = [(0.0, 0.0), (width, 0), (width, y), (x, y), (x, depth), (0, depth)]
    floors = np.array([_rectangle(0, 0, width, y), _rectangle(0, y, x, depth)])
    return Room(height, list(floors), _walls(outline))


def _cut_corner(width: float, depth: float, height: float, rng: np.random.Generator) -> Room:
    x, y = width * rng.uniform(0.5, 0.85), depth * rng.uniform(0.5, 0.85)
    outline = [(0.0, 0.0), (width, 0), (width, y), (x, depth), (0, depth)]
    floors = np.array([_rectangle(0, 0, width, y), [(0, y), *outline[2:]]])
    return Room(height, list(floors), _walls(outline))


def _slanted(width: float, depth: float, height: float, rng: np.random.Generator) -> Room:
    x, y = width * rng.uniform(0.7, 1.3), depth * (rng.uniform(0.8, 1.2) if rng.integers(2) else 1)
    outline = [(0.0, 0.0), (width, 0), (x, y), (0, depth)]
    return Room(height, [np.array(outline)], _walls(outline))


def _pillared(width: float, depth: float, height: float, rng: np.random.Generator) -> Room:
    room = box_room(width, depth, height)
    for _ in range(rng.integers(1, 4)):
        side, hidden = rng.uniform(0.2, 0.5), ["top", "bottom"]
        footprint = Footprint(*room.any_spot(rng), side, side)
        if rng.random() < 0.5:
            wall = room.any_wall(rng)
            footprint = wall.footprint(rng.uniform(0, wall.length), rng.uniform(0.25, 1.2), side)
            hidden.append("back")
        if room.is_free(footprint):
            add_solid(room, footprint, height, tuple(hidden))
    return room


def _two_rooms(width: float, depth: float, height: float, rng: np.random.Generator) -> Room:
    width, thickness = min(width, 4.5), rng.uniform(0.08, 0.3)
    other_depth = depth if rng.random() < 0.6 else rng.uniform(2.2, 5)
    first = _rectangle(0, 0, width, depth)
    second = _rectangle(width + thickness, 0, width + rng.uniform(1.4, 3.5), other_depth)
    room = Room(height, [np.array(first), np.array(second)], _walls(first) + _walls(second))
    span, top = rng.uniform(0.75, 1.0 if rng.random() < 0.7 else 1.8), rng.uniform(1.95, 2.2)
    along = rng.uniform(0.1 + span / 2, min(depth, other_depth) - 0.1 - span / 2)
    recess(room, room.walls[1], along, span, (0, top), thickness, closed=False)
    middle = other_depth - along
    room.walls[7].openings.append((middle - span / 2, middle + span / 2, 0, top))
    room.taken.append(Footprint(width, along, 1.2, span, top=0.01))
    return room
