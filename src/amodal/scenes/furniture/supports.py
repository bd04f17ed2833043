"""What seats, table tops and cabinets stand on. Each reaches from the floor to height h."""

from math import pi

import numpy as np

from amodal.scenes.choices import Choices

from .kit import (
    Point,
    Soup,
    X,
    Y,
    Z,
    bend,
    box,
    circle,
    corners,
    disc,
    evenly_spaced,
    hoop,
    join,
    lathe,
    loft,
    mirror,
    move,
    radial,
    rails,
    repeat,
    rod,
    slab,
    tube,
    turn,
)


def leg(r: Choices, top: Point, foot: Point, radius: float) -> Soup:
    """One leg, square, round, tapered, turned or curved, cut level at both ends."""
    sides = r.pick(4, 4, 8, 8)
    if radius > 0.018 and r.odds(0.06):  # cabriole: out at the knee, in at the ankle
        profile = np.array([(0.8, 0), (0.5, 0.12), (0.55, 0.3), (0.9, 0.6), (1.25, 0.85), (1, 1)])
        part = loft(circle(8) * radius, profile)
        sway = np.interp(part[..., 2:], profile[:, 1], [0.4, -0.2, -0.3, 0.3, 0.7, 0]) * radius
        part[..., :2] += sway * np.sign(top[:2])
    elif radius > 0.018 and r.odds(0.15):
        heights = [0, 0.06, 0.14, 0.4, 0.62, 0.72, 0.8, 1]
        girths = [0.5, r(0.5, 0.9), 0.55, r(0.7, 1), r(0.9, 1.25), 0.6, 1, 1]
        part = lathe(np.stack([np.multiply(girths, radius), heights], 1), 8)
    else:
        taper = max(1 - r.maybe(0.55, 0.2, 0.55), 0.006 / radius)
        part = loft(circle(sides) * radius, [(taper, 0), (1, 1)])
    return part * (1, 1, 0) + part[..., 2:] * np.subtract(top, foot) + foot


def four_legs(r: Choices, w: float, d: float, h: float, radius: float, braced: float = 0.4) -> Soup:
    """Legs under the corners of a w by d frame, with stretchers at the odds `braced`."""
    x, y = w / 2 - radius, d / 2 - radius
    splay = min(r.maybe(0.45, 0.04, 0.24) * h, 0.6 * min(x, y))
    out_x, out_y = r.pick((splay, splay), (splay, splay), (splay / 4, splay))
    x, y = x - out_x / 2, y - out_y / 2
    legs = corners(leg(r, (x, y, h), (x + out_x, y + out_y, 0), radius))
    if not r.odds(braced):
        return legs
    low = r(0.2, 0.6)
    x, y, z = x + out_x * (1 - low), y + out_y * (1 - low), h * low
    girth, sides = min(radius * r(0.5, 0.8), 0.02), r.pick(4, 6)
    ends = mirror(rod((x, -y, z), (x, y, z), girth, sides))
    rail = rod((-x, 0, z), (x, 0, z), girth, sides)
    style = r.weighted({"H": 3, "box": 3, "ends": 1.5, "back": 1, "cross": 1})
    if style == "cross":
        return join(legs, mirror(rod((-x, -y, z), (x, y, z), girth, sides)))
    offsets: dict[str, list[float]] = {"H": [0], "box": [-y, y], "back": [y], "ends": []}
    return join(legs, ends, repeat(rail, Y, offsets[style]))


def round_legs(r: Choices, reach: float, h: float, radius: float, count: int, top: float) -> Soup:
    """Splayed legs whose feet lie `reach` from the centre, and whose tops lie `top` from it."""
    parts = [leg(r, (top, 0, h), (reach, 0, 0), radius)]
    low = r(0.25, 0.55)
    at = reach + (top - reach) * low
    if r.odds(0.25):
        parts.append(rod((0, 0, low * h), (at, 0, low * h), radius * 0.6, 4))
    legs = radial(join(*parts), count, pi / 4 if count == 4 else pi / 2)
    return join(legs, hoop(at, low * h, 0.009)) if r.odds(0.4 if h > 0.55 else 0.15) else legs


def hairpins(r: Choices, w: float, d: float, h: float) -> Soup:
    x, y, gap = w / 2 - 0.02, d / 2 - 0.02, min(r(0.07, 0.12), d / 3)
    return corners(*(rod(top, (x, y, 0), 0.006, 5) for top in [(x - gap, y, h), (x, y - gap, h)]))


def sled(r: Choices, w: float, d: float, h: float, radius: float) -> Soup:
    """A loop of bar at either end."""
    x, y, top = w / 2 - radius, d / 2 - radius, (d / 2 - radius) * (1 - r.maybe(0.5, 0.1, 0.35))
    out = r.maybe(0.4, 0, 0.1) * h
    path = [(x - out, -top, h), (x, -y, radius), (x, y, radius), (x - out, top, h)]
    loop = tube(bend(path, r(0.02, 0.07)), radius, r.pick(4, 6), 1 + r.maybe(0.25, 0.3, 1.5))
    rail = rod((-x, -y, radius), (x, -y, radius), radius, 6)
    if r.odds(0.4):
        low = r(0.3, 0.6)
        rail = move(rail * (1 - out * low / x, 1, 1), 0, (y - top) * low, h * low)
        return join(mirror(loop), rail)
    return mirror(loop)


def cantilever(r: Choices, w: float, d: float, h: float) -> Soup:
    radius = r(0.009, 0.014)
    x, y, z = w / 2 - radius, d / 2, h - radius / 2
    path = [(x, y, z), (x, -y, z), (x, -y, radius), (x, y + 0.04, radius), (0, y + 0.04, radius)]
    return mirror(tube(bend(path, r(0.04, 0.09)), radius))


def crossed(r: Choices, w: float, d: float, h: float, radius: float) -> Soup:
    """An X at either end."""
    x, y, sides = w / 2 - radius, d / 2 - radius, r.pick(4, 4, 6)
    legs = corners(rod((x, -y, radius / 2), (x, y, h - radius / 2), radius, sides, flat=r(0.6, 1)))
    rail = rod((-x, 0, h / 2), (x, 0, h / 2), radius * 0.7, sides)
    return join(legs, rail) if r.odds(0.65) else legs


def cage(r: Choices, w: float, d: float, h: float) -> Soup:
    """A welded frame of square tube."""
    t = r(0.014, 0.04)
    x, y = (w - t) / 2, (d - t) / 2
    parts = [corners(box(t, t, 0, h, x, y))]
    low = r.maybe(0.4, 0.1, 0.35) * h
    ends, rail = mirror(box(t, d, 0, t, x)), box(w, t, 0, t)
    parts += [repeat(ends, Z, [low, h - t]), move(repeat(rail, Y, [-y, y]), z=h - t)]
    return join(*parts, move(repeat(rail, Y, r.pick([], [0.0], [y], [-y, y])), z=low))


def star(r: Choices, reach: float, h: float, castors: bool) -> Soup:
    """A swivel column on four or five spokes."""
    low = r(0.06, 0.085) if castors else 0.012
    hub, girth = min(low + r(0.01, 0.1), h * 0.7), r(0.014, 0.024)
    spoke = rod((0, 0, hub), (reach, 0, low), girth, r.pick(4, 6), r(0.55, 0.9))
    if castors:
        wheel = turn(disc(low * 0.4, -0.022, 0.022, 8), X, pi / 2)
        spoke = join(spoke, move(turn(wheel, Z, r(0, pi)), reach - 0.01, 0, low * 0.4))
    thick, step = r(0.022, 0.034), (hub + h) / 2
    column = lathe([(thick, hub - 0.03), (thick, step), (0.016, step), (0.016, h)], 8)
    plate = box(r(0.12, 0.22), r(0.15, 0.26), h - r(0.02, 0.06), h)
    return join(radial(spoke, 5 if castors else r.pick(4, 4, 5), r(0, pi)), column, plate)


def pedestal(r: Choices, reach: float, h: float) -> Soup:
    """One column on a disc, a trumpet, a plate, a cross or curved feet."""
    stem = r.skewed(0.018, max(0.03, reach * 0.3))
    style = r.weighted({"disc": 3, "trumpet": 2, "plate": 1, "cross": 2, "feet": 2.5})
    if style == "trumpet":
        flare = [(reach, 0), (reach, 0.01), (reach * 0.55, 0.03), (stem + reach * 0.12, h * 0.18)]
        return lathe([*flare, (stem, h * 0.4), (stem, h * 0.75), (stem * r(1.3, 2.5), h)], 20)
    low, sides = 0.0, r.pick(4, 12, 12)
    if style == "disc":
        foot = lathe([(reach, 0), (reach, r(0.008, 0.025)), (stem, r(0.025, 0.05))], 20)
    elif style == "plate":
        foot = slab(reach * 1.6, reach * 1.6, 0, r(0.01, 0.06), 0)
    elif style == "cross":
        spoke = box(reach * 1.1, r(0.03, 0.08), 0, r(0.02, 0.07), reach * 0.55)
        foot = radial(spoke, 4, r.pick(0, pi / 4))
    else:
        low, girth = h * r(0.15, 0.35), r(0.012, 0.028)
        knee = (0, reach * r(0.4, 0.7), low * r(0.4, 1.2))
        path = bend([(0, 0, low + 0.04), knee, (0, reach * 1.15, girth)], 1)
        foot = radial(tube(path, girth, 4, 0.7), r.pick(3, 4))
    swell = r.maybe(0.4, 0.2, 0.7)
    profile = [(stem * (1 + swell * r(-0.4, 1)), z) for z in np.linspace(low, h, 6)]
    return join(foot, lathe(profile, sides))


def trestle(r: Choices, w: float, d: float, h: float) -> Soup:
    """A post on a foot at either end, as under refectory tables and office desks."""
    t, foot = r(0.03, 0.09), r(0.025, 0.08)
    x, y = (w - t) / 2, r.maybe(0.25, 0.1, 0.3) * d
    post = box(t, r.skewed(0.05, max(0.08, d * 0.45)), 0, h, x, y)
    ends = mirror(post, box(t * 1.2, d, 0, foot, x), box(t, d * 0.9, h - foot, h, x))
    z = h * r.pick(r(0.2, 0.5), 0.85)
    return join(ends, box(w, r(0.025, 0.05), z, z + h * r(0.06, 0.14), 0, y))


def feet(r: Choices, w: float, d: float, h: float) -> Soup:
    """The low support of a sofa, bed or cabinet."""
    style = r.weighted({"legs": 7, "plinth": 2 * (h < 0.11), "frame": 1.5 * (h > 0.1)})
    inset = min(r.skewed(0.01, 0.14), d / 4)
    w, d = w - inset, d - inset
    if style == "plinth":
        return box(w, d, 0, h)
    if style == "frame":
        return cage(r, w, d, h) if r.odds(0.6) else sled(r, w, d, h, r(0.008, 0.015))
    radius = r(0.012, 0.04 if h < 0.12 else 0.028)
    legs = four_legs(r, w, d, h, radius, 0.15 * (h > 0.15))
    if w > 1.5 and r.odds(0.35):
        return join(legs, repeat(disc(radius * 0.8, 0, h, 6), Y, evenly_spaced(d * 1.6, 2)))
    return legs


def bent_legs(r: Choices, w: float, d: float, h: float) -> Soup:
    """Four lengths of tube that run out from under the middle and turn down."""
    radius, out = r(0.008, 0.014), r(0.01, 0.05)
    x, y, z = w / 2, d / 2, h - radius
    start = r.pick((0, 0, z), (0, y - out, z), (x - out, 0, z))
    path = bend([start, (x - out, y - out, z), (x + out / 2, y + out, 0)], r(0.04, 0.1))
    legs = corners(tube(path, radius), rod((0, 0, z), start, radius, 6))
    if h < 0.55:
        return legs
    return join(legs, rails(w, d + out * 0.8, h * 0.35, h * 0.35 + 0.016, 0.016))


def lattice(r: Choices, radius: float, h: float) -> Soup:
    """A round cage of wires between two hoops, upright, twisted or in a zigzag."""
    count, low, wire = r.count(4, 12), radius * r(0.6, 1.05), r(0.004, 0.009)
    twist = r.pick(0, 1, 2) * pi / count
    wires = mirror(rod((0, radius, h), (low * np.sin(twist), low * np.cos(twist), 0), wire, 5))
    return join(radial(wires, count), hoop(low, 0, wire * 1.3), hoop(radius, h, wire * 1.3))
