"""Things other than furniture, in rooms: on floors, shelves, walls and ceilings."""

import numpy as np

from amodal.scenes.choices import any_key
from amodal.scenes.furniture import kit
from amodal.scenes.library import Asset, stand
from amodal.scenes.motion import motion
from amodal.scenes.pieces import Piece, exterior
from amodal.scenes.raster import cast
from amodal.scenes.rooms.built_ins import blank_stretch
from amodal.scenes.rooms.furnishing import Pick, any_stretch, put
from amodal.scenes.rooms.room import Footprint, Room

STANDING_SHARES = {"floor": 5, "plant": 2, "figure": 1, "building": 1, "other": 2}


def fitted(pick: Pick, category: str, longest: float) -> Asset:
    """An asset of its own size, or shrunk to that length."""
    asset = pick(category)
    return asset.scaled(min(1.0, longest / asset.size.max()))


def add_kitchen(room: Room, pick: Pick, rng: np.random.Generator) -> None:
    """A row of cupboards along a wall, under a row of wall cabinets."""
    wall, count = room.any_wall(rng), int(rng.integers(2, 6))
    width, start = rng.uniform(0.5, 0.9), rng.uniform(0, 0.5) * wall.length * rng.integers(2)
    rows = [(0.0, rng.uniform(0.55, 0.65), rng.uniform(0.85, 0.95))]
    if rng.random() < 0.7:
        rows.append((rng.uniform(1.35, 1.5), rng.uniform(0.3, 0.38), rng.uniform(0.55, 0.8)))
    for lift, depth, height in rows:
        asset = pick("storage")
        piece = asset.varied((width, depth, height) / np.maximum(asset.size, 1e-6), rng)
        for along in start + (width + 0.002) * (np.arange(count) + 0.51):
            footprint = wall.footprint(along, width, depth, 0.005, lift)._replace(top=lift + height)
            if wall.is_blank(along, width) and room.is_free(footprint):
                put(room, piece, footprint, lift)


def add_things(room: Room, pick: Pick, rng: np.random.Generator) -> None:
    """Make a furnished room look lived in."""
    for support in list(room.furniture):
        if rng.random() < 0.6:
            _stock(room, support, pick, rng)
    for _ in range(rng.integers(5)):
        category = any_key(STANDING_SHARES, rng)
        asset = pipework(rng) if rng.random() < 0.04 else fitted(pick, category, rng.uniform(1, 2))
        scatter_on_floor(room, asset, rng)
    for _ in range(rng.integers(5)):
        asset = fitted(pick, "wall", 1.5)
        width, depth, height = asset.size.tolist()
        if found := blank_stretch(room, width, rng):
            lift = rng.uniform(0.5, 1) * max(room.height - height - 0.2, 0)
            footprint = found[0].footprint(found[1], width, depth, 0.005, lift)
            if room.is_free(footprint := footprint._replace(top=lift + height)):
                put(room, asset.piece, footprint, lift)
    if rng.random() < 0.3:  # a hanging lamp
        asset = fitted(pick, "wall" if rng.random() < 0.5 else "tabletop", 0.8)
        lift = room.height - asset.size[2]
        footprint = Footprint(*room.any_spot(rng), asset.size[0], asset.size[1], bottom=lift)
        if room.is_free(footprint):
            put(room, asset.piece, footprint, lift)


def scatter_on_floor(room: Room, asset: Asset, rng: np.random.Generator, tries: int = 6) -> None:
    """Stand an asset at any heading, wherever there is space."""
    stretch = any_stretch(rng) ** 0.5
    width, depth, height = (asset.size * stretch).tolist()
    for _ in range(tries):
        footprint = Footprint(*room.any_spot(rng), width, depth, rng.uniform(0, 2 * np.pi), height)
        if room.is_free(footprint):
            put(room, asset.varied(stretch, rng), footprint)
            return


def _stock(room: Room, support: Piece, pick: Pick, rng: np.random.Generator) -> None:
    """Drop small things onto a piece from any height, so that inner shelves get some too."""
    low, high = support.bounds
    for _ in range(rng.integers(1, 6)):
        eye = rng.uniform(0.8 * low + 0.2 * high, 0.2 * low + 0.8 * high)
        eye[2] = rng.uniform(0.3, 1.4) * high[2]
        (down, up), _ = cast(support.triangles, eye, np.array([[1e-3, 0, -1], [1e-3, 0, 1]]))
        if np.isfinite(down) and down + up > 0.15:
            asset = fitted(pick, "tabletop", min(0.9 * float(down + up), 0.55))
            pose = motion(rng.uniform(0, 2 * np.pi), eye - (0, 0, down))
            room.furniture.append(asset.piece.moved(pose))


def pipework(rng: np.random.Generator) -> Asset:
    """Pipes that bend at right angles, with flanges, and now and then a tank."""
    parts, size = [], rng.uniform(0.8, 2.0, 3)
    for _ in range(rng.integers(1, 5)):
        radius, path = rng.uniform(0.04, 0.22), [rng.uniform(0, size) * (1, 1, 0)]
        for axis in (2, *rng.permutation(2), 2)[: rng.integers(2, 5)]:
            path.append(path[-1].copy())
            path[-1][axis] = (path[-1][axis] + rng.uniform(0.35, 0.65) * size[axis]) % size[axis]
            along = (path[-1] - path[-2]) / np.linalg.norm(path[-1] - path[-2])
            if rng.random() < 0.6:
                middle = (path[-1] + path[-2]) / 2
                parts.append(kit.tube([middle, middle + 0.4 * radius * along], 1.6 * radius, 16))
        parts.append(kit.tube(kit.bend(path, 1.5 * radius), radius, 14))
    if rng.random() < 0.5:
        tank = kit.disc(rng.uniform(0.2, 0.5), 0, size[2] * rng.uniform(0.4, 1))
        parts.append(kit.move(tank, *rng.uniform(0, size[:2])))
    return stand(exterior(kit.join(*parts), rng), "other", generated=True)
