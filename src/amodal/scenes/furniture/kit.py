"""Closed parts as triangle soups (t, 3, 3), and ways to place and repeat them.

Upright parts take a width (x), a depth (y), the heights of their bottom and top, and a centre.
"""

from functools import cache
from math import cos, hypot, pi, sin

import numpy as np
from numpy.typing import ArrayLike

Soup = np.ndarray
Point = tuple[float, float, float]
X, Y, Z = range(3)


@cache
def circle(sides: int) -> np.ndarray:
    """A polygon (sides, 2) about the unit circle; four sides give an axis-aligned square."""
    angle = (np.arange(sides) + 0.5) * 2 * pi / sides
    return np.stack([np.cos(angle), np.sin(angle)], 1) * (2**0.5 if sides == 4 else 1)


@cache
def _faces(rings: int, sides: int, capped: bool) -> np.ndarray:
    here = np.arange(rings * sides).reshape(rings, sides)
    ahead = np.roll(here, -1, 1)
    faces = [
        np.stack([here[:-1], ahead[:-1], ahead[1:]], -1),
        np.stack([here[:-1], ahead[1:], here[1:]], -1),
    ]
    if capped:
        ends = here[[0, -1]]
        faces.append(np.stack(np.broadcast_arrays(ends[:, :1], ends[:, 1:-1], ends[:, 2:]), -1))
    return np.concatenate([face.reshape(-1, 3) for face in faces])


def sweep_loops(rings: np.ndarray, capped: bool = True) -> Soup:
    """The surface through a stack of loops (rings, sides, 3). Capped loops must be convex."""
    return rings.reshape(-1, 3).take(_faces(*rings.shape[:2], capped), 0)


def loft(outline: np.ndarray, profile: ArrayLike, capped: bool = True) -> Soup:
    """An outline (sides, 2) swept upwards through a profile of (scale, z) pairs."""
    profile = np.asarray(profile)
    rings = np.empty((len(profile), len(outline), 3))
    rings[..., :2] = profile[:, :1, None] * outline
    rings[..., 2] = profile[:, 1:]
    return sweep_loops(rings, capped)


def lathe(profile: ArrayLike, sides: int = 16) -> Soup:
    """A solid of revolution through (radius, z) pairs."""
    return loft(circle(sides), profile)


def disc(radius: float, z0: float, z1: float, sides: int = 20) -> Soup:
    return lathe([(radius, z0), (radius, z1)], sides)


def hoop(radius: float, z: float, thickness: float, sides: int = 16) -> Soup:
    return loft(
        circle(sides), np.add(circle(5)[[0, 1, 2, 3, 4, 0]] * thickness, (radius, z)), False
    )


def ball(radius: float, at: Point) -> Soup:
    return lathe(circle(12)[[9, 10, 11, 0, 1, 2]] * radius, 10) + at


def rounded(w: float, d: float, corner: float) -> np.ndarray:
    """The outline of a rectangle with round corners."""
    if corner == 0:
        return circle(4) * (w / 2, d / 2)
    corner = min(corner, w / 2, d / 2)
    arc = circle(16 if corner < 0.15 else 32)
    return arc * corner / arc.max() + np.sign(arc) * (w / 2 - corner, d / 2 - corner)


def slab(w: float, d: float, z0: float, z1: float, corner: float) -> Soup:
    return loft(rounded(w, d, corner), [(1, z0), (1, z1)])


_CUBE = slab(1, 1, 0, 1, 0)


def box(w: float, d: float, z0: float, z1: float, x: float = 0, y: float = 0) -> Soup:
    return move(_CUBE * (w, d, z1 - z0), x, y, z0)


def _cushion_template() -> tuple[np.ndarray, np.ndarray]:
    """Each corner of a rounded box is a point of its core plus a direction to round it in."""
    around = np.radians([0, 45, 90, 90, 90, 135, 180, 180, 180, 225, 270, 270, 270, 315, 0, 0])
    side = np.repeat([(1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0)],
                     [3, 1] * 4, 0)  # fmt: skip
    lift = np.radians([-90, -90, -90, -45, 0, 0, 45, 90, 90, 90])
    core = loft(side, np.stack([[0, 0.6, 1, 1, 1, 1, 1, 1, 0.6, 0], [-1] * 5 + [1] * 5], 1), False)
    outwards = np.stack([np.cos(around), np.sin(around)], 1)
    return core, loft(outwards, np.stack([np.cos(lift), np.sin(lift)], 1), False)


_CORE, _ROUNDING = _cushion_template()
_DOME = _CORE * (0, 0, 1) * (1 - np.abs(_CORE[..., :2]) ** 2.5).prod(-1, keepdims=True)


def cushion(w: float, d: float, z0: float, z1: float, edge: float, puff: float = 0) -> Soup:
    """A box with edges rounded to a radius, whose top and bottom bulge by `puff`."""
    half = np.array([w, d, z1 - z0]) / 2
    edge = min(edge, w / 2, d / 2, (z1 - z0) / 2)
    return move(_CORE * (half - edge) + _ROUNDING * edge + _DOME * puff, z=(z0 + z1) / 2)


def upright(part: Soup) -> Soup:
    """Swap y and z, so that what lay flat faces the front."""
    return part[..., [X, Z, Y]]


def pad(w: float, thickness: float, h: float, edge: float, puff: float = 0) -> Soup:
    """A cushion standing on its long edge at the origin."""
    return move(upright(cushion(w, h, -thickness / 2, thickness / 2, edge, puff)), z=h / 2)


def _across(x: float, y: float, z: float) -> tuple[Point, Point]:
    """Two unit normals of a direction; the first is as near the x axis as it can be."""
    length = hypot(x, y, z) or 1.0
    x, y, z = x / length, y / length, z / length
    u = (1 - x * x, -x * y, -x * z) if abs(x) < 0.95 else (-y * x, 1 - y * y, -y * z)
    length = hypot(*u)
    a, b, c = u[0] / length, u[1] / length, u[2] / length
    return (a, b, c), (y * c - z * b, z * a - x * c, x * b - y * a)


def rod(
    a: Point, b: Point, radius: float, sides: int = 8, taper: float = 1, flat: float = 1
) -> Soup:
    """A straight bar. `taper` scales the end at b, and `flat` the width along x."""
    section = circle(sides) * (radius * flat, radius) @ _across(*np.subtract(b, a).tolist())
    return sweep_loops(np.array([section + a, section * taper + b]))


def tube(path: ArrayLike, radius: float, sides: int = 6, flat: float = 1) -> Soup:
    """A bar bent along a path (n, 3); `flat` scales its width along x."""
    path = np.asarray(path, float)
    steps = path[1:] - path[:-1]
    steps /= np.sqrt((steps * steps).sum(1, keepdims=True)) + 1e-9
    tangents = np.concatenate([steps[:1], steps[1:] + steps[:-1], steps[-1:]]).tolist()
    a, b, c = _across(*tangents[0])[0]
    frames = []
    for x, y, z in tangents:  # carry the frame along, so that the section never twists
        u = (y * c - z * b, z * a - x * c, x * b - y * a)
        length = hypot(*u) or 1.0
        d, e, f = u[0] / length, u[1] / length, u[2] / length
        a, b, c = e * z - f * y, f * x - d * z, d * y - e * x
        length = hypot(a, b, c) or 1.0
        a, b, c = a / length, b / length, c / length
        frames.append(((a, b, c), (d, e, f)))
    return sweep_loops(circle(sides) * (radius * flat, radius) @ np.array(frames) + path[:, None])


def bend(path: ArrayLike, reach: float) -> np.ndarray:
    """A path with each corner eased into a curve that starts up to `reach` before it."""
    path = np.asarray(path, float)
    steps = path[1:] - path[:-1]
    steps *= np.minimum(0.48, reach / (np.sqrt((steps * steps).sum(1, keepdims=True)) + 1e-9))
    t = np.array([0, 1 / 3, 2 / 3, 1])[:, None]
    curves = path[1:-1, None] - (1 - t) ** 2 * steps[:-1, None] + t**2 * steps[1:, None]
    return np.concatenate([path[:1], curves.reshape(-1, path.shape[1]), path[-1:]])


def shell(x: ArrayLike, y: ArrayLike, z: ArrayLike, thickness: float) -> Soup:
    """A curved sheet with eased edges. Its coordinates broadcast to a grid (rows, columns)."""
    grid = np.stack(np.broadcast_arrays(x, y, z), -1)
    along, across = np.gradient(grid, axis=(0, 1))
    normal = np.cross(along, across)
    for vectors in (along, across, normal):
        vectors *= thickness / 2 / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-12)
    left, right = (grid - across * 0.7)[:, :1], (grid + across * 0.7)[:, -1:]
    middle = np.concatenate([left, grid, right], 1)
    offset = np.concatenate([normal[:, :1] * 0.55, normal, normal[:, -1:] * 0.55], 1)
    first, last = along[[0, -1]][:, None, [0, *range(grid.shape[1]), -1]] * 0.7
    middle = np.concatenate([*[middle[:1] - first] * 2, middle, *[middle[-1:] + last] * 2])
    rim = np.array([0, 0.55])[:, None, None]  # the outermost loops are pressed shut
    offset = np.concatenate([offset[0] * rim, offset, offset[-1] * rim[::-1]])
    return sweep_loops(np.concatenate([middle + offset, (middle - offset)[:, ::-1]], 1), False)


def join(*parts: Soup) -> Soup:
    return np.concatenate(parts) if parts else np.empty((0, 3, 3))


def move(part: Soup, x: float = 0, y: float = 0, z: float = 0) -> Soup:
    return np.add(part, (x, y, z))


def mirror(*parts: Soup, axis: int = X) -> Soup:
    """The parts and their reflection."""
    both = join(*parts, *parts)
    both[len(both) // 2 :, :, axis] *= -1
    return both


def corners(*parts: Soup) -> Soup:
    return mirror(mirror(*parts), axis=Y)


def turn(part: Soup, axis: int, angle: float) -> Soup:
    """Rotate about an axis through the origin. About X, a negative angle leans a part back."""
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[i, i] = matrix[j, j] = cos(angle)
    matrix[i, j], matrix[j, i] = sin(angle), -sin(angle)
    return (part.reshape(-1, 3) @ matrix).reshape(part.shape)


def radial(part: Soup, count: int, phase: float = 0) -> Soup:
    return join(*(turn(part, Z, phase + 2 * pi * i / count) for i in range(count)))


def repeat(part: Soup, axis: int, offsets: ArrayLike) -> Soup:
    copies = np.repeat(part[None], np.size(offsets), 0)
    copies[..., axis] += np.reshape(offsets, (-1, 1, 1))
    return copies.reshape(-1, 3, 3)


def evenly_spaced(length: float, count: int) -> np.ndarray:
    """The centres of equal shares of a length that is centred on zero."""
    return (np.arange(count) - (count - 1) / 2) * length / count


def rails(w: float, d: float, z0: float, z1: float, t: float = 0.02) -> Soup:
    """Four boards on edge around a rectangle."""
    return join(
        mirror(box(t, d, z0, z1, (w - t) / 2)), mirror(box(w, t, z0, z1, 0, (d - t) / 2), axis=Y)
    )
