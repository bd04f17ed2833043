"""The sizes, backs, seats, arms and bases that chairs share."""

from math import pi

import numpy as np

from amodal.scenes.choices import Choices

from . import supports
from .kit import (
    Soup,
    X,
    Y,
    Z,
    bend,
    box,
    circle,
    cushion,
    evenly_spaced,
    hoop,
    join,
    loft,
    mirror,
    move,
    pad,
    rails,
    repeat,
    rod,
    shell,
    slab,
    tube,
    upright,
)


def size(r: Choices) -> tuple[float, float, float, float]:
    """Width, depth, seat height and back height, for dining, for a bar or for lounging."""
    use = r.weighted({"dining": 6.5, "bar": 1.5, "lounge": 2})
    if use == "bar":
        return r(0.36, 0.48), r(0.35, 0.44), r(0.6, 0.8), r(0.15, 0.42)
    if use == "lounge":
        return r(0.52, 0.7), r(0.5, 0.62), r(0.32, 0.42), r(0.36, 0.68)
    return r(0.37, 0.52), r(0.37, 0.48), r(0.42, 0.48), r.skewed(0.3, 0.62)


def panel(r: Choices, w: float, z0: float, z1: float, thickness: float, bow: float) -> Soup:
    """A back rest that bows backwards between its sides, which stay at y = 0."""
    u, v = np.linspace(-1, 1, 7), np.array([0, 0.12, 0.5, 0.88, 1])[:, None]
    tall = z1 - z0 > 0.22
    crown, ease = r.maybe(0.5, 0.01, 0.07 if tall else 0.03), r.maybe(0.5, 0.03, 0.2) * tall
    x = u * (1 - ease * (2 * v - 1) ** 4) * (1 + r.maybe(0.4, -0.25, 0.12) * v * tall)
    lumbar = r.maybe(0.4, 0.005, 0.025) * np.sin(pi * v) * tall
    z = z0 + (z1 - z0) * v + crown * v * (1 - u**2)
    return shell(x * w / 2, bow * (1 - x**2) - lumbar * (1 - u**2), z, thickness)


def framed_back(r: Choices, w: float, h: float, post: float) -> Soup:
    """Two posts and whatever fills the gap, upright on the origin."""
    x, bow, t = w / 2 - post, r.maybe(0.75, 0.015, 0.06), r(0.012, 0.025)
    style = r.weighted(
        {
            "rail": 4,
            "ladder": 2.5,
            "slats": 4,
            "solid": 2,
            "padded": 3,
            "cross": 1,
            "hoop": 1.5,
            "oval": 0.6,
        }
    )
    if style == "hoop":
        arch = bend([(-x * 0.85, 0, 0), (-x, 0, h), (x, 0, h), (x * 0.85, 0, 0)], r(0.06, 0.25))
        if r.odds(0.4):
            return join(tube(arch, post), panel(r, 2 * x, h * r(0.3, 0.6), h - 0.05, t, bow / 2))
        across = evenly_spaced(1.6 * x, r.count(2, 7))
        tops = np.interp(across, arch[3:-3, X], arch[3:-3, Z])
        spindles = (
            rod((a * 0.8, 0, 0), (a, 0, z), 0.007, 5) for a, z in zip(across, tops, strict=True)
        )
        return join(tube(arch, min(post, 0.014)), *spindles)
    if style == "oval":
        oval = upright(loft(circle(16) * (x, h * 0.42), [(0.9, -0.025), (1, 0), (0.9, 0.02)]))
        stem = rod((x * 0.75, 0, -0.02), (x * 0.6, 0, h * 0.35), post, 4)
        return join(move(oval, z=h * 0.58), mirror(stem))
    stiles = mirror(rod((x, 0, -0.02), (x, 0, h + r(-0.03, 0.02)), post, r.pick(4, 8), r(0.7, 1)))
    if style == "padded":
        low, thick = r.maybe(0.6, 0.05, 0.45) * h, r(0.035, 0.08)
        return join(
            stiles, move(pad(w + 0.01, thick, h - low + 0.02, r(0.01, 0.04), r(0, 0.01)), z=low)
        )
    if style == "solid":
        return join(stiles, panel(r, w, h * r(0, 0.4), h, t, bow))
    depth = min(r(0.08, 0.21) if style == "rail" else r(0.035, 0.1), h * 0.7)
    rail = panel(r, w + r.maybe(0.35, 0, 0.07), h - depth, h, t, bow)
    if style == "rail":
        return join(stiles, rail)
    if style == "ladder":
        count = max(2, min(r.count(2, 5), int(h / (depth + 0.025))))
        return join(stiles, repeat(rail, Z, -np.arange(count) * h / (count + r(0, 0.8))))
    low, top = r.maybe(0.6, 0.04, 0.25 * h), h - depth / 2
    parts = [stiles, rail, panel(r, 2 * x, low - 0.02, low + 0.02, t, bow * (low > 0))]
    if style == "cross":
        return join(*parts, mirror(rod((-x, 0, low), (x, 0, top), r(0.008, 0.014), 4)))
    count = r.pick(1, 2, 3, 3, 4, 5, 5, 6, 7)
    flat, sides = (x / count * r(0.3, 0.6) / 0.007, 4) if count < 4 or r.odds(0.4) else (1, 5)
    for a in evenly_spaced(2 * x * r(0.75, 0.95), count):
        y = bow * (1 - (a / x) ** 2)
        parts.append(rod((a, y * (low > 0), low), (a, y, top), 0.007, sides, flat=flat))
    return join(*parts)


def seat(r: Choices, w: float, d: float, h: float, apron: bool) -> Soup:
    """A board or a cushion with its top at h; it reaches at least 3 cm down."""
    corner = r.weighted({0.0: 2, r(0.02, 0.07): 3, r(0.08, 0.14): 1})
    if r.odds(0.1):
        count = r.count(4, 8)
        slats = repeat(box(w, d / count * 0.8, h - 0.015, h), Y, evenly_spaced(d, count))
        return join(slats, mirror(box(0.03, d, h - 0.05, h - 0.014, w / 2 - 0.02)))
    low = h - r(0.05, 0.09) if apron else h - 0.035
    t = r(0.014, 0.035)
    parts = [
        slab(w, d, h - t, h, corner),
        rails(w - 0.03 - corner / 3, d - 0.03 - corner / 3, low, h - t),
    ]
    if r.odds(0.5):
        inset = r(-0.01, 0.04)
        top = h + r(0.015, 0.06)
        parts.append(cushion(w - inset, d - inset, h - t, top, r(0.012, 0.04), r(0, 0.012)))
    return join(*parts)


def arms(r: Choices, x: float, d: float, h: float, back: float, radius: float) -> Soup:
    """Arms that rise from a seat at height h and meet the back at y = back."""
    z, front, out = h + r(0.17, 0.25), -d / 2 + r(0.02, 0.14), x + r(0, 0.03)
    sides, rest = r.pick(4, 6), r(0.035, 0.07)
    if r.odds(0.45):
        path = [(x, -d / 2 + 0.03, h - 0.03), (out, front, z - r(0, 0.03)), (x, back, z)]
        return mirror(tube(bend(path, r(0.02, 0.12)), radius * 0.85, sides, r(1, 1.6)))
    count = r.weighted({1: 5, 3: 1, 4: 1})
    post = rod((x, front, h - 0.03), (x, front, z), radius * (1 if count == 1 else 0.6), sides)
    top = rod((x, front - r(0.01, 0.05), z), (x, back, z - r(0, 0.03)), 0.012, 4, flat=rest / 0.024)
    return mirror(repeat(post, Y, np.arange(count) * (d / 2 - front) / count), top)


def joined_legs(
    r: Choices, x: float, y: float, h: float, radius: float, rake: float, out: float
) -> Soup:
    """Legs at the very corners, the back pair raked, as a joiner makes them."""
    front = supports.leg(r, (x, -y, h), (x + out, -y - out, 0), radius)
    path = [(x, y, h + 0.02), (x + out / 2, y + rake * r(0.1, 0.5), h / 2), (x + out, y + rake, 0)]
    parts = [front, tube(path, radius * 0.9, r.pick(4, 6))]
    if h > 0.55 or r.odds(0.45):
        z, girth, sides = h * r(0.3, 0.55), radius * r(0.55, 0.8), r.pick(4, 6)
        x, ahead, behind = x + out * 0.6, -y - out * 0.6, y + rake * 0.45
        parts.append(rod((x, ahead, z), (x, behind, z), girth, sides))
        at = r.pick([0.0], [ahead, behind], [ahead, behind], [ahead], [])
        parts.append(repeat(rod((0, 0, z), (x, 0, z), girth, sides), Y, at))
    return mirror(*parts)


def base(r: Choices, w: float, d: float, h: float) -> Soup:
    """Any support that fits under the middle of a moulded or padded seat."""
    style = r.weighted(
        {
            "legs": 4,
            "bent": 3,
            "spider": 3,
            "sled": 1.5,
            "star": 2,
            "pedestal": 1,
            "cantilever": 0.7,
        }
    )
    if style == "legs":
        return supports.four_legs(r, w * 0.9, d * 0.9, h, r(0.009, 0.022), 0.9 if h > 0.55 else 0.2)
    if style == "bent":
        return supports.bent_legs(r, w + 0.04, d + 0.04, h)
    if style == "spider":
        return supports.round_legs(
            r, max(0.27, (w + d) * 0.3) * r(1, 1.2), h, r(0.009, 0.018), 4, w * r(0.25, 0.42)
        )
    if style == "sled":
        return supports.sled(r, w * 0.95, d * 1.05, h, r(0.006, 0.012))
    if style == "cantilever":
        return supports.cantilever(r, w * 0.9, d * 0.9, h)
    if style == "star":
        return supports.star(r, r(0.28, 0.36), h, r.odds(0.5))
    column = supports.pedestal(r, max(0.19, w * r(0.42, 0.55)), h)
    if h < 0.55:
        return column
    return join(column, move(hoop(0.13, h * 0.42, 0.01), y=-0.12))
