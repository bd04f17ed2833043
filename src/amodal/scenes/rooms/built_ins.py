"""What is built into a room: doors, windows, stairs, shelves, curtains and beams."""

import math
from itertools import pairwise

import numpy as np

from amodal.scenes.choices import weighted
from amodal.scenes.rooms.room import Footprint, Room, Wall, vertical_quad


def add_fixtures(room: Room, rng: np.random.Generator) -> None:
    if rng.random() < 0.2:
        _stairs(room, rng)
    for add, most in ((_door, 2), (_window, 3), (_picture, 2), (_shelves, 1)):
        for _ in range(rng.integers(most + 1)):
            add(room, rng)
    if rng.random() < 0.15:
        _curtain(room, rng)


def overhead(room: Room, rng: np.random.Generator) -> np.ndarray:
    """The triangles of a ceiling's beams, ducts and lights."""
    fixtures = Room(room.height, [], [])
    for _ in range(rng.integers(1, 5)):
        wall, drop = room.any_wall(rng), rng.uniform(0.05, 0.4)
        if rng.random() < 0.4:  # from wall to wall, hard against the ceiling
            gap = rng.uniform(0, 2) if rng.integers(2) else 0
            footprint = wall.footprint(wall.length / 2, wall.length, rng.uniform(0.1, 0.6), gap)
            fixtures.add_box(footprint.prism(room.height - drop, room.height), ("top",))
        else:
            width, depth = rng.uniform([0.15, 0.1], [1.4, 0.6]).tolist()
            footprint = Footprint(*room.any_spot(rng), width, depth, wall.heading)
            bottom = room.height - drop
            fixtures.add_box(footprint.prism(bottom, bottom + drop * rng.uniform(0.2, 1)))
    return fixtures.shell()


def blank_stretch(room: Room, width: float, rng: np.random.Generator) -> tuple[Wall, float] | None:
    """A wall, and the middle of a stretch of it that has no opening."""
    for _ in range(4):
        wall = room.any_wall(rng)
        along = width / 2 + rng.random() * (wall.length - width)
        if wall.is_blank(along, width + 0.1):
            return wall, along
    return None


def add_solid(room: Room, footprint: Footprint, top: float, without: tuple[str, ...]) -> None:
    prism = footprint.prism(0, top, solid=True)
    room.add_box(prism, without)
    room.prisms.append(prism)
    room.taken.append(footprint)


def recess(
    room: Room,
    wall: Wall,
    along: float,
    width: float,
    heights: tuple[float, float],
    depth: float,
    closed: bool,
) -> None:
    """Open a wall and line the opening; `closed` puts a pane or leaf at its far end."""
    wall.openings.append((along - width / 2, along + width / 2, *heights))
    prism = wall.footprint(along, width, depth, gap=-depth).prism(*heights)
    room.add_box(prism, without=("front",) if closed else ("front", "back"))
    room.prisms.append(prism)


def _outer_stretch(room: Room, width: float, rng: np.random.Generator) -> tuple[Wall, float] | None:
    """A blank stretch with nothing built against it and no other wall just behind it."""
    if found := blank_stretch(room, width, rng):
        wall, along = found
        behind = wall.footprint(along, width, 0.35, gap=-0.38)
        if room.is_free(behind) and room.is_free(wall.footprint(along, width, 0.3, gap=0.01)):
            return found
    return None


def _door(room: Room, rng: np.random.Generator) -> None:
    width, top = rng.uniform(0.7, 1.05), rng.uniform(1.95, 2.15)
    if not (found := _outer_stretch(room, width, rng)):
        return
    wall, along = found
    state = ("closed", "open", "ajar")[weighted([4, 3, 3], rng)]
    depth = rng.uniform(0.02, 0.12) if state == "closed" else rng.uniform(0.08, 0.25)
    recess(room, wall, along, width, (0, top), depth, closed=state == "closed")
    if state == "ajar":
        hinge = wall.footprint(along - width / 2, 0, 0, gap=0.03)
        hinge = hinge._replace(heading=wall.heading + rng.uniform(0.25, 1.7))
        leaf = Footprint(*hinge.at(width / 2, 0), width, 0.04, hinge.heading)
        if room.is_free(leaf):
            room.add_box(leaf.prism(0.01, top))
            room.taken.append(leaf)
    room.taken.append(wall.footprint(along, width, 0.6)._replace(top=0.01))


def _window(room: Room, rng: np.random.Generator) -> None:
    width = rng.uniform(0.6, 2.0)
    if found := _outer_stretch(room, width, rng):
        sill = rng.uniform(0.7, 1.1) if rng.random() < 0.85 else rng.uniform(0.05, 0.4)
        heights = sill, rng.uniform(1.8, room.height - 0.1)
        recess(room, *found, width, heights, rng.uniform(0.05, 0.3), closed=rng.random() < 0.5)
        if sill > 0.7 and rng.random() < 0.4:  # a radiator
            footprint = found[0].footprint(found[1], 0.8 * width, rng.uniform(0.06, 0.12), gap=0.04)
            room.add_box(footprint.prism(0.12, sill - 0.1))
            room.taken.append(footprint._replace(top=sill))


def _picture(room: Room, rng: np.random.Generator) -> None:
    width, bottom = rng.uniform(0.3, 1.4), rng.uniform(1.0, 1.5)
    if found := blank_stretch(room, width, rng):
        footprint = found[0].footprint(found[1], width, rng.uniform(0.015, 0.08), bottom=bottom)
        if room.is_free(footprint):
            room.add_box(footprint.prism(bottom, bottom + rng.uniform(0.3, 0.8)), ("back",))
            room.taken.append(footprint)


def _shelves(room: Room, rng: np.random.Generator) -> None:
    width, lowest = rng.uniform(0.5, 1.8), rng.uniform(1.0, 1.5)
    if found := blank_stretch(room, width, rng):
        footprint = found[0].footprint(found[1], width, rng.uniform(0.15, 0.35), bottom=lowest)
        if room.is_free(footprint):
            thickness = rng.uniform(0.018, 0.05)
            for bottom in lowest + rng.uniform(0.25, 0.36) * np.arange(rng.integers(1, 4)):
                room.add_box(footprint.prism(bottom, bottom + thickness), ("back",))
            room.taken.append(footprint)


def _curtain(room: Room, rng: np.random.Generator) -> None:
    wall, width = room.any_wall(rng), rng.uniform(0.4, 1.6)
    footprint = wall.footprint(rng.uniform(0, wall.length), width, 0.14, rng.uniform(0.02, 0.1))
    if room.is_free(footprint):
        along = np.arange(-width / 2, width / 2, 0.03)
        folds = rng.uniform(0.02, 0.07) * np.sin(rng.uniform(0.4, 1.4, len(along)).cumsum())
        hem = np.array([footprint.at(*spot) for spot in zip(along, folds, strict=True)])
        bottom, top = rng.uniform(0.02, 0.8), room.height - rng.uniform(0.05, 0.3)
        room.sheets += [vertical_quad(a, b, bottom, top) for a, b in pairwise(hem)]
        room.taken.append(footprint)


def _stairs(room: Room, rng: np.random.Generator) -> None:
    """A solid flight that climbs along a wall, or straight towards it."""
    wall = room.any_wall(rng)
    rise, going, width = rng.uniform(0.15, 0.2), rng.uniform(0.24, 0.32), rng.uniform(0.8, 1.5)
    steps = min(int(rng.integers(3, 14)), int(room.height / rise), int(wall.length / going) - 2)
    if steps < 2:
        return
    run, alongside = steps * going, steps > 7 or rng.random() < 0.5
    span = (run, width) if alongside else (width, run)
    whole = wall.footprint(span[0] / 2 + rng.random() * (wall.length - span[0]), *span)
    if not room.is_free(whole):
        return
    if alongside:
        whole = Footprint(whole.x, whole.y, width, run, whole.heading + math.pi / 2)
    for step in range(steps):
        tread = Footprint(*whole.at(0, (step + 0.5) * going - run / 2), width, going, whole.heading)
        top = (step + 1) * rise
        hidden = ["bottom", "front", "right"] if alongside else ["bottom", "front"]
        if step < steps - 1 or not alongside:
            hidden.append("back")
        add_solid(room, tread, top, tuple(hidden))
        room.add_box(tread.prism(top - rise, top), ("bottom", "top", "left", "right", "back"))
