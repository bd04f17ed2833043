"""Beds, with the head at +Y."""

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
    corners,
    cushion,
    evenly_spaced,
    join,
    mirror,
    move,
    pad,
    rails,
    repeat,
    shell,
    tube,
    turn,
)
from .sofas import pillow


def _railing(w: float, z0: float, z1: float, pitch: float, bar: float) -> Soup:
    bars = repeat(box(bar, 0.016, z0, z1), X, evenly_spaced(w, max(2, round(w / pitch))))
    return join(bars, repeat(box(w, 0.03, -0.04, 0), Z, [z0 + 0.04, z1]))


def _board(r: Choices, style: str, w: float, low: float, h: float) -> Soup:
    """A head or foot board in the plane y = 0."""
    if style == "padded":
        return move(pad(w + r(0, 0.12), r(0.06, 0.14), h - low, r(0.015, 0.05), 0.01), z=low)
    if style == "panel":
        u = np.linspace(-1, 1, 9)
        top = h + r.maybe(0.4, 0.04, 0.18) * (1 - u**2)
        return shell(u * w / 2, 0, np.stack([0 * u + low, top]), r(0.02, 0.06))
    if style == "metal":
        arch = bend([(-w / 2, 0, 0), (-w / 2, 0, h), (w / 2, 0, h), (w / 2, 0, 0)], r(0.03, 0.15))
        return join(tube(arch, 0.016), _railing(w - 0.03, low, h - 0.04, r(0.1, 0.2), 0.014))
    post = r(0.04, 0.08)
    posts = mirror(box(post, post, 0, h + r(0, 0.08), w / 2))
    if style == "slats":
        return join(posts, _railing(w, low, h, r(0.09, 0.18), r(0.025, 0.07)))
    count = r.count(1, 4)
    plank = box(w, 0.025, -(h - low) / count * r(0.55, 1), 0)
    return join(posts, repeat(plank, Z, h - np.arange(count) * (h - low) / count))


def _bedding(r: Choices, w: float, d: float, z0: float, z1: float) -> Soup:
    parts = [cushion(w, d, z0, z1, r(0.03, 0.07))]
    if r.odds(0.7):
        long, hang, thick = d * r(0.55, 0.8), r(0.08, min(0.35, z1 - 0.05)), r(0.02, 0.06)
        u, v = np.linspace(-1, 1, 9), np.linspace(0, 1, 7)[:, None]
        x = np.r_[-w / 2 - r(0.02, 0.06), -w / 2 - 0.02, u * (w / 2 - 0.03)]
        x = np.r_[x, -x[1], -x[0]]
        z = z1 + thick / 2 - np.r_[hang, 0.04, 0 * u, 0.04, hang]
        rumple = r.rng.normal(0, r.skewed(0.002, 0.018), (len(v), len(x)))
        parts.append(shell(x + rumple / 2, v * long - d / 2, z + np.abs(rumple), thick))
    if r.odds(0.85):
        count, lean = 1 + (w > 1.15), r.pick(1.5, 1.4, r(0.4, 1))
        one = turn(pillow(r, min(w / count * 0.9, r(0.55, 0.8)), r(0.36, 0.5)), X, -lean)
        one = move(one, 0, d / 2 - one[..., Y].max(), z1 + 0.03 * (lean > 1))
        rows = [0, -0.14] if lean < 1 and r.odds(0.5) else [0]
        parts.append(repeat(repeat(one, X, evenly_spaced(w, count)), Y, rows))
    return join(*parts)


def bed(r: Choices) -> Soup:
    w, d = r.pick(0.9, 1, 1.2, 1.4, 1.5, 1.6, 1.8, 1.9) + r(-0.03, 0.03), r(1.9, 2.1)
    low, rim = r.pick(r(0.02, 0.08), r(0.1, 0.28)), r.skewed(0.02, 0.12)
    deck = low + r(0.08, 0.24)
    top, wide, long = deck + r(0.12, 0.28), w + 2 * rim, d + 2 * rim
    parts = [
        box(wide, long, low, deck),
        supports.feet(r, wide, long, low),
        _bedding(r, w, d, deck - 0.04, top),
    ]
    style = r.pick("padded", "padded", "panel", "panel", "metal", "slats", "planks")
    if r.odds(0.9):
        parts.append(move(_board(r, style, wide, low, top + r.skewed(0.15, 0.8)), y=long / 2))
    if r.odds(0.35):
        parts.append(move(_board(r, style, wide, low, top + r(-0.05, 0.3)), y=-long / 2))
    if r.odds(0.06):
        h = r(1.8, 2.15)
        parts += [
            corners(box(0.05, 0.05, 0, h, wide / 2, long / 2)),
            rails(wide + 0.04, long + 0.04, h - 0.04, h, 0.04),
        ]
    return join(*parts)


def bunk(r: Choices) -> Soup:
    w, d, low, high, post = r(0.85, 1.05), r(1.9, 2.05), r(0.18, 0.3), r(1.1, 1.4), r(0.04, 0.07)
    berth = join(box(w, d, 0, 0.1), cushion(w - 0.05, d - 0.05, 0.08, r(0.2, 0.26), 0.04))
    guard = repeat(rails(w + 0.02, d + 0.02, 0, r(0.03, 0.08)), Z, [high + 0.22, high + 0.36])
    rungs = repeat(box(0.03, 0.4, 0, 0.03), Z, np.arange(0.25, high, 0.27))
    ladder = join(rungs, mirror(box(0.04, 0.03, 0, high + 0.38, 0, 0.2), axis=Y))
    posts = corners(box(post, post, 0, high + 0.45, w / 2, d / 2))
    return join(
        repeat(berth, Z, [low, high] if r.odds(0.8) else [high]),
        guard,
        posts,
        move(ladder, r.pick(-1, 1) * (w / 2 + 0.015), -d * r(0.1, 0.35)),
    )


def cot(r: Choices) -> Soup:
    w, d, low, h, pitch = r(0.62, 0.76), r(1.2, 1.42), r(0.15, 0.35), r(0.82, 1), r(0.07, 0.1)
    end, side = _railing(w, low, h, pitch, 0.02), _railing(d, low, h, pitch, 0.02)[..., [Y, X, Z]]
    posts = corners(box(0.04, 0.04, 0, h, w / 2, d / 2))
    return join(
        posts,
        repeat(end, Y, [-d / 2, d / 2]),
        mirror(move(side, w / 2)),
        cushion(w, d, low, low + 0.13, 0.02),
    )
