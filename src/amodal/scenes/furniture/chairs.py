"""Chairs, stools and benches with a frame of wood or tube."""

import numpy as np

from amodal.scenes.choices import Choices

from . import supports
from .chair_parts import arms, framed_back, joined_legs, panel, seat, size
from .kit import (
    Soup,
    X,
    Y,
    Z,
    bend,
    join,
    lathe,
    mirror,
    move,
    repeat,
    rod,
    slab,
    tube,
    turn,
)


def framed(r: Choices) -> Soup:
    w, d, h, tall = size(r)
    metal = r.odds(0.3)
    radius = r(0.009, 0.014) if metal else r(0.014, 0.025) + r.maybe(0.1, 0.005, 0.018)
    lean = r.maybe(0.9, 0.04, 0.24) + 0.15 * (h < 0.42)
    x, y, under = w / 2 - radius, d / 2 - radius, h - 0.02
    parts = [
        seat(r, w, d, h, not metal),
        move(turn(framed_back(r, w, tall, radius), X, -lean), 0, y, h),
    ]
    style = r.weighted(
        {
            "posts": 6,
            "legs": 2.5,
            "sled": metal * 2,
            "cantilever": metal * 3,
            "bent": metal * 4,
            "crossed": 0.4,
        }
    )
    if style == "posts":
        rake, out = r(0.01, 0.1), r.maybe(0.4, 0, 0.03)
        parts.append(joined_legs(r, x, y, under, radius, rake, out))
        if h < 0.5 and r.odds(0.07):
            run = np.linspace(-y - 0.12, y + 0.3, 7)
            rocker = np.stack([np.full_like(run, x + out), run, 0.4 * (run**2 - y * y)], 1)
            parts.append(mirror(tube(rocker, 0.018, 4)))
    elif style == "legs":
        parts.append(supports.four_legs(r, w, d, under, radius, 1 if h > 0.55 else 0.5))
    elif style == "bent":
        parts.append(supports.bent_legs(r, w, d, under))
    elif style == "sled":
        parts.append(supports.sled(r, w, d, under, radius))
    elif style == "cantilever":
        parts.append(supports.cantilever(r, w, d, under))
    else:
        parts.append(supports.crossed(r, w, d, under, radius))
    if r.odds(0.75 if h < 0.42 else 0.25) and tall > 0.28:
        parts.append(arms(r, x, d, h, y + 0.21 * lean, radius))
    chair = join(*parts)
    narrower_behind = r.maybe(0.5, 0.03, 0.1)
    chair[..., X] *= 1 - narrower_behind * np.clip(chair[..., Y] / y, -1, 1)
    return chair


def bench(r: Choices) -> Soup:
    w, d, h = r(0.9, 1.8), r(0.3, 0.48), r(0.4, 0.48)
    stand = r.pick(
        supports.cage(r, w, d, h - 0.01), supports.four_legs(r, w, d, h - 0.01, r(0.018, 0.035))
    )
    parts = [seat(r, w, d, h, True), stand]
    if r.odds(0.35):
        parts.append(
            move(turn(framed_back(r, w, r(0.35, 0.5), 0.02), X, -0.15), 0, d / 2 - 0.02, h)
        )
        parts.append(arms(r, w / 2 - 0.02, d, h, d / 2 + 0.01, 0.02))
    return join(*parts)


def spindled(r: Choices) -> Soup:
    """A round or saddle seat with legs and back let into it: bentwood and Windsor chairs."""
    w, d, h, tall = size(r)
    t, radius, lean = r(0.025, 0.05), r(0.012, 0.02), r(0.1, 0.28)
    back = move(turn(framed_back(r, w * 0.85, tall, 0.013), X, -lean), 0, d * 0.32, h - 0.005)
    top = slab(w, d, h - t, h, min(w, d) * r(0.25, 0.5))
    legs = supports.round_legs(r, (w + d) * r(0.29, 0.35), h - t, radius, 4, w * r(0.36, 0.43))
    if r.odds(0.2) and tall > 0.3:
        return join(top, back, legs, arms(r, w * 0.41, d * 0.7, h, d * 0.32 + 0.21 * lean, radius))
    return join(top, back, legs)


def folding(r: Choices) -> Soup:
    """The front legs run on up to carry the back, and the rear legs cross them."""
    w, d, h, top = r(0.4, 0.48), r(0.36, 0.42), r(0.43, 0.47), r(0.76, 0.9)
    x, radius, sides, rear = w / 2, r(0.01, 0.016), r.pick(4, 6), d / 2 + r(0.02, 0.08)
    frame = tube(
        bend([(x, -d / 2, 0), (x, rear, top), (0, rear, top)], r(0.02, 0.14)), radius, sides
    )
    slope, z = (rear + d / 2) / top, r.pick(h - 0.02, h + 0.12)
    strut = rod(
        (x - radius, rear + 0.03, 0),
        (x - radius, slope * z - d / 2 - 0.16 * (z < h), z),
        radius,
        sides,
    )
    back = panel(r, w, top - r(0.1, 0.2), top - 0.03, 0.015, 0.025)
    back[..., Y] += back[..., Z] * slope - d / 2
    ties = repeat(
        rod((-x, 0, 0.08), (x, 0, 0.08), radius * 0.8, 6), Y, [0.08 * slope - d / 2, rear - 0.01]
    )
    return join(mirror(frame, strut), back, ties, move(seat(r, w - radius, d, h, False), y=-0.03))


def stool(r: Choices) -> Soup:
    radius, h, t = r(0.14, 0.21), r.pick(r(0.3, 0.5), r(0.6, 0.8)), r.skewed(0.02, 0.09)
    w, d, girth = radius * r(2, 2.6), radius * 2, r.skewed(0.01, 0.026)
    if r.odds(0.4):
        stand = r.pick(
            *[supports.four_legs(r, w, d, h - 0.01, girth, 0.75)] * 4,
            supports.bent_legs(r, w, d, h - 0.01),
            supports.crossed(r, w, d, h - 0.01, girth * 0.7),
        )
        return join(seat(r, w, d, h, r.odds(0.6)), stand)
    legs = supports.round_legs(r, radius * r(1, 1.45), h - t, girth, r.pick(3, 4), radius * 0.72)
    stand = r.pick(
        *[legs] * 4,
        supports.bent_legs(r, radius * 1.6, radius * 1.6, h - t),
        supports.pedestal(r, radius * 1.1, h - t),
        supports.star(r, 0.27, h - t, True),
    )
    edge = [
        (radius - 0.01, h - t),
        (radius, h - t * 0.7),
        (radius, h - t * 0.3),
        (radius - t / 3, h),
    ]
    return join(lathe(edge), stand)
