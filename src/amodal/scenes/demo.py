"""What `amodal demo` completes: a living and dining room, and half of a chair."""

import math

import numpy as np

from amodal.geometry.points import bounds_of
from amodal.scenes import furniture
from amodal.scenes.draw import interior_of
from amodal.scenes.library import Asset, generate, stand
from amodal.scenes.motion import motion, transform_points
from amodal.scenes.pieces import exterior, sample_surface, triangles_of
from amodal.scenes.rooms.built_ins import recess
from amodal.scenes.rooms.floor_plans import box_room
from amodal.scenes.rooms.furnishing import clutter, put, seat
from amodal.scenes.rooms.room import Footprint
from amodal.scenes.scanning.scanners import merge_returns, range_find, scatter, sweep_rays
from amodal.scenes.scene import Scene, assemble
from amodal.scenes.space import Space

WEST, NORTH, EAST = math.pi / 2, 0.0, -math.pi / 2  # where a piece's back points
LOUNGE = (
    ("sofa", Footprint(1.75, 3.65, 2.1, 0.9, NORTH, 0.85)),
    ("chair", Footprint(0.6, 2.2, 0.8, 0.8, WEST + 0.3, 0.9)),
    ("table", Footprint(1.85, 2.4, 1.1, 0.6, NORTH, 0.42)),
    ("lamp", Footprint(0.35, 3.85, 0.42, 0.42, NORTH, 1.6)),
    ("storage", Footprint(4.2, 3.98, 1.3, 0.36, NORTH, 1.8)),
    ("storage", Footprint(1.5, 0.27, 1.5, 0.42, math.pi, 0.7)),
)
DINING_TABLE = Footprint(4.2, 1.8, 1.5, 0.85, EAST, 0.76)
CHAIR_SIZE = (0.45, 0.5, 0.9)
_CHAIR_SEED = 0
EYES = ((2.9, 0.8, 1.6), (3.15, 3.1, 1.5))


def demo_scene(seed: int = 0) -> Scene:
    """Generated furniture in a room without a ceiling, swept by a laser from two viewpoints."""
    rng = np.random.default_rng(seed)
    room = box_room(5.4, 4.2, 2.5)
    recess(room, room.walls[1], 1.9, 1.6, (0.95, 2.1), 0.15, closed=True)
    recess(room, room.walls[3], 3.3, 0.9, (0, 2.05), 0.08, closed=True)
    for category, footprint in LOUNGE:
        asset = _of_size(category, (footprint.width, footprint.depth, footprint.top), rng)
        put(room, asset.piece, footprint)
    footprint = DINING_TABLE
    table = _of_size("table", (footprint.width, footprint.depth, footprint.top), rng).piece
    seat(room, table, footprint, _of_size("chair", CHAIR_SIZE, rng), 1, rng)
    put(room, table, footprint)
    clutter(room, footprint, lambda category: generate(category, rng), 2, rng)

    shell = sample_surface(room.shell(), rng)
    triangles = triangles_of(*room.furniture, shell)
    rays = sweep_rays(70_000, (-math.pi / 2, math.pi / 2), None, rng)
    scan = merge_returns([range_find(triangles, np.array(eye), rays, 0.004, rng) for eye in EYES])
    return assemble(
        "sweeps", room.furniture, [shell], scan, Space(interior_of(room, ceiling=False))
    )


def half_a_chair() -> np.ndarray:
    """The points of a generated chair's left half, which leave the rest open to doubt."""
    rng = np.random.default_rng(_CHAIR_SEED)
    points = scatter(_of_size("chair", CHAIR_SIZE, rng).piece, 2000, 0.003, rng).points
    return points[points[:, 0] + 0.4 * points[:, 2] < 0.16]


def _of_size(category: str, size: tuple[float, ...], rng: np.random.Generator) -> Asset:
    """Of several generated pieces, the one that needs the least stretching, stretched."""
    drafts = [furniture.make(category, rng) for _ in range(12)]
    stretches = np.array([size / np.ptp(bounds_of(draft), axis=0) for draft in drafts])
    best = (np.log(stretches) ** 2).sum(axis=1).argmin()
    triangles = transform_points(drafts[best], motion(scale=stretches[best]))
    return stand(exterior(triangles, rng), category, generated=True)
