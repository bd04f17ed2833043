"""Generated places and objects of many kinds, in metres with +Z up."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from solids import BOTTOM, TOP, bounds, box, cone, ellipsoid, grid, post, turned

from amodal.scenes import furniture

CATEGORIES = ("chair", "chair", "table", "table", "storage", "sofa", "bed", "other", "lamp")


class Site(NamedTuple):
    triangles: np.ndarray
    viewpoints: np.ndarray  # (k, 3) where a scanner might stand
    has_floor: bool = True
    around: bool = False  # whether the scanner stands outside and aims at it


def log_uniform(low, high, rng):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def table(rng):
    (w, d, h), leg = rng.uniform((0.6, 0.5, 0.68), (2, 1, 0.8)), rng.uniform(0.03, 0.08)
    legs = [box((x, y, 0), (x + leg, y + leg, h)) for x in (0, w - leg) for y in (0, d - leg)]
    return np.concatenate([box((0, 0, h - 0.04), (w, d, h)), *legs])


def piece(rng, plain):
    """Furniture, centred on the origin. Plain pieces are boxes and tables."""
    if not plain:
        shape = furniture.make(rng.choice(CATEGORIES), rng).astype(float)
    elif rng.random() < 0.4:
        shape = table(rng)
    else:
        height = rng.uniform(0.35, 1) if rng.random() < 0.65 else rng.uniform(1.2, 2.1)
        shape = box((0, 0, 0), (rng.uniform(0.4, 2), rng.uniform(0.35, 1), height), [BOTTOM])
    low, high = bounds(shape)
    return shape - (*(low + high)[:2] / 2, low[2])


def scattered(shapes, size, rng, z=0.0):
    """The shapes on a floor from the origin to `size`; some of them against its edges."""
    askew, placed = rng.choice([0, 0, 0.3, 1]), []
    for shape in shapes:
        angle = rng.uniform(0, 7) if rng.random() < askew else np.pi / 2 * rng.integers(4)
        shape = turned(shape, angle)
        low, high = bounds(shape)
        room = np.subtract(size, (high - low)[:2])
        if room.min() > 0:
            placed.append(
                shape + np.append(rng.uniform(-0.15, 1.15, 2).clip(0, 1) * room - low[:2], z)
            )
    return placed


def furnished(size, count, rng, z=0.0):
    plain = rng.random() < 0.6
    return scattered([piece(rng, plain) for _ in range(count)], size, rng, z)


def standing(size, count, rng, z=0.0):
    """Viewpoints at about eye height over the middle of a floor."""
    spots = rng.uniform((0.25, 0.25, 1), (0.75, 0.75, 1.8), (count, 3))
    return spots * (*size, 1) + (0, 0, z)


def circling(triangles, rng):
    low, high = bounds(triangles)
    count = rng.choice([1, 2, 4, 6])
    bearing, rise = rng.uniform(0, 2 * np.pi, count), rng.uniform(0.2, 1.1, count)
    offsets = np.column_stack([np.cos(bearing), np.sin(bearing), rise])
    return (low + high) / 2 + offsets * np.linalg.norm(high - low) * rng.uniform(0.7, 1.3)


def room(rng):
    w, d, h = log_uniform(2.2, 9, rng), log_uniform(2.2, 9, rng), rng.uniform(2.2, 3.4)
    missing = [TOP] * (rng.random() < 0.5)
    if rng.random() < 0.25:  # a corner, or one wall
        sides = [(1, 0, 0), (0, 1, 0), (-1, 0, 0)]
        missing = [TOP, *sides[: rng.integers(1, 4)]]
    bare = bool(missing) and rng.random() < 0.25
    things = [] if bare else furnished((w, d), rng.integers(1, 9), rng)
    shell = box((0, 0, 0), (w, d, h), missing)
    return Site(np.concatenate([shell, *things]), standing((w, d), rng.integers(1, 4), rng))


def roof(w, d, eaves, rng):
    """Pitched or vaulted, with its gables."""
    across = np.linspace(-1, 1, 9)
    rise = 1 - np.abs(across) if rng.random() < 0.7 else np.sqrt(1 - across**2)
    x, z = (across + 1) * w / 2, eaves + rise * w * rng.uniform(0.1, 0.5)
    gables = [grid(x, y, np.array([np.full(9, eaves), z])) for y in (0, d)]
    return [grid(x, np.array([[0], [d]]), z), *gables]


def house(rng):
    """Several storeys from inside, or a building and its ground from outside."""
    (w, d), storey = rng.uniform(4, 13, 2), rng.uniform(2.5, 3.3)
    outside, pitched = rng.random() < 0.3, rng.random() < 0.4
    storeys = rng.integers(1 if outside else 2, 6)
    parts = [box((0, 0, 0), (w, d, storeys * storey), [TOP] * pitched + [BOTTOM] * outside)]
    parts += roof(w, d, storeys * storey, rng) if pitched else []
    if outside:
        margin = rng.uniform(1, 10)
        parts.append(grid([-margin, w + margin], [[-margin], [d + margin]], 0))
        return Site(np.concatenate(parts), circling(parts[0], rng), around=True)
    viewpoints, slab, divided = [], rng.uniform(0.1, 0.3), rng.random() < 0.5
    for z in storey * np.arange(storeys):
        if z:
            parts += [box((0, 1, z - slab), (w, d, z)), box((3.8, 0, z - slab), (w, 1, z))]
            rises = storey * np.arange(15) / 14 + z - storey
            parts += [box((i / 4, 0, rises[i]), (i / 4 + 0.25, 1, rises[i + 1])) for i in range(14)]
        if divided:
            x, y = rng.uniform(0.3, 0.7, 2) * (w, d)
            parts += [box((x, 2, z), (x + 0.1, d, z + storey))]
            parts += [box((1, y, z), (x, y + 0.1, z + storey))]
        parts += furnished((w, d), rng.integers(1, 7), rng, z)
        viewpoints.append(standing((w, d), 2, rng, z))
    return Site(np.concatenate(parts), np.concatenate(viewpoints))


def hall(rng):
    """A tall room: a stairwell, a church, a gym or a warehouse."""
    w, d, h = log_uniform(2.5, 25, rng), log_uniform(4, 40, rng), log_uniform(3.5, 13, rng)
    cover = rng.choice(["flat", "pitched", "unseen"], p=[0.55, 0.25, 0.2])
    parts = [box((0, 0, 0), (w, d, h), [TOP] * (cover != "flat"))]
    parts += roof(w, d, h, rng) if cover == "pitched" else []
    parts += furnished((w, d), rng.integers(2, 5 + w * d // 15), rng)
    if w > 6 and rng.random() < 0.35:
        radius, rows = rng.uniform(0.15, 0.5), np.arange(2, d - 1, rng.uniform(3, 7))
        parts += [post((x, y, 0), radius, h) for x in (w / 4, 3 * w / 4) for y in rows]
    if w > 6 and rng.random() < 0.35:  # racks and crates
        sizes = rng.uniform((0.8, 1, 1), (2, 8, 0.7 * h), (rng.integers(2, 9), 3))
        parts += scattered([box((0, 0, 0), size) for size in sizes], (w, d), rng)
    if h > 5 and rng.random() < 0.15:  # a gallery
        parts.append(box((0, 0, 2.8), (w, d * rng.uniform(0.1, 0.3), 3)))
    if cover == "flat" and rng.random() < 0.25:  # beams
        parts += [box((0, y, h - 0.5), (w, y + 0.3, h)) for y in np.arange(2, d - 1, 4)]
    return Site(np.concatenate(parts), standing((w, d), rng.integers(1, 4), rng))


def shell(rng):
    """An empty box of any proportions. Closed, it shows next to nothing of its up."""
    size = [log_uniform(2, 20, rng), log_uniform(2, 20, rng), log_uniform(2.2, 12, rng)]
    closed = rng.random() < 0.7
    return Site(box((0, 0, 0), size, [TOP] * (not closed)), standing(size[:2], 2, rng))


def front(w, h, rng):
    """A wall along y = 0 that faces -Y, with sills, balconies or recessed windows."""
    bay, storey, wide = rng.uniform(2, 4), rng.uniform(2.7, 3.6), rng.uniform(0.9, 1.6)
    xs, zs = np.arange(0.5, w - wide, bay), np.arange(1, h - 1.6, storey)
    style, depth = rng.choice(["sills", "balconies", "recesses"]), rng.uniform(0.08, 0.3)
    if style == "recesses":
        columns = np.sort([0, w, *xs, *xs + 0.01, *xs + wide - 0.01, *xs + wide])
        rows = np.sort([0, h, *zs, *zs + 0.01, *zs + 1.49, *zs + 1.5])
        inside = [np.arange(len(edges)) % 4 >= 2 for edges in (rows, columns)]
        return [grid(columns, depth * np.outer(*inside), rows[:, None])]
    parts = [grid([0, w], 0, [[0], [h]])]
    for x in xs:
        for z in zs:
            if style == "balconies" and z > 2 and x > w / 2:
                parts.append(box((x, -1, z - 1), (x + wide, 0, z), [TOP]))
            else:
                parts.append(box((x, -depth, z), (x + wide, 0, z + 0.08)))
    return parts


def tree(rng):
    height, radius = rng.uniform(2, 8), rng.uniform(0.8, 2.5)
    crown = ellipsoid((0, 0, height + radius / 2), radius)
    if rng.random() < 0.4:
        crown = cone((0, 0, height / 2), radius, 1.5 * height)
    leaves = crown + rng.normal(0, 0.2, crown.shape)
    return np.concatenate([post((0, 0, -0.5), rng.uniform(0.1, 0.3), height), leaves])


def street_thing(rng):
    match rng.integers(4):
        case 0:
            return tree(rng)
        case 1:
            return post((0, 0, 0), rng.uniform(0.05, 0.15), rng.uniform(1, 7))
        case 2:  # a car
            return np.concatenate(
                [box((0, 0, 0.2), (4.3, 1.8, 0.9)), box((1, 0.1, 0.9), (3.4, 1.7, 1.45))]
            )
    return box((0, 0, 0), rng.uniform(0.5, (5, 2.5, 2.6)), [BOTTOM])


def facade(rng):
    w, h = log_uniform(5, 35, rng), log_uniform(4, 22, rng)
    parts, pavement = front(w, h, rng), log_uniform(1.5, 10, rng) * (rng.random() < 0.85)
    if pavement:
        things = scattered([street_thing(rng) for _ in range(rng.integers(4))], (w, pavement), rng)
        ground = [grid([0, w], [[0], [pavement]], 0), *things * (rng.random() < 0.5)]
        parts += [part - (0, pavement, 0) for part in ground]
    if rng.random() < 0.2:  # round the corner
        parts += [turned(part, np.pi / 2) + np.array([w, 0, 0]) for part in front(8, h, rng)]
    viewpoints = standing((w, 0), rng.integers(1, 4), rng) - (0, rng.uniform(3, 12), 0)
    return Site(np.concatenate(parts), viewpoints, bool(pavement), around=True)


def tunnel(rng):
    """Arched, bored, hewn or a corridor; straight or bent."""
    length, radius = log_uniform(8, 80, rng), log_uniform(1.1, 5, rng)
    style = rng.choice(["arch", "bore", "pipe", "corridor"], p=[0.4, 0.3, 0.1, 0.2])
    if style == "corridor":
        size = (length, rng.uniform(1.2, 4), rng.uniform(2.2, 4))
        parts = [box((0, 0, 0), size, [(1, 0, 0), (-1, 0, 0)])]
        parts += furnished(size[:2], rng.integers(2, 8), rng)
        return Site(np.concatenate(parts), standing(size[:2], 4, rng))
    if style == "arch":
        angles, wall = np.linspace(0, np.pi, 17), rng.uniform(0, 1.2) * radius
        y, z = np.cos(angles) * radius, wall + np.sin(angles) * radius * rng.uniform(0.6, 1.2)
        y, z = np.r_[radius, y, -radius, radius], np.r_[0, z, 0, 0]
    else:
        start = np.pi / 2 if style == "pipe" else rng.uniform(0.3, 1)
        angles = np.r_[np.linspace(-start, np.pi + start, 25), -start]
        y, z = np.cos(angles) * radius, (np.sin(angles) + np.sin(start)) * radius
    x = np.linspace(0, length, 30)[:, None]
    bend = rng.choice([0, 0, rng.uniform(-0.3, 0.3)]) * x**2 / length
    rough = rng.choice([0, 0, 0.05]) * radius * rng.normal(size=(2, 30, len(y))) * (z > 0.01)
    stations = np.column_stack([x, bend, np.full(30, min(1.5, 0.6 * z.max()))])[2::6]
    return Site(grid(x, y + bend + rough[0], z + rough[1]), stations, style != "pipe")


def terrain(rng):
    """Rolling or rocky ground, often on a slope, with boulders or trees."""
    w = log_uniform(3, 200, rng)
    d = w * rng.uniform(0.5, 1)
    waves = rng.normal(size=(8, 2)) * np.geomspace(3, rng.uniform(6, 30), 8)[:, None] / w
    sizes = log_uniform(0.02, 0.3, rng) / np.linalg.norm(waves, axis=1).clip(3 / w)
    phases, slope = rng.uniform(0, 7, 8), rng.normal(size=2) * rng.choice([0, 0.05, 0.2])

    def ground(plan):
        return np.sin(plan @ waves.T + phases) @ sizes + plan @ slope

    x, y = np.meshgrid(np.linspace(0, w, 40), np.linspace(0, d, 40))
    parts = [grid(x, y, ground(np.dstack([x, y])))]
    wooded = w > 15 and rng.random() < 0.6
    for spot in rng.random((rng.choice([0, 0, 4, 20]), 2)) * (w, d):
        thing = tree(rng) if wooded else ellipsoid(0, rng.uniform(0.01, 0.06, 3) * min(w, 25))
        parts.append(thing + np.append(spot, ground(spot)))
    spots = standing((w, d), 4, rng)
    spots[:, 2] += ground(spots[:, :2]) + rng.choice([0.05, 1]) * w
    return Site(np.concatenate(parts), spots, around=True)


def street(rng):
    """A street or a yard of 20 to 300 m, as a SLAM map has it."""
    length = log_uniform(20, 300, rng)
    width = rng.uniform(8, 30) if rng.random() < 0.6 else length * rng.uniform(0.4, 1)
    parts, tallest = [grid([0, length], [[0], [width]], 0)], log_uniform(3, 25, rng)
    for y in (0, width)[: rng.choice([0, 1, 2, 2, 2])]:
        ends = np.sort([0, length, *rng.uniform(0, length, rng.integers(length // 15))])
        for start, end in pairwise(ends):
            parts.append(grid([start, end], y, [[0], [tallest * rng.uniform(0.6, 1)]]))
    things = [street_thing(rng) for _ in range(rng.integers(length // 4))]
    parts += scattered(things, (length, width), rng)
    route = np.linspace((0.1 * length, width / 2, 1.8), (0.9 * length, width / 2, 1.8), 6)
    grade = rng.choice([0, 0, rng.uniform(0, 0.1)])  # walls stay upright on a hill
    shear = np.array([[1, 0, grade], [0, 1, 0], [0, 0, 1]])
    return Site(np.concatenate(parts) @ shear, route @ shear)


def ornament(rng):
    """A box, a bottle, a ball or a figure, about a unit across."""
    w, d, h = rng.uniform((0.3, 0.3, 0.2), (1, 1, 1.8))
    match rng.integers(4):
        case 0:
            return box((-w / 2, -d / 2, 0), (w / 2, d / 2, h), [BOTTOM])
        case 1:
            return np.concatenate([post((0, 0, 0), w / 2, h), post((0, 0, h), w / 6, h * d / 3)])
        case 2:
            return ellipsoid((0, 0, h / 2), (w / 2, d / 2, h / 2))
    centres = rng.normal(0, 0.15, (4, 3)) + np.outer([0.15, 0.4, 0.65, 0.9], (0, 0, h))
    return np.concatenate([ellipsoid(centre, rng.uniform(0.1, 0.4, 3)) for centre in centres])


def tabletop(rng):
    """Things on a table, or one larger thing on a patch of floor."""
    if rng.random() < 0.35:
        thing = piece(rng, rng.random() < 0.4) if rng.random() < 0.6 else ornament(rng)
        reach = np.abs(thing[..., :2]).max() * rng.uniform(1.4, 4, 2)
        parts = [thing, grid([-reach[0], reach[0]], [[-reach[1]], [reach[1]]], 0)]
    else:
        w = log_uniform(0.3, 2, rng)
        d = w * rng.uniform(0.5, 1)
        things = [ornament(rng) * d * rng.uniform(0.1, 0.35) for _ in range(rng.integers(1, 8))]
        parts = [grid([0, w], [[0], [d]], 0), *scattered(things, (w, d), rng)]
        if rng.random() < 0.3:
            parts[0] = box((0, 0, -0.03), (w, d, 0))
        if w > 0.8 and rng.random() < 0.3:
            feet = [(x, y, -0.72) for x in (0.05, w - 0.05) for y in (0.05, d - 0.05)]
            parts += [post(foot, 0.025, 0.7) for foot in feet]
    triangles = np.concatenate(parts)
    return Site(triangles, circling(triangles, rng), around=True)


def lone_object(rng):
    """Furniture, and things of any size whose shape says little of their up."""
    match rng.choice(6, p=[0.3, 0.12, 0.18, 0.22, 0.08, 0.1]):
        case 0 | 1 as plain:
            shape = piece(rng, plain)
        case 2:
            shape = turned(ornament(rng), rng.choice([0, 0, np.pi / 2]), "x")
            shape = shape * log_uniform(0.05, 3, rng)
        case 3:  # a machine
            corners = rng.uniform((-0.5, 0.05), (0.3, 0.8), (rng.integers(1, 7), 3, 2))
            blocks = [box(low, low + size) for low, size in corners.transpose(0, 2, 1)]
            pipes = [turned(post(rng.normal(0, 0.2, 3), 0.1, 1), np.pi / 2, axis) for axis in "xyz"]
            shape = np.concatenate(blocks + pipes[: rng.integers(4)]) * log_uniform(0.05, 3, rng)
            shape *= rng.uniform(0.3, 1.3, 3)
        case 4:
            shape = street_thing(rng) * rng.uniform(0.3, 1.2, 3)
        case _:  # a door, a wardrobe or a piece of wall
            shape = box((0, 0, 0), rng.uniform((0.8, 0.04, 1.8), (5, 0.6, 2.8)))
    return Site(shape, circling(shape, rng), has_floor=False, around=True)


SITES = {
    "rooms": room,
    "houses": house,
    "halls": hall,
    "façades": facade,
    "tunnels": tunnel,
    "terrain": terrain,
    "streets": street,
    "tabletops": tabletop,
    "empty shells": shell,
    "lone objects": lone_object,
}
