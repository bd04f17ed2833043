"""Chairs with a frame or a shell. Upholstered armchairs are short sofas, in `sofas`."""

from math import pi

import numpy as np

from . import supports
from .dice import Dice
from .kit import (
    Soup,
    X,
    Y,
    Z,
    bend,
    box,
    circle,
    cushion,
    hoop,
    join,
    lathe,
    loft,
    mirror,
    move,
    pad,
    rails,
    repeat,
    rod,
    rounded,
    shell,
    slab,
    spread,
    tube,
    turn,
    upright,
)


def panel(r: Dice, w: float, z0: float, z1: float, thickness: float, bow: float) -> Soup:
    """A back rest that bows backwards between its sides, which stay at y = 0."""
    u, v = np.linspace(-1, 1, 7), np.array([0, 0.12, 0.5, 0.88, 1])[:, None]
    tall = z1 - z0 > 0.22
    crown, ease = r.maybe(0.5, 0.01, 0.07 if tall else 0.03), r.maybe(0.5, 0.03, 0.2) * tall
    x = u * (1 - ease * (2 * v - 1) ** 4) * (1 + r.maybe(0.4, -0.25, 0.12) * v * tall)
    lumbar = r.maybe(0.4, 0.005, 0.025) * np.sin(pi * v) * tall
    z = z0 + (z1 - z0) * v + crown * v * (1 - u**2)
    return shell(x * w / 2, bow * (1 - x**2) - lumbar * (1 - u**2), z, thickness)


def framed_back(r: Dice, w: float, h: float, post: float) -> Soup:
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
        across = spread(1.6 * x, r.count(2, 7))
        tops = np.interp(across, arch[3:-3, X], arch[3:-3, Z])
        spindles = (
            rod((a * 0.8, 0, 0), (a, 0, z), 0.007, 5) for a, z in zip(across, tops, strict=True)
        )
        return join(tube(arch, min(post, 0.014)), *spindles)
    if style == "oval":
        oval = upright(loft(circle(16) * (x, h * 0.42), [(0.9, -0.025), (1, 0), (0.9, 0.02)]))
        stem = rod((x * 0.75, 0, -0.02), (x * 0.6, 0, h * 0.35), post, 4)
        return join(move(oval, z=h * 0.58), mirror(stem))
    posts = mirror(rod((x, 0, -0.02), (x, 0, h + r(-0.03, 0.02)), post, r.pick(4, 8), r(0.7, 1)))
    if style == "padded":
        low, thick = r.maybe(0.6, 0.05, 0.45) * h, r(0.035, 0.08)
        return join(
            posts, move(pad(w + 0.01, thick, h - low + 0.02, r(0.01, 0.04), r(0, 0.01)), z=low)
        )
    if style == "solid":
        return join(posts, panel(r, w, h * r(0, 0.4), h, t, bow))
    depth = min(r(0.08, 0.21) if style == "rail" else r(0.035, 0.1), h * 0.7)
    rail = panel(r, w + r.maybe(0.35, 0, 0.07), h - depth, h, t, bow)
    if style == "rail":
        return join(posts, rail)
    if style == "ladder":
        count = max(2, min(r.count(2, 5), int(h / (depth + 0.025))))
        return join(posts, repeat(rail, Z, -np.arange(count) * h / (count + r(0, 0.8))))
    low, top = r.maybe(0.6, 0.04, 0.25 * h), h - depth / 2
    parts = [posts, rail, panel(r, 2 * x, low - 0.02, low + 0.02, t, bow * (low > 0))]
    if style == "cross":
        return join(*parts, mirror(rod((-x, 0, low), (x, 0, top), r(0.008, 0.014), 4)))
    count = r.pick(1, 2, 3, 3, 4, 5, 5, 6, 7)
    flat, sides = (x / count * r(0.3, 0.6) / 0.007, 4) if count < 4 or r.odds(0.4) else (1, 5)
    for a in spread(2 * x * r(0.75, 0.95), count):
        y = bow * (1 - (a / x) ** 2)
        parts.append(rod((a, y * (low > 0), low), (a, y, top), 0.007, sides, flat=flat))
    return join(*parts)


def seat(r: Dice, w: float, d: float, h: float, apron: bool) -> Soup:
    """A board or a cushion with its top at h; it reaches at least 3 cm down."""
    corner = r.weighted({0.0: 2, r(0.02, 0.07): 3, r(0.08, 0.14): 1})
    if r.odds(0.1):
        count = r.count(4, 8)
        slats = repeat(box(w, d / count * 0.8, h - 0.015, h), Y, spread(d, count))
        return join(slats, mirror(box(0.03, d, h - 0.05, h - 0.014, w / 2 - 0.02)))
    low = h - r(0.05, 0.09) if apron else h - 0.035
    t = r(0.014, 0.035)
    parts = [slab(w, d, h - t, h, corner), rails(w - 0.03, d - 0.03, low, h - t)]
    if r.odds(0.5):
        inset = r(-0.01, 0.04)
        top = h + r(0.015, 0.06)
        parts.append(cushion(w - inset, d - inset, h - t, top, r(0.012, 0.04), r(0, 0.012)))
    return join(*parts)


def arms(r: Dice, x: float, d: float, h: float, back: float, radius: float) -> Soup:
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


def base(r: Dice, w: float, d: float, h: float) -> Soup:
    """Any support that fits under the middle of a moulded or padded seat."""
    style = r.weighted(
        {"legs": 5, "spider": 3, "sled": 1.5, "star": 2, "pedestal": 1, "cantilever": 0.7}
    )
    if style == "legs":
        return supports.four_legs(r, w * 0.9, d * 0.9, h, r(0.009, 0.022), 0.9 if h > 0.55 else 0.2)
    if style == "spider":
        return supports.round_legs(
            r, (w + d) * r(0.3, 0.36), h, r(0.009, 0.018), 4, w * r(0.25, 0.42)
        )
    if style == "sled":
        return supports.sled(r, w * 0.95, d * 1.05, h, r(0.006, 0.012))
    if style == "cantilever":
        return supports.cantilever(r, w * 0.9, d * 0.9, h)
    if style == "star":
        return supports.star(r, r(0.28, 0.36), h, r.odds(0.5))
    column = supports.pedestal(r, w * r(0.42, 0.55), h)
    if h < 0.55:
        return column
    return join(column, move(hoop(0.13, h * 0.42, 0.01), y=-0.12))


def _size(r: Dice) -> tuple[float, float, float, float]:
    """Width, depth, seat height and back height, for dining, for a bar or for lounging."""
    use = r.weighted({"dining": 6.5, "bar": 1.5, "lounge": 2})
    if use == "bar":
        return r(0.36, 0.48), r(0.35, 0.44), r(0.6, 0.8), r(0.15, 0.42)
    if use == "lounge":
        return r(0.52, 0.7), r(0.5, 0.62), r(0.32, 0.42), r(0.36, 0.68)
    return r(0.39, 0.52), r(0.39, 0.49), r(0.42, 0.48), r.skewed(0.3, 0.62)


def framed(r: Dice) -> Soup:
    w, d, h, tall = _size(r)
    metal = r.odds(0.3)
    radius, lean = r(0.009, 0.014) if metal else r(0.014, 0.025), r(0.04, 0.24) + 0.15 * (h < 0.42)
    x, y, under = w / 2 - radius, d / 2 - radius, h - 0.02
    parts = [
        seat(r, w, d, h, not metal),
        move(turn(framed_back(r, w, tall, radius), X, -lean), 0, y, h),
    ]
    style = r.weighted(
        {"posts": 6, "legs": 2.5, "sled": metal * 2, "cantilever": metal * 3, "folding": 0.7}
    )
    if style == "posts":
        rake, out = r(0.01, 0.1), r.maybe(0.4, 0, 0.03)
        parts.append(_posts(r, x, y, under, radius, rake, out))
        if h < 0.5 and r.odds(0.07):
            run = np.linspace(-y - 0.12, y + 0.3, 7)
            parts.append(
                mirror(
                    tube(np.stack([0 * run + x + out, run, 0.4 * (run**2 - y * y)], 1), 0.018, 4)
                )
            )
    elif style == "legs":
        parts.append(supports.four_legs(r, w, d, under, radius, 1 if h > 0.55 else 0.5))
    elif style == "sled":
        parts.append(supports.sled(r, w, d, under, radius))
    elif style == "cantilever":
        parts.append(supports.cantilever(r, w, d, under))
    else:
        parts.append(supports.crossed(r, w, d, under, radius))
    if r.odds(0.75 if h < 0.42 else 0.25) and tall > 0.28:
        parts.append(arms(r, x, d, h, y + 0.21 * lean, radius))
    chair = join(*parts)
    chair[..., X] *= 1 - r.maybe(0.5, 0.03, 0.1) * np.clip(
        chair[..., Y] / y, -1, 1
    )  # narrower behind
    return chair


def _posts(r: Dice, x: float, y: float, h: float, radius: float, rake: float, out: float) -> Soup:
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


def moulded(r: Dice) -> Soup:
    """Seat and back in one sheet of plywood, plastic or padding, its sides curled up."""
    w, d, h, tall = _size(r)
    t, lean = r.pick(r(0.008, 0.016), r(0.025, 0.07)), r(0.1, 0.3) + 0.2 * (h < 0.42)
    knee, rear = (0, -d / 2 + 0.06, h), (0, d / 2, h - 0.01)
    top = (0, d / 2 + lean * tall, h + tall)
    curve = bend([knee, rear, top], r(0.07, 0.16))
    upper = curve[-2] + np.array([0.45, 0.85, 1])[:, None] * (curve[-1] - curve[-2])
    spine = np.concatenate([[(0, -d / 2, h - 0.015)], curve[:-1], upper])
    u, y, z = np.array([-1, -0.85, -0.5, 0, 0.5, 0.85, 1]), spine[:, Y, None], spine[:, Z, None]
    waist, head, bucket = r(0.78, 1.05), r(0.75, 1.05), r.maybe(0.45, 0.04, 0.17)
    width = np.array([0.88, 1, 1, waist, waist, waist, head, head * 0.97, head * r(0.65, 0.95)])
    curl = r(0.01, 0.05) + bucket * np.array([0, 0.15, 1, 0.9, 0.9, 1, 0.7, 0.3, 0.1])
    curl = curl[:, None] * np.abs(u) ** r(2, 3.5)
    facing = np.array([0, 0, 0.1, 0.5, 1, 1.35, 1.5, 1.6, 1.8])[:, None]
    x = u * width[:, None] * (w + bucket * 0.6) / 2
    sheet = shell(x, y - curl * np.sin(facing), z + curl * np.cos(facing), t)
    frame = slab(w * 0.62, d * 0.62, h - t / 2 - 0.015, h - t / 4, 0.05)
    return join(sheet, frame, base(r, w * 0.88, d * 0.88, h - t / 4))


def tub(r: Dice) -> Soup:
    """A back that wraps around the seat and falls to the arms."""
    w, d, h, tall = _size(r)
    w, d, t = w + r(0.04, 0.12), d + r(0.02, 0.08), r.skewed(0.02, 0.07 if h > 0.42 else 0.15)
    angle = np.linspace(-1, 1, 13) * r(1.3, 2.25)
    square = r(0.5, 1)
    x = np.sign(angle) * np.abs(np.sin(angle)) ** square * w / 2
    y = np.sign(np.cos(angle)) * np.abs(np.cos(angle)) ** square * d / 2
    rim = h + tall * (1 - r(0.05, 0.65) * np.abs(angle / angle[-1]) ** r(1.5, 3))
    grounded = h < 0.5 and t > 0.05 and r.odds(0.5)
    low = r(0.03, 0.16) if grounded else h - r(0.05, 0.13)
    flare = r(0.03, 0.25)
    plan = rounded(w, d, min(w, d) / 2 * square)
    parts = [
        loft(
            plan, [(0.92, low), (1, low + 0.02), (1, h - 0.02), (0.94, h + 0.01), (0.6, h + 0.025)]
        )
    ]
    if not grounded and r.odds(0.35):  # an open rail on spindles
        z = h + np.minimum(rim - h, r(0.2, 0.32))
        rail = np.stack([x * (1 + flare), y * (1 + flare), z], 1)
        step = r.pick(1, 2, 4)
        parts += [
            rod((a * 0.9, b * 0.9, h - 0.02), end, 0.014 if step > 2 else 0.008, 5)
            for a, b, end in zip(x[::step], y[::step], rail[::step], strict=True)
        ]
        parts.append(
            shell(rail[:, X], rail[:, Y], z + np.array([[-r(0.01, 0.09)], [0.01]]), r(0.02, 0.04))
        )
    else:
        v = np.linspace(0, 1, 4)[:, None]
        wide = 0.96 + flare * v ** r(0.6, 1.5)
        parts.append(shell(x * wide, y * wide, low + t / 2 + (rim - low - t) * v, t))
    if grounded:
        return join(*parts, supports.feet(r, w * 0.85, d * 0.85, low + 0.01))
    return join(*parts, base(r, w * 0.84, d * 0.84, low + 0.01))


def office(r: Dice) -> Soup:
    w, d, h, t = r(0.43, 0.55), r(0.42, 0.52), r(0.43, 0.56), r(0.04, 0.11)
    gap, tall, lean, thick = r.maybe(0.6, 0.04, 0.18), r(0.4, 0.75), r(0.05, 0.28), r(0.025, 0.1)
    wide = w * r(0.85, 1.02)
    if r.odds(0.6):
        back = [panel(r, wide, gap, tall, thick * 0.8, bow := r(0.02, 0.07))]
    else:
        back, bow = [move(pad(wide, thick, tall - gap, 0.04, r(0, 0.015)), z=gap)], 0
    behind = bow + thick * 0.4
    path = [(0, -d / 2, -t), (0, behind + 0.02, -t), (0, behind, (gap + tall) / 2)]
    back.append(tube(bend(path, 0.07), 0.012, 4, r(1.5, 3.5)))
    if tall > 0.55 and r.odds(0.35):
        back.append(
            move(pad(r(0.22, 0.32), 0.05, r(0.11, 0.18), 0.025), 0, bow - 0.03, tall + 0.04)
        )
        back.append(box(0.05, 0.025, tall - 0.08, tall + 0.1, 0, bow))
    parts = [cushion(w, d, h - t, h, 0.04, 0.008), move(turn(join(*back), X, -lean), 0, d / 2, h)]
    x, z = w / 2 + r(0.02, 0.05), h + r(0.16, 0.24)
    style = r.weighted({"none": 3, "tee": 4, "loop": 3})
    if style == "tee":
        post = tube(bend([(0.1, 0.03, h - t), (x, 0.03, h - t), (x, 0.03, z)], 0.05), 0.016, 4)
        parts.append(mirror(post, move(slab(r(0.05, 0.09), r(0.2, 0.28), z, z + 0.025, 0.025), x)))
    elif style == "loop":
        low, x0 = h - t / 2, w / 2 - 0.01
        path = [(x0, -r(0, 0.15), low), (x, -0.16, z), (x, d / 2, z), (x0, r(0.05, 0.2), low)]
        parts.append(mirror(tube(bend(path, 0.06), 0.011, 4, r(1.2, 2.4))))
    if r.odds(0.15):
        return join(*parts, supports.cantilever(r, w, d * 0.9, h - t + 0.01))
    return join(*parts, supports.star(r, r(0.27, 0.36), h - t, r.odds(0.9)))


def lounger(r: Dice) -> Soup:
    """Thick cushions, tipped back, slung between open side frames or on a swivel."""
    w, d, h, t = r(0.5, 0.68), r(0.5, 0.64), r(0.36, 0.45), r(0.06, 0.15)
    tall, lean, tip = r(0.42, 0.8), r(0.12, 0.42), r(0.03, 0.16)
    back = join(
        pad(w, t, tall, r(0.02, 0.07), 0.012), mirror(box(0.03, 0.03, 0, tall * 0.9, w / 2, t / 2))
    )
    body = join(
        cushion(w, d, -t, 0, r(0.02, 0.06), 0.012),
        rails(w + 0.03, d, -t - 0.03, -t + 0.02, 0.035),
        move(turn(back, X, -lean), 0, d / 2 - t / 2, -t / 2),
    )
    body = move(turn(body, X, -tip), z=h - 0.02)
    radius, arm = r(0.011, 0.024), h + r(0.12, 0.22)
    x, y, flat = w / 2 + 0.01 + radius / 2, d / 2, r(1, 1.8)
    style = r.weighted({"arch": 4, "loop": 2, "spring": 1, "armless": 2})
    if style == "armless":
        return join(body, base(r, w + 0.06, d, h - t - 0.01))
    front, rear = -y + r(0, 0.1), y - r(0, 0.15)
    path = [
        (x, -y, radius),
        (x, front, arm),
        (x, rear, arm - r(0, 0.06)),
        (x, y + r(0, 0.18), radius),
    ]
    if style == "spring":
        path = [(x, y + 0.2, radius), *path[:2], (x, y + 0.05, arm - 0.04)]
    elif style == "loop":
        path = [(x, 0, radius), *path, (x, 0, radius)]
    return join(body, mirror(tube(bend(path, r.skewed(0.02, 0.14)), radius, r.pick(4, 4, 6), flat)))


def parsons(r: Dice) -> Soup:
    """A dining chair upholstered all over."""
    w, d, h, tall = _size(r)
    low, t = h - r(0.06, 0.15), r(0.045, 0.1)
    back = (
        pad(w, t, tall + h - low, r(0.012, 0.04), 0.005)
        if r.odds(0.5)
        else panel(r, w - t, 0.02, tall + h - low, t * 0.8, r(0.02, 0.06))
    )
    body = join(
        cushion(w, d, low, h + 0.02, r(0.012, 0.04), 0.008),
        move(turn(back, X, -r(0.06, 0.22)), 0, d / 2 - t / 2, low),
    )
    if r.odds(0.35):
        return join(body, base(r, w, d, low + 0.01))
    radius = r(0.015, 0.025)
    return join(body, _posts(r, w / 2 - 0.03, d / 2 - 0.03, low + 0.01, radius, r(0.02, 0.09), 0))


def stool(r: Dice) -> Soup:
    radius, h = r(0.14, 0.21), r.pick(r(0.3, 0.5), r(0.6, 0.8))
    t = r.skewed(0.02, 0.09)
    if r.odds(0.4):
        w, d = radius * r(2, 2.6), radius * 2
        return join(
            seat(r, w, d, h, r.odds(0.6)),
            supports.four_legs(r, w, d, h - 0.01, r(0.011, 0.022), 0.75),
        )
    top = lathe(
        [(radius - 0.01, h - t), (radius, h - t * 0.7), (radius, h - t * 0.3), (radius - t / 3, h)]
    )
    if r.odds(0.3):
        return join(
            top,
            supports.pedestal(r, radius * 1.1, h - t)
            if r.odds(0.6)
            else supports.star(r, 0.27, h - t, True),
        )
    return join(
        top,
        supports.round_legs(
            r, radius * r(1, 1.45), h - t, r(0.01, 0.02), r.pick(3, 4), radius * 0.75
        ),
    )


def bench(r: Dice) -> Soup:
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
