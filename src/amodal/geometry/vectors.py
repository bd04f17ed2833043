"""3-vectors as tuples, which compiled loops keep in registers."""

import numba
import numpy as np

Vector = tuple[float, float, float]

# Fused multiply-adds only: a caller's own fastmath would be inherited, and drop tests for NaN.
inlined = numba.njit(cache=True, fastmath={"contract"}, error_model="numpy", forceinline=True)


@numba.njit(cache=True, inline="always")  # which also spares counting references to `rows`
def vector(rows: np.ndarray, row: int) -> Vector:
    return np.float64(rows[row, 0]), np.float64(rows[row, 1]), np.float64(rows[row, 2])


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def plus_scaled(a: Vector, b: Vector, factor: float) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inlined
def inner(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def to_triangle(point: Vector, a: Vector, b: Vector, c: Vector) -> Vector:
    """From a point to the closest point of a triangle, which may have no area."""
    a, b, c = minus(a, point), minus(b, point), minus(c, point)
    u, v = minus(b, a), minus(c, a)
    uu, uv, vv, au, av = inner(u, u), inner(u, v), inner(v, v), inner(a, u), inner(a, v)
    area, s, t = uu * vv - uv * uv, uv * av - vv * au, uv * au - uu * av
    if (min(s, t, area - s - t) >= 0) & (area > 1e-12 * uu * vv):  # one branch, seldom taken
        return plus_scaled(plus_scaled(a, u, s / area), v, t / area)
    return _shorter(_shorter(_to_edge(a, b), _to_edge(b, c)), _to_edge(c, a))


@inlined
def _to_edge(a: Vector, b: Vector) -> Vector:
    """From the origin."""
    edge = minus(b, a)
    share = -inner(a, edge) / max(inner(edge, edge), 1e-300)
    return plus_scaled(a, edge, min(max(share, 0.0), 1.0))


@inlined
def _shorter(a: Vector, b: Vector) -> Vector:
    return b if inner(b, b) < inner(a, a) else a
