"""Cabinets, chests, wardrobes, shelves and kitchen counters."""

from typing import Literal

import numpy as np

from amodal.scenes.choices import Choices

from . import supports
from .kit import Soup, X, Z, box, evenly_spaced, join, mirror, move, repeat, rod


def front(r: Choices, w: float, z0: float, z1: float, kind: Literal["doors", "drawers"]) -> Soup:
    """Doors or drawers with their handles, standing proud of the plane y = 0."""
    columns = max(1, min(4, round(w / (r(0.4, 0.6) if kind == "doors" else r(0.45, 0.9)))))
    rows = 1 if kind == "doors" else max(1, min(6, round((z1 - z0) / r(0.15, 0.28))))
    wide, high, gap = w / columns, (z1 - z0) / rows, r.skewed(0.003, 0.025)
    proud, grip = r(0.003, 0.018), r.pick(0.025, r(0.08, 0.2))
    face = box(wide - gap, 2 * proud, gap / 2, high - gap / 2)
    if kind == "doors":
        grip = min(grip, high / 2)
        handle = box(0.015, 0.06, (high - grip) / 2, (high + grip) / 2, wide * 0.4, -proud)
    else:
        handle = box(grip, 0.05, high * 0.55, high * 0.55 + 0.018, 0, -proud)
    unit = repeat(join(face, handle) if r.odds(0.75) else face, Z, z0 + high * np.arange(rows))
    return join(
        *(move(unit * ((-1) ** i, 1, 1), x) for i, x in enumerate(evenly_spaced(w, columns)))
    )


def contents(r: Choices, w: float, d: float, h: float) -> Soup:
    """Runs of books, piles and boxes on a shelf at z = 0."""
    parts: list[Soup] = []
    x = -w / 2 + r.maybe(0.5, 0, w / 2)
    while x < w / 2 - 0.06 and len(parts) < 6:
        wide, deep = min(r.skewed(0.04, 0.35), w / 2 - x), min(r(0.14, 0.3), d * 0.9)
        tall = min(r(0.17, 0.31) if r.odds(0.8) else r(0.03, 0.12), h * 0.9)
        parts.append(box(wide, deep, 0, tall, x + wide / 2, (d - deep) * r(0, 0.45)))
        x += wide + r.maybe(0.35, 0.05, 0.35)
    return join(*parts)


def _carcass(r: Choices, w: float, d: float, h: float, closed: float) -> Soup:
    """A grid of bays, each shut at the odds `closed`, standing on z = 0."""
    if closed == 1:
        split = h * (r.maybe(0.4, 0.15, 0.35) if h > 1.3 else r.pick(0, 1, r(0.65, 0.8)))
        kinds: list[Literal["doors", "drawers"]] = (
            ["drawers", "doors"] if h > 1.3 else ["doors", "drawers"]
        )
        faces = [
            front(r, w - 0.03, z0, z1, kind)
            for kind, z0, z1 in zip(kinds, (0, split), (split, h), strict=True)
            if z1 > z0
        ]
        return join(box(w, d, 0, h), move(join(*faces), y=-d / 2))
    t, cubes = r.skewed(0.015, 0.04), r.odds(0.3)
    rows = max(1, round(h / (0.36 if cubes else r(0.24, 0.42))))
    columns = max(1, min(5, round(w / (0.36 if cubes else r(0.5, 0.95)))))
    wide, high = (w - t) / columns, (h - t) / rows
    parts = [repeat(box(t, d, 0, h), X, evenly_spaced(wide * (columns + 1), columns + 1))]
    parts.append(repeat(box(w - t, d, 0, t), Z, high * np.arange(rows + 1)))
    if r.odds(0.45 if cubes else 0.85):
        parts.append(box(w, 0.01, 0, h, 0, d / 2 - 0.005))
    full, pattern = r.maybe(0.55, 0.3, 1), r.pick("low", "sides", "any")
    shut_rows = r.count(1, max(1, rows // 2))
    for i, x in enumerate(evenly_spaced(w - t, columns)):
        for j in range(rows):
            shut = {
                "low": j < shut_rows < rows,
                "sides": i in (0, columns - 1) and columns > 1 and h < 1.1,
                "any": r.odds(closed),
            }
            if closed and shut[pattern]:
                parts.append(box(wide, d, j * high, (j + 1) * high, x))
            elif r.odds(full):
                parts.append(move(contents(r, wide - t, d, high - t), x, 0, j * high + t))
    return join(*parts)


def _cabinet(r: Choices, w: float, d: float, h: float, closed: float) -> Soup:
    low = r.weighted({0.0: 2, r(0.03, 0.1): 4, r(0.1, min(0.3, h * 0.45)): 4 if h < 1.3 else 0.7})
    parts = [move(_carcass(r, w, d, h - low, closed), z=low)]
    if low:
        parts.append(supports.feet(r, w, d, low))
    if r.odds(0.45):
        over = r(0.008, 0.03)
        parts.append(box(w + 2 * over, d + over, h, h + r(0.015, 0.04), 0, -over / 2))
    return join(*parts)


def cabinet(r: Choices) -> Soup:
    w, d, h, closed = r.weighted(
        {
            (r(0.35, 0.62), r(0.32, 0.48), r(0.42, 0.7), r.pick(1, 0.5)): 2.5,  # nightstand
            (r(0.6, 1.6), r(0.38, 0.55), r(0.7, 1.3), 1): 3,  # chest
            (r(1.1, 2.1), r(0.36, 0.52), r(0.65, 0.95), r.pick(1, 1, 0.5)): 2.5,  # sideboard
            (r(0.9, 2.1), r(0.33, 0.48), r(0.38, 0.62), r.pick(1, 0.5, 0.5)): 2,  # television stand
            (r(0.6, 2.1), r(0.48, 0.65), r(1.7, 2.25), 1): 2,  # wardrobe
            (r(0.36, 0.9), r(0.35, 0.62), r(0.65, 1.9), 1): 1.5,  # filing cabinet, locker
        }
    )
    return _cabinet(r, w, d, h, closed)


def bookcase(r: Choices) -> Soup:
    return _cabinet(r, r.skewed(0.3, 1.8), r(0.24, 0.45), r(0.7, 2.15), r.maybe(0.35, 0.2, 0.4))


def rack(r: Choices) -> Soup:
    """Shelves between four posts; the front pair may lean like a ladder."""
    w, d, h, post = r(0.45, 1.4), r(0.28, 0.55), r(0.7, 2), r(0.009, 0.022)
    lean, full, t = r.maybe(0.25, 0.3, 0.6) * d, r.maybe(0.5, 0.3, 1), r(0.015, 0.04)
    x, y, sides = w / 2 - post, d / 2 - post, r.pick(4, 4, 6)
    parts = [
        mirror(
            rod((x, -y, 0), (x, lean - y, h), post, sides), rod((x, y, 0), (x, y, h), post, sides)
        )
    ]
    levels = np.linspace(
        r(0.05, 0.2), h - t - r.maybe(0.4, 0.03, 0.15), max(2, round(h / r(0.28, 0.45)))
    )
    for z in levels:
        cut = lean * z / h
        parts.append(box(w, d - cut, z, z + t, 0, cut / 2))
        if r.odds(full):
            parts.append(move(contents(r, w - 0.08, d - cut, 0.25), 0, cut / 2, z + t))
    if r.odds(0.3):
        parts.append(mirror(rod((-x, y, levels[0]), (x, y, levels[-1]), 0.006, 4)))
    return join(*parts)


def hutch(r: Choices) -> Soup:
    w, d, h, shallow = r(0.8, 1.7), r(0.42, 0.55), r(0.75, 0.92), r(0.25, 0.35)
    upper = _carcass(r, w, shallow, r(0.8, 1.2), r.pick(0, 0, 0.4, 1))
    return join(_cabinet(r, w, d, h, 1), move(upper, 0, (d - shallow) / 2, h))


def counter(r: Choices) -> Soup:
    w, d, h, t = r.skewed(0.4, 2.8), r(0.56, 0.64), r(0.86, 0.94), r(0.025, 0.05)
    parts = [box(w, d - 0.06, 0, 0.1, 0, 0.03), move(_carcass(r, w, d, h - t - 0.1, 1), z=0.1)]
    parts.append(box(w + 0.02, d + 0.03, h - t, h, 0, -0.015))
    if r.odds(0.4):
        low = h + r(0.45, 0.6)
        parts.append(box(w, 0.015, h, low, 0, d / 2 - 0.008))
        parts.append(
            move(_carcass(r, w, 0.33, r(0.55, 0.75), r.pick(1, 1, 0.6)), 0, d / 2 - 0.165, low)
        )
    return join(*parts)
