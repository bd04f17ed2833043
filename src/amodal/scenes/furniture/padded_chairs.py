"""Chairs of shells and cushions. Armchairs are short sofas, in `sofas`."""

import numpy as np

from amodal.scenes.choices import Choices

from . import supports
from .chair_parts import base, joined_legs, panel, size
from .kit import (
    Point,
    Soup,
    X,
    Y,
    Z,
    bend,
    box,
    cushion,
    join,
    loft,
    mirror,
    move,
    pad,
    rails,
    rod,
    rounded,
    shell,
    slab,
    tube,
    turn,
)


def moulded(r: Choices) -> Soup:
    """Seat and back in one sheet of plywood, plastic or padding, its sides curled up."""
    w, d, h, tall = size(r)
    t, lean = r.pick(r(0.008, 0.016), r(0.025, 0.07)), r(0.1, 0.3) + 0.2 * (h < 0.42)
    bucket = min(r.maybe(0.45, 0.05, 0.17), tall * 0.4)
    ease = min(r(0.06, 0.1) + bucket * 0.5, tall * 0.6)  # the radius where seat turns into back
    facing = np.array([0, 0, 0, 0, 0.4, 0.8, 1.2, 1.5, 1.5, 1.5, 1.5])[:, None]
    forwards = np.array([1, 0.85, 0.45, 0, 0, 0, 0, 0, 0, 0, 0])[:, None] * (d - ease)
    upwards = np.array([0, 0, 0, 0, 0, 0, 0, 0, 0.5, 0.85, 1])[:, None] * (tall - ease)
    u, waist, head = np.array([-1, -0.85, -0.5, 0, 0.5, 0.85, 1]), r(0.75, 1.05), r(0.75, 1.05)
    waist = max(waist, bucket * 7)
    width = np.array([0.86, 0.98, 1, 1, *[waist] * 4, head, head * 0.97, head * r(0.65, 0.95)])
    sides = r(0.005, 0.045) + bucket * np.array(
        [0, 0.3, 0.8, 1, 0.9, 0.85, 0.85, 0.8, 0.5, 0.2, 0.1]
    )
    curl = sides[:, None] * np.abs(u) ** r(2, 3.5)
    y = d / 2 - ease - forwards + (ease - curl * 0.8) * np.sin(facing) + lean * upwards
    z = h + ease - (ease - curl) * np.cos(facing) + upwards
    z[0] -= 0.015
    sheet = shell(u * width[:, None] * (w + bucket * 0.6) / 2, y, z, t)
    frame = slab(w * 0.66, d * 0.66, h - t / 2 - 0.015, h - t / 4, 0)
    return join(sheet, frame, base(r, w * 0.76, d * 0.76, h - t / 2))


def tub(r: Choices) -> Soup:
    """A back that wraps around the seat and falls to the arms."""
    w, d, h, tall = size(r)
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


def office(r: Choices) -> Soup:
    w, d, h, t = r(0.43, 0.55), r(0.42, 0.52), r(0.43, 0.56), r(0.04, 0.11)
    gap, tall, lean, thick = r.maybe(0.6, 0.04, 0.18), r(0.4, 0.75), r(0.05, 0.28), r(0.025, 0.1)
    wide = w * r(0.85, 1.02)
    if r.odds(0.6):
        back = [panel(r, wide, gap, tall, thick * 0.8, bow := r(0.02, 0.07))]
    else:
        back, bow = [move(pad(wide, thick, tall - gap, 0.04, r(0, 0.015)), z=gap)], 0
    behind = bow + thick * 0.4
    path: list[Point] = [(0, -d / 2, -t), (0, behind + 0.02, -t), (0, behind, (gap + tall) / 2)]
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


def lounger(r: Choices) -> Soup:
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


def parsons(r: Choices) -> Soup:
    """A dining chair upholstered all over."""
    w, d, h, tall = size(r)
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
    return join(
        body, joined_legs(r, w / 2 - 0.03, d / 2 - 0.03, low + 0.01, radius, r(0.02, 0.09), 0)
    )


def chaise(r: Choices) -> Soup:
    """A long chair to lie in."""
    w, h, t, lean = r(0.55, 0.72), r(0.28, 0.38), r(0.03, 0.12), r(0.5, 1.1)
    knee, long = r.maybe(0.5, 0.05, 0.15), r(0.6, 0.8)
    head = (0, 0.35 + long * np.sin(lean), h + long * np.cos(lean))
    spine = bend([(0, -r(0.7, 0.9), h), (0, -0.25, h + knee), (0, 0.35, h), head], 0.15)
    sheet = shell(np.linspace(-w, w, 3) / 2, spine[:, Y, None], spine[:, Z, None], t)
    frame = join(box(w, 1.2, h - 0.05, h), supports.feet(r, w, 1.2, h - 0.04))
    props = mirror(box(0.025, 0.03, h - 0.04, h + knee * 0.8, w / 2 - 0.013, -0.25))
    return join(sheet, props, move(frame, y=-0.12))
