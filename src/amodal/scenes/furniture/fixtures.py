"""Everything else that stands on a floor: bins, appliances, sanitary ware, stands and machines."""

import numpy as np

from amodal.scenes.choices import Choices

from . import supports
from .clutter import vessel
from .kit import (
    Soup,
    X,
    Y,
    Z,
    ball,
    bend,
    box,
    circle,
    corners,
    cushion,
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
    rounded,
    slab,
    tube,
    turn,
    upright,
)
from .storage import front


def _wheel(radius: float, width: float, x: float, y: float) -> Soup:
    return move(disc(radius, -width / 2, width / 2, 12)[..., [Z, Y, X]], x, y, radius)


def waste_bin(r: Choices) -> Soup:
    h = r.skewed(0.26, 1)
    w, taper = min(h * r(0.5, 0.95), 0.6), 1 - r.maybe(0.7, 0.08, 0.3)
    outline = circle(20) * w / 2 if r.odds(0.5) else rounded(w, w * r(0.6, 1), r(0.015, 0.07))
    lip = 1 + r.maybe(0.5, 0.03, 0.09)
    profile = [(taper, 0), (1, h - 0.03), (lip, h - 0.025), (lip, h)]
    if r.odds(0.55):
        return vessel(
            outline, profile, 0.005 + (lip - 1) * w / 2, h * r.pick(0.03, 0.03, r(0.3, 0.8))
        )
    dome = r.skewed(0.02, 0.4) * w
    return loft(outline, [*profile, (0.85, h + dome * 0.6), (r(0.3, 0.7), h + dome)])


def wheelie_bin(r: Choices) -> Soup:
    w, h, wheel = r(0.44, 0.66), r(0.85, 1.08), r(0.09, 0.125)
    d = w * r(1.05, 1.25)
    profile = [(r(0.7, 0.82), 0), (0.95, h - 0.08), (1.02, h - 0.07), (1.02, h), (0.85, h + 0.035)]
    path = [(w * 0.35, d * 0.45, h - 0.03), (w * 0.35, d / 2 + 0.06, h), (0, d / 2 + 0.06, h)]
    handle = tube(bend(path, 0.02), 0.014)
    return join(
        loft(rounded(w, d, 0.05), profile), mirror(_wheel(wheel, 0.06, w * 0.41, d * 0.38), handle)
    )


def barrel(r: Choices) -> Soup:
    radius, h, bulge = r(0.16, 0.32), r(0.45, 0.95), r.maybe(0.5, 0.1, 0.22)
    profile = [(1 - bulge * u * u, h * (u + 1) / 2) for u in np.linspace(-1, 1, 7)]
    hoops = (hoop(radius * (1 - bulge / 9), h * share, 0.008, 20) for share in (1 / 3, 2 / 3))
    return join(vessel(circle(20) * radius, profile, 0.015, h - 0.025), *hoops)


def appliance(r: Choices) -> Soup:
    """A refrigerator, washing machine, cooker or copier."""
    w, d, h = r(0.5, 0.8), r(0.52, 0.72), r.pick(r(0.82, 0.92), r(0.82, 1.2), r(1.3, 1.95))
    parts = [cushion(w, d, 0.02, h, r(0.008, 0.03)), box(w - 0.04, d - 0.06, 0, 0.03)]
    if h < 0.95 and r.odds(0.5):
        door = lathe([(0.22, 0), (0.21, -0.04), (0.16, -0.04), (0.13, -0.005)])
        return join(*parts, move(upright(door), 0, -d / 2, h / 2))
    if h < 1.2 and r.odds(0.6):
        parts.append(box(w, deep := d * r(0.1, 0.7), h, h + r(0.05, 0.18), 0, (d - deep) / 2))
    return join(
        *parts, move(front(r, w - 0.02, 0.06, h - 0.02, r.pick("doors", "drawers")), y=-d / 2)
    )


def toilet(r: Choices) -> Soup:
    w, d, h = r(0.35, 0.4), r(0.45, 0.54), r(0.39, 0.44)
    outline, foot = rounded(w, d, r(0.13, 0.19)), r(0.55, 0.85)
    profile = [(foot, 0), (foot * 0.95, h * 0.35), (0.93, h * 0.75), (1, h)]
    parts = [
        box(w * 0.6, 0.35, 0, h, 0, d / 2),
        move(cushion(r(0.36, 0.46), 0.19, h - 0.02, r(0.72, 0.84), 0.03), y=d / 2 + 0.09),
    ]
    if r.odds(0.5):
        return join(*parts, loft(outline, [*profile, (1, h + 0.03), (0.9, h + 0.04)]))
    lid = move(upright(slab(w, d * 0.85, -0.01, 0.01, 0.17)), 0, d / 2 - 0.01, h + d * 0.42)
    return join(*parts, vessel(outline, profile, 0.05, h * 0.5), lid)


def _tap(y: float, z: float) -> Soup:
    return tube(bend([(0, y, z - 0.02), (0, y, z + 0.15), (0, y - 0.13, z + 0.13)], 0.05), 0.012)


def basin(r: Choices) -> Soup:
    w, d, h = r(0.45, 0.8), r(0.38, 0.5), r(0.8, 0.9)
    low = h - r(0.12, 0.2)
    bowl = vessel(
        rounded(w, d, r(0.03, 0.2)), [(r(0.6, 1), low), (1, h - 0.04), (1, h)], 0.035, low + 0.03
    )
    stand = r.pick(lathe([(0.12, 0), (0.08, low / 2), (0.11, low)]), box(w, d, 0, low))
    return join(bowl, stand, _tap(d / 2 - 0.02, h))


def bath(r: Choices) -> Soup:
    w, d, h, free = r(1.45, 1.8), r(0.68, 0.82), r(0.5, 0.62), r.odds(0.5)
    profile = [(r(0.72, 0.85) if free else 1, 0), (0.95 if free else 1, h / 2), (1, h)]
    inside = [(0.9, h), (0.84, h / 2), (0.72, 0.14), (0.6, 0.11)]
    return join(
        loft(rounded(w, d, r(0.25, 0.4) if free else 0.04), profile + inside), _tap(d / 2 - 0.02, h)
    )


def radiator(r: Choices) -> Soup:
    w, d, h, count = r(0.4, 1.3), r(0.06, 0.18), r(0.5, 0.95), r.count(7, 20)
    fins = repeat(box(w / count * r(0.55, 0.9), d, 0.1, h), X, evenly_spaced(w, count))
    pipes = repeat(rod((-w / 2, 0, 0), (w / 2, 0, 0), 0.02), Z, [0.15, h - 0.05])
    return join(fins, pipes, mirror(box(0.03, d, 0, 0.15, w * 0.45)))


def coat_stand(r: Choices) -> Soup:
    h, reach = r(1.55, 1.9), r(0.12, 0.22)
    hook = tube(bend([(0, 0, -0.15), (0, reach * 0.8, -0.12), (0, reach, 0)], 0.1), 0.009, 5)
    hooks = repeat(radial(hook, r.count(3, 5)), Z, r.pick([h], [h, h - 0.3]))
    return join(supports.pedestal(r, r(0.17, 0.25), 0.7), disc(r(0.014, 0.025), 0.6, h, 8), hooks)


def cart(r: Choices) -> Soup:
    w, d, h, wheel = r(0.4, 0.95), r(0.32, 0.55), r(0.65, 0.95), r(0.025, 0.055)
    x, y = w / 2 - 0.012, d / 2 - 0.012
    tray = join(box(w, d, 0, 0.012), rails(w, d, 0, r.skewed(0.02, 0.1), 0.01))
    posts = corners(rod((x, y, wheel), (x, y, h), 0.012), _wheel(wheel, 0.025, x, y))
    path = [(x, -y, h), (x + 0.07, -y, h + 0.08), (x + 0.07, y, h + 0.08), (x, y, h)]
    return join(
        posts,
        repeat(tray, Z, np.linspace(0.16, h - 0.05, r.count(2, 3))),
        tube(bend(path, 0.03), 0.011),
    )


def ladder(r: Choices) -> Soup:
    w, h = r(0.38, 0.5), r(0.6, 1.9)
    y = h * r(0.2, 0.3)
    stiles = corners(rod((w / 2, y, 0), (w / 2, 0.04, h), r(0.016, 0.028), 4, flat=0.6))
    steps = (
        box(w, 0.08, z, z + 0.025, 0, (y - 0.04) * z / h - y)
        for z in np.arange(0.25, h - 0.1, 0.26)
    )
    return join(
        stiles,
        *steps,
        box(w + 0.04, 0.18, h - 0.02, h + 0.015),
        box(w, 0.03, h * 0.2, h * 0.2 + 0.03, 0, y * 0.8),
    )


def piano(r: Choices) -> Soup:
    w, d, h = r(1.35, 1.55), r(0.28, 0.38), r(0.85, 1.3)
    x, y = w / 2 - 0.04, -d / 2 - 0.12
    legs = mirror(box(0.06, 0.06, 0, 0.62, x, y - 0.06), box(0.07, 0.26, 0, 0.07, x, y))
    return join(box(w, d, 0, h), box(w, 0.26, 0.61, r(0.72, 0.78), 0, y), legs)


def screen(r: Choices) -> Soup:
    """A folding screen, or a board or television on a stand."""
    h, t = r(1.3, 1.9), r(0.02, 0.05)
    if r.odds(0.4):
        w, fold, count = r(0.38, 0.55), r(0.3, 0.7), r.count(3, 5)
        leaf = join(box(w, t, r(0, 0.12), h), mirror(box(0.03, t, 0, h, w / 2)))
        return join(
            *(move(turn(leaf, Z, fold * (-1) ** i), i * w * np.cos(fold)) for i in range(count))
        )
    w = r(0.6, 1.6)
    x = r.pick(w / 2, w * 0.15)
    return join(
        box(w, t, h * r(0.3, 0.6), h),
        mirror(box(0.035, 0.035, 0, h * 0.95, x), box(0.05, r(0.45, 0.6), 0, 0.04, x)),
    )


def suitcase(r: Choices) -> Soup:
    w, d, h = r(0.34, 0.52), r(0.19, 0.32), r(0.48, 0.78)
    top, y = h + r.pick(0.04, r(0.25, 0.45)), d / 2 - 0.03
    handle = tube(
        bend([(-0.08, y, h - 0.05), (-0.08, y, top), (0.08, y, top), (0.08, y, h - 0.05)], 0.03),
        0.01,
    )
    return join(
        cushion(w, d, 0.04, h, r(0.03, 0.07), 0),
        handle,
        corners(_wheel(0.03, 0.03, w / 2 - 0.06, d / 2 - 0.05)),
    )


def machine(r: Choices) -> Soup:
    """Primitives and pipes grown out of one another: no real thing, but closed and orderly."""
    size, low = np.array([r(0.25, 0.9), r(0.25, 0.7), r(0.25, 0.9)]), r.maybe(0.5, 0.08, 0.6)
    parts = [
        box(size[X], size[Y], low, low + size[Z])
        if r.odds(0.6)
        else loft(circle(20) * size[:2] / 2, [(1, low), (1, low + size[Z])])
    ]
    if low:
        parts.append(supports.four_legs(r, size[X] * 0.72, size[Y] * 0.72, low, r(0.015, 0.03)))
    symmetric = r.odds(0.65)
    for _ in range(r.count(2, 7)):
        earlier = r.pick(*parts[:1], *parts[2:])
        anchor = earlier[r.count(0, 11)].mean(0)
        a, b, c = (r.skewed(0.06, 0.45) for _ in range(3))
        shape = r.pick("box", "case", "drum", "ball", "pipe")
        if shape == "pipe":
            part = tube(
                bend([(0, 0, 0), (a, 0, 0), (a, 0, b), (a, c, b)], 0.06), r(0.012, 0.045), 8
            )
        elif shape == "ball":
            part = ball(a / 2, (0, 0, 0))
        elif shape == "drum":
            part = lathe([(a / 2, -0.02), (a / 2, b), (a * r(0.1, 0.5), b + c / 3)])
        else:
            part = box(a, b, -0.02, c) if shape == "box" else cushion(a, b, -0.02, c, 0.04)
        outwards = (np.sign(anchor[X]) or 1, np.sign(anchor[Y]) or 1, 1)
        part = part[..., r.rng.permutation(3)] * outwards + anchor
        if part[..., Z].min() > 0:
            parts.append(mirror(part) if symmetric else part)
    return join(*parts)


def fireplace(r: Choices) -> Soup:
    w, d, h = r(0.9, 1.6), r(0.25, 0.45), r(0.9, 1.25)
    jamb = w * r(0.14, 0.26)
    surround = join(
        mirror(box(jamb, d, 0, h, (w - jamb) / 2)),
        box(w, d, h * r(0.6, 0.8), h),
        box(w, 0.04, 0, h, 0, d / 2 - 0.02),
    )
    hearth = box(w + 0.06, d + 0.14, 0, r(0.03, 0.12), 0, -0.07)
    return join(surround, hearth, box(w + 0.12, d + 0.06, h, h + r(0.03, 0.08), 0, -0.03))


def crate(r: Choices) -> Soup:
    """A slatted box, or a chest bound with battens."""
    w, d, h, count = r(0.4, 1.1), r(0.3, 0.7), r(0.25, 0.75), r.count(2, 5)
    slat = h / count * r(0.3, 0.85)
    boards = repeat(rails(w, d, 0, slat, 0.015), Z, np.linspace(0, h - slat, count))
    core = box(w - 0.02, d - 0.02, 0, r.pick(0.015, h))
    return join(boards, core, corners(box(0.04, 0.04, 0, h, w / 2 - 0.025, d / 2 - 0.025)))
