"""Where furniture stands in a room."""

import math
from collections.abc import Callable

import numpy as np

from amodal.scenes.choices import any_key
from amodal.scenes.library import Asset
from amodal.scenes.motion import motion, transform_points
from amodal.scenes.pieces import Piece
from amodal.scenes.raster import cast
from amodal.scenes.rooms.built_ins import blank_stretch
from amodal.scenes.rooms.room import Footprint, Room

Pick = Callable[[str], Asset]
"""Gives an asset of a category."""

ROOM_SHARES = {"chair": 30, "table": 20, "storage": 20, "sofa": 15, "bed": 5, "lamp": 4, "other": 6}


def any_stretch(rng: np.random.Generator) -> np.ndarray:
    return rng.triangular(0.78, 1, 1.24, 3)


def furnish(room: Room, pick: Pick, count: int, lived_in: bool, rng: np.random.Generator) -> None:
    """Stand up to `count` pieces apart from each other. `lived_in` also arranges and clutters."""
    wishes = [any_key(ROOM_SHARES, rng) for _ in range(2 * count)]
    # Large pieces go first, or they would seldom find room.
    wishes[:count] = sorted(wishes[:count], key=lambda name: name not in ("sofa", "bed"))
    placed = 0
    for category in ["table", *wishes] if lived_in else wishes:
        if placed >= count:
            break
        asset, stretch = pick(category), any_stretch(rng)
        dining = lived_in and asset.category == "table" and 0.62 < asset.size[2] < 1.15
        on_wall = rng.random() < (0.5 if not lived_in else 0.3 if dining else 0.7)
        footprint = _find_place(room, asset.size * stretch, on_wall, lived_in, rng)
        if footprint is None:
            continue
        piece = asset.varied(stretch, rng)
        placed += 1
        if dining and rng.random() < 0.85:
            placed += seat(room, piece, footprint, pick("chair"), rng.uniform(0.5, 1), rng) // 2
        put(room, piece, footprint)
        if lived_in and asset.category in ("table", "storage") and rng.random() < 0.6:
            clutter(room, footprint, pick, int(rng.integers(1, 5)), rng)
    if lived_in and room.walls and rng.random() < 0.35:
        _hang_cabinet(room, pick("storage"), rng)


def put(room: Room, piece: Piece, footprint: Footprint, lift: float = 0.0) -> None:
    room.furniture.append(piece.moved(motion(footprint.heading, (footprint.x, footprint.y, lift))))
    room.taken.append(footprint)


def seat(
    room: Room, table: Piece, place: Footprint, asset: Asset, share: float, rng: np.random.Generator
) -> int:
    """Fill a share of the seats about a table that is yet to be put down. Returns how many."""
    stretch = any_stretch(rng) ** 0.5
    chair = asset.varied(stretch, rng)
    width, depth, height = (asset.size * stretch).tolist()
    chair_points, table_points = (
        p.only(np.arange(0, len(p.faces), 5)).points for p in (chair, table)
    )
    before = len(room.furniture)
    for quarter in range(4):
        side, across = (place.width, place.depth)[:: -1 if quarter % 2 else 1]
        edge = place._replace(heading=place.heading + quarter * math.pi / 2)
        obstacles = transform_points(table_points, motion(-quarter * math.pi / 2))
        seats = min(int(side / (width + 0.08)), 3)
        for index in range(seats):
            if rng.random() > share:
                continue
            right = side * ((index + 0.5) / seats - 0.5) + rng.normal(0, 0.02)
            under = rng.uniform(-0.3, 0.75) * depth
            while under > 0 and _bumps(chair_points, obstacles, right, across / 2 - under, width):
                under -= 0.1
            x, y = edge.at(right, (across + depth) / 2 - under)
            turn = rng.normal(0, 0.3 if under < -0.08 else 0.04)
            footprint = Footprint(x, y, width, depth, edge.heading + turn, height)
            if room.is_free(footprint):
                put(room, chair, footprint)
    return len(room.furniture) - before


def clutter(room: Room, place: Footprint, pick: Pick, count: int, rng: np.random.Generator) -> None:
    """Stand small things on the level top of the piece that was put down last."""
    support = room.furniture[-1]
    for _ in range(count):
        asset = pick("clutter")
        stretch = any_stretch(rng) * min(1, rng.uniform(0.4, 0.7) / asset.size.max())
        width, depth, height = (asset.size * stretch).tolist()
        x, y = place.at(rng.uniform(-0.4, 0.4) * place.width, rng.uniform(-0.3, 0.3) * place.depth)
        heading = place.heading + (rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else 0)
        footprint = Footprint(x, y, width, depth, heading, place.top + height, place.top)
        if footprint.top > room.height or not room.is_free(footprint):
            continue
        feet = footprint.prism(0, 0).corners - (x, y)
        rays = np.column_stack([0.8 * feet, np.full(4, -20)])
        reach, _ = cast(support.triangles, np.array([x, y, place.top + 20]), rays)
        if np.isfinite(reach).all() and 20 * np.ptp(reach) < 0.01:
            lift = place.top + 20 * (1 - float(reach.min()))
            put(room, asset.varied(stretch, rng), footprint, lift)


def _find_place(
    room: Room, size: np.ndarray, on_wall: bool, tidy: bool, rng: np.random.Generator
) -> Footprint | None:
    width, depth, height = size.tolist()
    for _ in range(14 if height < room.height else 0):
        if on_wall and room.walls:
            wall, gap = room.any_wall(rng), rng.uniform(0, 0.12)
            quarter = 0 if tidy and rng.random() < 0.85 else int(rng.integers(4))
            span, reach = (depth, width) if quarter % 2 else (width, depth)
            if (slack := wall.length - span - 2 * gap) < 0:
                continue
            along = min(max(rng.uniform(-0.1, 1.1), 0), 1) * slack  # some end up in corners
            x, y, _, _, heading, *_ = wall.footprint(gap + span / 2 + along, span, reach, gap)
            heading += quarter * math.pi / 2
        else:
            x, y = room.any_spot(rng)
            square = rng.random() < 0.5
            heading = int(rng.integers(4)) * math.pi / 2 if square else rng.uniform(0, 2 * math.pi)
        if room.is_free(footprint := Footprint(x, y, width, depth, heading, height)):
            return footprint
    return None


def _bumps(chair: np.ndarray, table: np.ndarray, right: float, front: float, width: float) -> bool:
    """Whether a chair, its front at y = `front`, would meet the table's points beyond that line."""
    over = table[(np.abs(table[:, 0] - right) < width / 2) & (table[:, 1] > front)]
    if len(over) == 0 or len(chair) == 0:
        return False
    under = chair[:, 1] - chair[:, 1].min() <= over[:, 1].max() - front
    return bool(chair[under, 2].max() > over[:, 2].min())


def _hang_cabinet(room: Room, asset: Asset, rng: np.random.Generator) -> None:
    size = np.minimum(asset.size, [2.0, rng.uniform(0.25, 0.4), rng.uniform(0.5, 0.85)])
    lift = rng.uniform(1.2, 1.45)
    if found := blank_stretch(room, size[0], rng):
        footprint = found[0].footprint(found[1], size[0], size[1], gap=0.005, bottom=lift)
        if room.is_free(footprint):
            put(room, asset.varied(size / np.maximum(asset.size, 1e-6), rng), footprint, lift)
