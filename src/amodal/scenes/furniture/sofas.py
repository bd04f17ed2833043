"""Upholstered seating: armchairs, sofas, sectionals and ottomans."""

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
    lathe,
    loft,
    mirror,
    move,
    pad,
    repeat,
    rounded,
    shell,
    tube,
    turn,
    upright,
)


def pillow(r: Choices, w: float, h: float) -> Soup:
    return pad(w, 0.04, h, 0.02, r(0.035, 0.06))


def _arm(r: Choices, t: float, d: float, low: float, top: float, edge: float) -> Soup:
    """The arm on the +x side, centred on the origin in plan."""
    style = r.weighted(
        {"square": 5, "rolled": 2.5, "sloped": 2, "flared": 2, "round": 1.5, "frame": 3 * (t < 0.1)}
    )
    if style == "frame":
        x = 0.012 - t / 2
        path = [
            (x, 0.04 - d / 2, low),
            (x, 0.04 - d / 2, top),
            (x, d / 2 - 0.08, top),
            (x, d / 2 - 0.08, low),
        ]
        return tube(bend(path, r(0.02, 0.1)), 0.016, 4, r(1, 2))
    if style == "round":  # seen from the side, the front falls away in a curve
        side = bend([(-d / 2, low), (-d / 2, top), (d / 2, top)], r(0.1, 0.3))
        outline = np.concatenate([side, [(d / 2, low)]]) - [0, (low + top) / 2]
        profile = [(0.94, -t / 2), (1, -t / 4), (1, t / 4), (0.94, t / 2)]
        return move(loft(outline, profile)[..., [Z, X, Y]], z=(low + top) / 2)
    arm = cushion(t, d, low, top, edge * r(1, 2))
    rise = (arm[..., Z] - low) / (top - low)
    if style == "rolled":
        radius = t / 2 + r(0.015, 0.04)
        roll = lathe([(radius - 0.015, -d / 2), (radius, 0.015 - d / 2), (radius * 0.9, d / 2)], 12)
        return join(arm, move(upright(roll), radius - t / 2 - 0.005, 0, top - radius * 0.7))
    if style == "sloped":
        arm[..., Z] += rise * (arm[..., Y] / d + 0.3) * r(0.06, 0.25)
    elif style == "flared":
        arm[..., X] += rise * r(0.03, 0.1)
    return arm


def _upholstered(
    r: Choices, seats: int, each: float, d: float, tall: float, wings: bool = False
) -> Soup:
    """Seats of width `each` side by side, with a back that rises to `tall`."""
    w, h, edge = seats * each, r(0.39, 0.48), r.skewed(0.015, 0.07)
    low = r.weighted({r(0.0, 0.06): 4, r(0.08, 0.18): 4, r(0.18, 0.26): 1.5})
    deck = max(h - r(0.1, 0.18), low + 0.05)
    t, arm = r(0.08, 0.2), r.skewed(0.07, 0.3 if seats > 1 else 0.26) * (wings or r.odds(0.92))
    lean, outer = r.maybe(0.7, 0.03, 0.2), w + 2 * arm
    back = pad(outer - r.pick(0, 1.6 * arm, 0.02), t, tall - low, edge * 1.5)
    back[..., Y] += back[..., Z] * lean
    back[..., Z] *= 1 + r.maybe(0.2, 0.02, 0.09) * (1 - (2 * back[..., X] / outer) ** 2)
    parts = [
        cushion(w + 1.6 * arm, d - 0.02, low, deck, min(edge, 0.025)),
        move(back, 0, (d - t) / 2, low),
    ]
    parts.append(supports.feet(r, w + 1.6 * arm - 0.02, d - 0.04, low + 0.015))
    pieces = seats if r.odds(0.75) else 1
    at, puff = evenly_spaced(w, pieces), r(0.003, 0.025)
    seat = cushion(w / pieces, d - t, deck - 0.01, h, edge * 1.2, puff)
    parts.append(repeat(move(seat, y=-t / 2 - r(0, 0.02)), X, at))
    face = d / 2 - t + lean * (h - low)
    if r.odds(0.7 if seats > 1 else 0.5):
        thick, slope = r(0.1, 0.2), lean + r(0.03, 0.18)
        loose = pad(w / pieces, thick, tall - h + r(0, 0.12), edge * 1.6, puff * 1.5)
        parts.append(repeat(move(turn(loose, X, -slope), 0, face - thick * 0.45, h - 0.02), X, at))
        face -= thick
    if arm:
        top, short = min(tall, h + r(0.1, 0.3)), r.maybe(0.2, 0.03, 0.14)
        parts.append(
            mirror(move(_arm(r, arm, d - short, low, top, edge), (w + arm) / 2, short / 2))
        )
    if wings:
        wing = turn(cushion(0.07, r(0.2, 0.3), h + 0.1, tall - 0.02, 0.035), Z, r(0, 0.3))
        wing[..., Y] += (wing[..., Z] - low) * lean
        parts.append(mirror(move(wing, w / 2 + 0.02, d / 2 - t - 0.05)))
    if seats > 1 and r.odds(0.3):
        length, x = r(0.5, 0.85), r.pick(-1, 1) * (w - each) / 2
        chaise = join(
            cushion(each, length + 0.14, low, deck, 0.02),
            cushion(each, length + 0.1, deck - 0.01, h, edge * 1.2, puff),
            supports.feet(r, each, length, low + 0.015),
        )
        if seats > 2:
            parts.append(move(chaise, x, 0.05 - (d + length) / 2))
    if r.odds(0.35 if seats > 1 else 0.15):
        size = r(0.33, 0.48)
        scatter = turn(
            turn(pillow(r, size, size * r(0.7, 1)), X, -r(0.25, 0.5)), Z, -r(0, 0.6) * (seats > 1)
        )
        scatter = move(scatter, (w / 2 - size / 2) * (seats > 1), face - 0.1, h - 0.02)
        parts.append(mirror(scatter) if seats > 1 and r.odds(0.7) else scatter)
    return join(*parts)


def armchair(r: Choices) -> Soup:
    high = r.odds(0.35)
    tall = r(0.92, 1.12) if high else r(0.66, 0.9)
    return _upholstered(r, 1, r(0.48, 0.7), r(0.66, 0.96), tall, high and r.odds(0.55))


def sofa(r: Choices) -> Soup:
    return _upholstered(r, r.pick(2, 2, 2, 3, 3, 3, 4), r(0.55, 0.8), r(0.75, 1.02), r(0.64, 0.96))


def sectional(r: Choices) -> Soup:
    """Two runs of equal modules that meet in a corner."""
    d, h, low, t = r(0.78, 0.98), r(0.39, 0.46), r(0.03, 0.14), r(0.15, 0.28)
    tall, edge, arm = r(0.66, 0.88), r(0.02, 0.06), r(0.1, 0.24)

    def run(length: float) -> Soup:  # from the corner at the origin along +x
        count = r.count(1, 2)
        seats = repeat(
            cushion((length - d) / count, d, h - 0.15, h, edge), X, evenly_spaced(length - d, count)
        )
        end = cushion(arm, d, low, h + 0.17, edge)
        body = join(
            cushion(length, d, low, h - 0.14, 0.02),
            move(cushion(length, t, low, tall, edge), y=(d - t) / 2),
            corners(box(0.05, 0.05, 0, low + 0.01, length / 2 - 0.06, d / 2 - 0.06)),
        )
        return move(
            join(body, move(seats, d / 2), move(end, (length + arm) / 2 - 0.01)), length / 2, -d / 2
        )

    corner = move(cushion(d, d, h - 0.15, h, edge), d / 2, -d / 2)
    long, short = run(r(2, 2.8)), run(r(1.5, 2.3))
    return join(long, short[..., [Y, X, Z]] * (-1, -1, 1), corner) * (r.pick(-1, 1), 1, 1)


def futon(r: Choices) -> Soup:
    w, d, h, t = r(1.3, 2), r(0.55, 0.7), r(0.38, 0.45), r(0.1, 0.2)
    back = move(
        turn(pad(w, t, r(0.45, 0.65), 0.05, 0.01), X, -r(0.2, 0.45)), 0, d / 2 - 0.02, h - t * 0.7
    )
    return join(
        cushion(w, d + t / 2, h - t, h, 0.05, 0.01),
        back,
        supports.feet(r, w - 0.06, d, h - t + 0.01),
    )


def ottoman(r: Choices) -> Soup:
    w, h, edge = r(0.36, 0.8), r(0.33, 0.48), r(0.02, 0.08)
    if r.odds(0.35):
        radius = w / 2
        return lathe(
            [
                (radius - edge, 0),
                (radius - edge / 4, edge / 2),
                (radius, h / 2),
                (radius - edge / 4, h - edge / 2),
                (radius - edge, h),
                (radius / 3, h + 0.015),
            ],
            20,
        )
    long, low = w * r.pick(1, r(1.1, 2)), r.pick(r(0.02, 0.06), r(0.1, h - 0.1))
    return join(
        cushion(long, w, low, h, edge, 0.008), supports.feet(r, long - edge, w - edge, low + 0.02)
    )


def _wrapped(r: Choices, w: float) -> Soup:
    """Back and arms as one padded wall, perhaps with a rolled top, around a deep seat."""
    d, h, low, t = r(0.65, 0.88), r(0.4, 0.47), r.skewed(0.02, 0.2), r(0.08, 0.2)
    x, y, corner = (w - t) / 2, (d - t) / 2, r(0.12, 0.4)
    half = bend([(0, y), (x, y), (x, -y)], corner * 1.5)
    half = np.insert(half, -1, (half[-2] + half[-1]) / 2, 0)
    plan = np.concatenate([half[:0:-1] * [-1, 1], half])
    arm = h + r(0.14, 0.3)
    rim = arm + r.maybe(0.7, 0.05, 0.35) * ((plan[:, Y] / y + 1) / 2) ** r(1, 4) - t / 2
    v = np.linspace(0, 1, 4)[:, None]
    flare = r.maybe(0.7, 0.02, 0.1) * v**2
    wall = plan[:, X] * (1 + flare / x), plan[:, Y] + flare * (plan[:, Y] / y + 1) / 2
    parts = [shell(*wall, low + t / 2 + (rim - low - t / 2) * v, t)]
    if r.odds(0.4):
        parts.append(tube(np.stack([wall[X][-1], wall[Y][-1], rim], 1), t / 2 + r(0.01, 0.035), 10))
    count, deck = max(1, round(w / r(0.7, 1.5))), h - r(0.08, 0.15)
    seat = move(
        cushion((w - t * 1.5) / count, d - t, deck - 0.01, h, 0.05, r(0.005, 0.025)), y=-t / 2
    )
    parts += [
        loft(rounded(w - t, d - t / 2, corner / 2), [(1, low), (1, deck)]),
        repeat(seat, X, evenly_spaced(w - t * 1.5, count)),
    ]
    return join(*parts, supports.feet(r, w - t - corner / 4, d - t, low + 0.02))


def club_chair(r: Choices) -> Soup:
    return _wrapped(r, r(0.68, 1))


def curved_sofa(r: Choices) -> Soup:
    return _wrapped(r, r(1.25, 2.3))


def recliner(r: Choices) -> Soup:
    """Overstuffed, with a high back in rolls and perhaps its foot rest out."""
    w, d, h, arm = r(0.5, 0.62), r(0.75, 0.9), r(0.44, 0.52), r(0.12, 0.22)
    rolls, tall = r.count(1, 3), r(0.55, 0.72)
    back = repeat(
        pad(w + arm * r(0, 1.2), r(0.16, 0.24), tall / rolls + 0.07, 0.08, 0.015),
        Z,
        np.arange(rolls) * tall / rolls,
    )
    parts = [
        box(w + arm, d - 0.08, 0, 0.1),
        cushion(w + 0.02, d, 0.05, h, 0.07, 0.01),
        move(turn(back, X, -r(0.15, 0.5)), 0, d / 2 - 0.16, h - 0.12),
        mirror(move(_arm(r, arm, d, 0.04, h + r(0.12, 0.2), 0.04), (w + arm) / 2)),
    ]
    if r.odds(0.25):
        rest = turn(cushion(w, 0.45, -0.05, 0.05, 0.04), X, r(0, 0.6))
        parts.append(move(rest, 0, -d / 2 - 0.15, h - 0.18))
    return join(*parts)
