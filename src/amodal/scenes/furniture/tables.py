"""Tables and desks."""

from math import pi

import numpy as np

from amodal.scenes.choices import Choices

from . import supports
from .kit import (
    Soup,
    X,
    Y,
    Z,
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
    rounded,
)
from .storage import front


def _top(r: Choices, outline: np.ndarray, h: float, t: float) -> Soup:
    undercut = r.maybe(0.3, 0.005, 0.03) / np.abs(outline).max()
    return loft(outline, [(1 - undercut, h - t), (1, h - t / 2), (1, h)])


def _joined_legs(r: Choices, w: float, d: float, h: float) -> Soup:
    """Straight legs tied by an apron, perhaps with drawers in it and shelves below."""
    radius = r(0.014, 0.022 + 0.035 * min(d, 1))
    x, y, drop = w / 2 - radius, d / 2 - radius, min(r(0.04, 0.12), h / 4)
    parts = [corners(supports.leg(r, (x, y, h), (x, y, 0), radius))]
    if d < 0.75 and r.odds(0.35):
        low = h - min(r(0.1, 0.2), h * 0.4)
        parts += [
            box(w - radius, d - radius, low, h),
            move(front(r, 2 * x, low, h, "drawers"), y=radius / 2 - d / 2),
        ]
    elif r.odds(0.85):
        parts.append(rails(2 * x + 0.02, 2 * y + 0.02, h - drop, h))
    if (d < 0.55 or h < 0.62) and r.odds(0.5):
        z = h * r(0.15, 0.45)
        shelf = box(2 * x, 2 * y, z, z + r(0.012, 0.03))
        parts.append(repeat(shelf, Z, r.pick([0.0], [0.0], [0, (h - z) * 0.45])))
    elif r.odds(0.2):
        z = h * r(0.15, 0.3)
        parts += [mirror(box(0.025, 2 * y, z, z + 0.04, x)), box(2 * x, 0.03, z, z + 0.04)]
    return join(*parts)


def _frame(r: Choices, w: float, d: float, h: float) -> Soup:
    style = r.weighted(
        {
            "joined": 8,
            "legs": 4,
            "bent": 0.5,
            "cage": 3,
            "sled": 1.5,
            "hairpin": 0.8,
            "trestle": 2,
            "cross": 1.2,
            "slabs": 2,
            "column": 1,
            "block": 0.7,
        }
    )
    if style == "joined":
        return _joined_legs(r, w, d, h)
    if style == "legs":
        legs = supports.four_legs(r, w, d, h, r.skewed(0.013, 0.035), 0.2)
        return join(legs, rails(w - 0.1, d - 0.1, h - r(0.03, 0.07), h)) if r.odds(0.4) else legs
    if style == "sled":
        return supports.sled(r, w, d, h, r(0.01, 0.025))
    if style == "cross":
        return supports.crossed(r, w, d, h, r(0.012, 0.02 + 0.025 * d))
    if style == "column":
        column = supports.pedestal(r, d * r(0.38, 0.48), h)
        return repeat(column, X, evenly_spaced(w * 1.1, 2)) if w > 1.7 * d else column
    if style == "block":
        waist = r(0.3, 0.9) if h < 0.6 else r(0.25, 0.5)
        return join(box(w * waist, d * waist, 0, h), box(w * 0.8, d * 0.8, 0, r(0.015, 0.06)))
    if style == "slabs":
        t, z = r.skewed(0.018, 0.08), h * r(0.1, 0.6)
        tie = r.pick(
            box(w, d, z, z + 0.02), box(w, 0.02, h * r(0.4, 0.8), h, 0, r.pick(0, d * 0.4)), join()
        )
        return join(mirror(box(t, d, 0, h, (w - t) / 2)), tie)
    frame = {
        "bent": supports.bent_legs,
        "cage": supports.cage,
        "hairpin": supports.hairpins,
        "trestle": supports.trestle,
    }[style]
    if style == "cage" and (d < 0.55 or h < 0.6) and r.odds(0.5):
        z = h * r(0.15, 0.5)
        return join(frame(r, w, d, h), box(w, d, z, z + 0.02))
    return frame(r, w, d, h)


def oblong(r: Choices) -> Soup:
    side = r(0.33, 0.65)
    w, d, h = r.weighted(
        {
            (r(1.1, 2.4), r(0.72, 1.12), r(0.71, 0.78)): 5,  # dining
            (side + 0.4, side + 0.4, r.pick(0.74, 0.76, 0.45, r(0.88, 1.08))): 1.5,  # café, bar
            (r(0.8, 1.4), r(0.45, 0.85), r(0.32, 0.5)): 3,  # coffee
            (side * r(1, 1.3), side, r(0.42, 0.68)): 2.5,  # side
            (r(0.8, 1.6), r(0.28, 0.48), r(0.72, 0.9)): 1.2,  # console
            (r(0.9, 1.7), r(0.5, 0.8), r(0.72, 0.77)): 2,  # writing
        }
    )
    t, corner = r.skewed(0.015, 0.08 if r.odds(0.3) else 0.045), r.maybe(0.3, 0.015, 0.1)
    over_y = r.maybe(0.7, 0.02, 0.18 * d) + corner * 0.6
    over_x = over_y + r.maybe(0.4, 0, 0.2 * w) * (over_y > 0)
    outline = rounded(w, d, corner)
    if w > 1.3 * d and r.odds(0.13):
        outline = r.pick(circle(32) * (w / 2, d / 2), rounded(w, d, d / 2))
        over_x, over_y = w * 0.32, d * 0.3
    frame = _frame(r, w - over_x, d - over_y, h - t / 2)
    if r.odds(0.05):
        count = int(d / r(0.07, 0.15))
        planks = repeat(box(w, d / count - 0.012, h - t, h), Y, evenly_spaced(d, count))
        return join(frame, planks, rails(w - over_x, d - over_y, h - t - 0.03, h - t, 0.06))
    return join(frame, _top(r, outline, h, t))


def circular(r: Choices) -> Soup:
    radius, h = r.weighted(
        {
            (r(0.35, 0.72), r(0.72, 0.77)): 3,
            (r(0.3, 0.52), r(0.32, 0.48)): 2,
            (r(0.17, 0.3), r(0.42, 0.66)): 3,
            (r(0.28, 0.4), r(0.9, 1.1)): 0.5,
        }
    )
    t, girth = r.skewed(0.012, 0.05), r(0.009, 0.016 + 0.035 * radius)
    parts = [_top(r, circle(r.weighted({32: 15, 6: 1, 8: 0.5})) * radius, h, t)]
    style = r.weighted({"pedestal": 4, "splayed": 4, "straight": 3, "drum": 1.5, "wire": 1})
    if style == "pedestal":
        parts.append(supports.pedestal(r, max(0.14, radius * r(0.5, 0.7)), h - t))
    elif style == "splayed":
        parts.append(
            supports.round_legs(
                r, radius * r(0.8, 1.02), h - t, girth, r.pick(3, 4), radius * r(0.4, 0.75)
            )
        )
    elif style == "wire":
        parts.append(supports.lattice(r, radius * (r(0.75, 0.95) if h < 0.7 else 0.6), h - t))
    elif style == "drum":
        girths = r.pick(
            (1, 1, 1), (r(0.6, 0.9), r(0.2, 0.5), 0.7), (0.75, 0.6, 0.45), (0.7, 1, 0.85)
        )
        wide = radius * (r(0.8, 1) if h < 0.7 else r(0.4, 0.6))
        parts.append(
            lathe([(wide * g, z) for g, z in zip(girths, (0, h / 2, h - t), strict=True)], 24)
        )
    else:
        at, z = radius * r(0.8, 0.97) - girth, h * r(0.15, 0.5)
        parts.append(
            radial(supports.leg(r, (at, 0, h - t), (at, 0, 0), girth), r.pick(3, 4, 4), pi / 4)
        )
        apron = [(at, h - t), (at, h - 0.1), (at - 0.02, h - 0.1), (at - 0.02, h - t)]
        parts.append(
            r.pick(
                loft(circle(24), apron, False), disc(at, z, z + 0.02), hoop(at, 0.01, 0.01), join()
            )
        )
    if h < 0.7 and r.odds(0.15):  # a tray's rim
        rim = [(radius, h), (radius, h + 0.03), (radius - 0.01, h + 0.03), (radius - 0.01, h)]
        parts.append(loft(circle(32), rim, capped=False))
    return join(*parts)


def desk(r: Choices) -> Soup:
    w, d, h, t = r(1, 1.9), r(0.5, 0.85), r(0.72, 0.78), r(0.018, 0.045)
    under, over = h - t, r.maybe(0.6, 0.005, 0.04)
    inner, wide, low = d - 2 * over, r(0.3, 0.45), r.pick(0.0, 0.0, r(0.1, 0.45))
    x, y = w / 2 - over - 0.02, inner / 2 - 0.02
    legs = mirror(box(0.04, 0.04, 0, under, x, y), axis=Y)
    drawers = join(
        box(wide, inner, low, under),
        move(front(r, wide, low + 0.03, under, "drawers"), y=-inner / 2),
    )
    drawers = join(move(drawers, w / 2 - over - wide / 2), legs)
    end = r.pick(legs, box(r(0.018, 0.04), inner, 0, under, x))
    other_end = w > 1.25 and r.odds(0.35)
    parts = [
        box(w, d, under, h),
        drawers if r.odds(0.75) else end,
        (drawers if other_end else end) * (-1, 1, 1),
    ]
    if r.odds(0.55):
        parts.append(box(2 * x, 0.018, under * r(0.1, 0.7), under, 0, y))
    if r.odds(0.3):
        parts.append(box(2 * x, inner, under - r(0.06, 0.12), under))
    extra = r.weighted({"none": 7, "return": 1.5, "hutch": 1.2})
    if extra == "return":
        long, wide = r(0.6, 1.1), r(0.42, 0.6)
        wing = join(box(wide, long, under, h), box(wide, 0.025, 0, under, 0, 0.03 - long / 2))
        parts.append(move(wing, (wide - w) / 2, -(d + long) / 2))
    elif extra == "hutch":
        top = h + r.skewed(0.1, 0.7)
        shelf = join(
            box(w, 0.22, top, top + 0.02),
            mirror(box(0.02, 0.22, h, top, w / 2 - 0.01)),
            box(w, 0.012, h, top, 0, 0.1),
        )
        parts.append(move(shelf, y=d / 2 - 0.11))
    return join(*parts) * (r.pick(-1, 1), 1, 1)
