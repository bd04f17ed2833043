"""Small things that stand on tables, and the vessels and plants that also stand on floors."""

from itertools import pairwise
from math import pi

import numpy as np

from amodal.scenes.choices import Choices

from .kit import (
    Soup,
    X,
    Y,
    Z,
    ball,
    bend,
    box,
    circle,
    cushion,
    disc,
    join,
    lathe,
    loft,
    move,
    rounded,
    slab,
    sweep_loops,
    tube,
    turn,
)


def vessel(
    outline: np.ndarray, profile: list[tuple[float, float]], wall: float, floor: float
) -> Soup:
    """A loft that is open at the top and hollow down to the height `floor`."""
    inset = wall / np.abs(outline).max(0).min()
    scales, heights = np.transpose(profile)
    inner = [(scale - inset, z) for scale, z in profile[::-1] if z > floor]
    return loft(outline, [*profile, *inner, (np.interp(floor, heights, scales) - inset, floor)])


def vase(r: Choices, h: float) -> Soup:
    radius, belly, neck = h * r(0.16, 0.4), r(0.25, 0.7), r(0.3, 0.9)
    z = np.linspace(0, 1, 8)
    girth = np.interp(
        z, [0, belly * 0.6, belly, 0.87, 1], [r(0.45, 0.9), 0.95, 1, neck, neck * r(1, 1.4)]
    )
    return vessel(circle(16) * radius, list(zip(girth, z * h, strict=True)), 0.005, 0.01)


def plant(r: Choices, h: float) -> Soup:
    """A pot of soil with blades, a leafy stem or a clipped crown."""
    pot = h * r(0.22, 0.4)
    radius, soil = min(pot * r(0.45, 0.7), 0.26), pot * 0.88
    parts = [
        vessel(circle(r.pick(4, 16, 16, 16)) * radius, [(r(0.6, 1), 0), (1, pot)], 0.008, soil)
    ]
    style, rise = r.pick("blades", "blades", "tree", "tree", "crown"), h - soil
    if style != "blades":
        parts.append(disc(0.004 + 0.008 * h, soil, h * 0.85, 5))
    if style == "crown":
        size = rise * r(0.22, 0.36)
        lumps = [
            ball(
                size * r(0.6, 0.9),
                (r(-0.4, 0.4) * size, r(-0.4, 0.4) * size, h - size * r(0.7, 1.4)),
            )
            for _ in range(5)
        ]
        return join(*parts, *lumps)
    t, droop = np.linspace(0, 1, 6), r(0.1, 0.9)
    shape = [0.12, 0.7, 1, 0.9, 0.6, 0.1] if style == "blades" else [0.06, 0.06, 0.7, 1, 0.8, 0.1]
    section = (
        np.multiply.outer(shape, [(-1, 0, 0), (0, 0.08, -0.08), (1, 0, 0)]) * rise * r(0.03, 0.1)
    )
    for _ in range(r.count(8, 24)):
        long = rise * (r(0.6, 1.1) if style == "blades" else r(0.25, 0.45))
        lean = r(0.1, 0.6) if style == "blades" else r(0.5, 1)
        root = soil if style == "blades" else soil + rise * r(0.3, 0.75)
        spine = np.stack([0 * t, long * lean * t**1.3, root + long * (t - droop * lean * t**3)], 1)
        parts.append(turn(sweep_loops(section + spine[:, None]), Z, r(0, 2 * pi)))
    return join(*parts)


def monitor(r: Choices) -> Soup:
    w, low, t = r(0.4, 0.7), r(0.05, 0.16), r(0.015, 0.05)
    h = w * r(0.55, 0.75)
    foot = slab(w * r(0.35, 0.5), r(0.15, 0.22), 0, 0.014, r.pick(0, 0.03, 0.1))
    screen = turn(
        join(box(w, t, 0, h), box(w * 0.55, 0.04, h * 0.15, h * 0.75, 0, t / 2)), X, -r(0, 0.12)
    )
    return join(
        foot, box(r(0.04, 0.1), 0.025, 0, low + h / 2, 0, 0.04), move(screen, 0, -t / 2, low)
    )


def laptop(r: Choices) -> Soup:
    w, t = r(0.28, 0.39), r(0.012, 0.025)
    lid = turn(box(w, 0.008, 0, w * 0.68), X, r.pick(pi / 2, -r(0.1, 0.6), -r(0.1, 0.6)))
    return join(box(w, w * 0.68, 0, t), move(lid, 0, w * 0.34, t))


def books(r: Choices) -> Soup:
    heights = np.cumsum([0] + [r(0.015, 0.05) for _ in range(r.count(1, 7))])
    pile = [box(r(0.19, 0.29), r(0.13, 0.21), z0, z1) for z0, z1 in pairwise(heights)]
    if len(pile) > 3 and r.odds(0.4):  # stood in a row
        return join(*(move(book, -book[..., X].min())[..., [Z, Y, X]] for book in pile))
    return join(*(turn(book, Z, r(-0.2, 0.2)) for book in pile))


def bottle(r: Choices) -> Soup:
    radius, h, shoulder = r(0.028, 0.055), r(0.14, 0.34), r(0.55, 0.8)
    neck = radius * r(0.3, 0.8)
    return lathe(
        [(radius, 0), (radius, h * shoulder), (neck, h * (shoulder + 0.14)), (neck, h)], 12
    )


def mug(r: Choices) -> Soup:
    """A mug or, when large, a jug or kettle."""
    h = r.skewed(0.08, 0.24)
    radius = 0.02 + h * r(0.18, 0.28)
    path = [
        (0, radius * 0.92, h * 0.85),
        (0, radius * 1.75, h * 0.85),
        (0, radius * 1.6, h * 0.25),
        (0, radius * 0.85, h * 0.25),
    ]
    cup = vessel(
        circle(14) * radius, [(r(0.8, 1), 0), (1, h)], 0.005, 0.008 if h < 0.15 else h - 0.01
    )
    return turn(join(cup, tube(bend(path, 0.03), 0.006)), Z, r(0, 2 * pi))


def bowl(r: Choices) -> Soup:
    radius = r(0.07, 0.19)
    h = radius * r(0.2, 0.8)
    return vessel(
        circle(16) * radius, [(r(0.35, 0.6), 0), (r(0.75, 0.9), h * 0.45), (1, h)], 0.006, 0.006
    )


def carton(r: Choices, size: float) -> Soup:
    """A box: shut, lidded, open or with rounded corners like an appliance's case."""
    w, d, h = size, size * r(0.5, 1), size * r.skewed(0.25, 1.1)
    style = r.pick("shut", "shut", "lidded", "open", "case")
    if style == "open":
        return vessel(
            rounded(w, d, r.maybe(0.5, 0.01, 0.05)),
            [(1 - r.maybe(0.5, 0.05, 0.2), 0), (1, h)],
            0.006,
            h * r.pick(0.05, r(0.1, 0.8)),
        )
    if style == "case":
        return cushion(w, d, 0, h, r(0.008, 0.04))
    if style == "lidded":
        return join(box(w, d, 0, h), box(w + 0.015, d + 0.015, h * 0.85, h + 0.003))
    return box(w, d, 0, h)
