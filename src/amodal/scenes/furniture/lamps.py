"""Floor and table lamps."""

import numpy as np

from amodal.scenes.choices import Choices

from .kit import Soup, X, ball, bend, circle, disc, join, lathe, loft, move, radial, rod, tube, turn


def _shade(r: Choices, radius: float) -> Soup:
    """A shade held at the origin, with its bulb and spokes."""
    style = r.weighted({"drum": 4, "cone": 4, "dome": 2, "globe": 1, "bowl": 0.7})
    if style == "globe":
        return ball(radius * 0.8, (0, 0, radius * 0.6))
    h, top = radius * r(0.9, 1.7), r(0.4, 0.85)
    shapes: dict[str, list[float]] = {
        "drum": [1, 1, 1],
        "cone": [1, (1 + top) / 2, top],
        "dome": [1, 0.82, 0.2],
        "bowl": [0.15, 0.7, 1],
    }
    heights = np.array([-0.5, 0, 0.4]) * h * (0.7 if style in ("dome", "bowl") else 1)
    outer = np.stack([np.multiply(shapes[style], radius), heights], 1)
    sides = 4 if style in ("drum", "cone") and r.odds(0.15) else 20
    wall = loft(
        circle(sides), np.concatenate([outer, outer[::-1] - np.array([0.004, 0]), outer[:1]]), False
    )
    return join(
        wall, radial(rod((0, 0, 0), (outer[1, 0], 0, 0), 0.003, 4), 4), ball(0.03, (0, 0, 0.02))
    )


def _jointed(r: Choices, h: float, reach: float, shade: float, ease: float) -> Soup:
    elbow = (0, r(0, 0.1) * reach, h * r(0.7, 1))
    path = bend([(0, 0, 0), elbow, (0, -reach * 0.8, h), (0, -reach, h - shade)], ease)
    head = move(turn(_shade(r, shade), X, -r.maybe(0.5, 0.2, 0.7)), 0, -reach, h - shade)
    return join(tube(path, r(0.007, 0.013)), head)


def floor_lamp(r: Choices) -> Soup:
    h, radius, stem = r(1.2, 1.75), r(0.13, 0.26), r(0.009, 0.02)
    wide = r(0.12, 0.19)
    foot = lathe([(wide, 0), (wide, r(0.012, 0.03)), (stem, r(0.03, 0.07))], r.pick(4, 20, 20, 20))
    style = r.weighted({"pole": 5, "tripod": 2.5, "arc": 1.2, "reading": 2, "column": 0.6})
    if style == "arc":
        return join(foot, _jointed(r, h + 0.35, r(0.6, 1.3), radius * 0.85, 1))
    if style == "reading":
        return join(foot, _jointed(r, h, r(0.22, 0.5), r(0.07, 0.14), r(0.02, 0.2)))
    if style == "column":
        profile = [(radius * 0.5, 0.03), (radius * r(0.5, 0.8), h / 2), (radius * 0.5, h)]
        return join(foot, lathe(profile, r.pick(4, 16)))
    hub = 0.0
    if style == "tripod":
        hub = h * r(0.45, 0.9)
        foot = radial(rod((0, 0.01, hub), (0, r(0.22, 0.38), 0), stem, 6, r(0.7, 1)), 3)
    return join(foot, disc(stem, hub, h, 8), move(_shade(r, radius), z=h))


def table_lamp(r: Choices) -> Soup:
    h, wide = r(0.24, 0.52), r(0.05, 0.09)
    if r.odds(0.3):
        return join(
            disc(wide + 0.02, 0, 0.02),
            _jointed(r, h + 0.08, r(0.12, 0.3), r(0.05, 0.09), r(0.01, 0.1)),
        )
    body = r.pick((0.012, 0.012), (wide * r(0.9, 1.5), wide * r(0.4, 1.2)))
    profile = [
        (wide, 0),
        (wide, 0.015),
        (body[0], h * 0.15),
        (body[1], h * 0.45),
        (0.012, h * 0.65),
        (0.012, h),
    ]
    return join(lathe(profile, 12), move(_shade(r, h * r(0.28, 0.42)), z=h))
