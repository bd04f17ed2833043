"""A z-buffer whose pixels are arbitrary rays from one eye, so that every hit is exact.

Rays are binned on the six faces of a cube about the eye. Triangles are drawn with homogeneous edge
functions (Olano and Greer, 1997), which need no clipping of those that pass behind the eye.

Embree casts as fast, but must first build a hierarchy, and most scenes are looked at only once or
twice: 70,000 rays at the demo's room take 7 ms here, and 16 ms there.
"""

import math

import numba
import numpy as np

NEAR = 1e-3  # metres


def cast(triangles: np.ndarray, eye: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the first triangle along each of the (n, 3) non-zero rays.

    Returns `reach`, such that the hit is `eye + reach * ray`, and the triangle's index. A miss
    gives infinity and -1.
    """
    rays = np.ascontiguousarray(rays, np.float32)
    count = len(rays)
    spots = np.empty((count, 2))
    sides = np.empty(count, np.int32)
    windows = np.tile([np.inf, -np.inf, np.inf, -np.inf], (6, 1))
    counts = np.zeros(6, np.int64)
    _project(rays, spots, sides, windows, counts)

    widths = np.ceil(np.sqrt(counts / 2)).astype(np.int64)  # about two rays a bin
    first_bins = np.cumsum(widths**2) - widths**2
    starts = np.zeros((widths**2).sum() + 2, np.int32)
    order = np.empty(count, np.int32)
    pixels = np.zeros((3, count))  # u, v and inverse depth, in the order of the bins
    _bin(spots, sides, windows, widths, first_bins, starts, order, pixels)

    triangles, eye = np.ascontiguousarray(triangles, np.float32), np.array(eye, np.float64)
    drawn = np.full(count, -1, np.int32)
    for side in np.flatnonzero(counts).tolist():
        bins = starts[first_bins[side] :]
        _draw(triangles, eye, side, windows[side], widths[side], bins, pixels, drawn)

    reach, faces = np.empty(count, np.float32), np.empty(count, np.int32)
    _unbin(rays, order, pixels, drawn, reach, faces)
    return reach, faces


@numba.njit(cache=True, error_model="numpy")
def _project(
    rays: np.ndarray, spots: np.ndarray, sides: np.ndarray, windows: np.ndarray, counts: np.ndarray
) -> None:
    for i in range(len(rays)):
        x, y, z = rays[i, 0] * 1.0, rays[i, 1] * 1.0, rays[i, 2] * 1.0
        side, u, v, w = 0, y, z, x
        if abs(y) > abs(w):
            side, u, v, w = 2, z, x, y
        if abs(z) > abs(w):
            side, u, v, w = 4, x, y, z
        side += w < 0
        u, v = u / abs(w), v / abs(w)
        spots[i, 0], spots[i, 1], sides[i] = u, v, side
        counts[side] += 1
        windows[side, 0] = min(windows[side, 0], u - 1e-6)
        windows[side, 1] = max(windows[side, 1], u + 1e-6)
        windows[side, 2] = min(windows[side, 2], v - 1e-6)
        windows[side, 3] = max(windows[side, 3], v + 1e-6)


@numba.njit(cache=True, error_model="numpy")
def _bin(
    spots: np.ndarray,
    sides: np.ndarray,
    windows: np.ndarray,
    widths: np.ndarray,
    first_bins: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    pixels: np.ndarray,
) -> None:
    """A counting sort; `sides` is overwritten with each ray's bin."""
    for i in range(len(spots)):
        s = sides[i]
        column = int((spots[i, 0] - windows[s, 0]) / (windows[s, 1] - windows[s, 0]) * widths[s])
        row = int((spots[i, 1] - windows[s, 2]) / (windows[s, 3] - windows[s, 2]) * widths[s])
        sides[i] = first_bins[s] + row * widths[s] + column
        starts[sides[i] + 2] += 1
    for i in range(len(starts) - 1):
        starts[i + 1] += starts[i]
    for i in range(len(spots)):
        slot = starts[sides[i] + 1]
        starts[sides[i] + 1] += 1
        order[slot], pixels[0, slot], pixels[1, slot] = i, spots[i, 0], spots[i, 1]


@numba.njit(cache=True, error_model="numpy")
def _draw(
    triangles: np.ndarray,
    eye: np.ndarray,
    side: int,
    window: np.ndarray,
    width: int,
    starts: np.ndarray,
    pixels: np.ndarray,
    drawn: np.ndarray,
) -> None:
    k, sign = side // 2, 1.0 - 2 * (side % 2)
    i, j = (k + 1) % 3, (k + 2) % 3
    u0, u1, v0, v1 = window[0], window[1], window[2], window[3]
    across, down = width / (u1 - u0), width / (v1 - v0)
    ex, ey, ez = eye[i], eye[j], eye[k]
    for t in range(len(triangles)):
        az = sign * (triangles[t, 0, k] - ez)
        bz = sign * (triangles[t, 1, k] - ez)
        cz = sign * (triangles[t, 2, k] - ez)
        if max(az, max(bz, cz)) < NEAR:
            continue
        ax, bx, cx = triangles[t, 0, i] - ex, triangles[t, 1, i] - ex, triangles[t, 2, i] - ex
        ay, by, cy = triangles[t, 0, j] - ey, triangles[t, 1, j] - ey, triangles[t, 2, j] - ey
        left, right, top, bottom = u0, u1, v0, v1
        if min(az, min(bz, cz)) >= NEAR:
            a, b, c = 1 / az, 1 / bz, 1 / cz
            left = max(left, min(ax * a, min(bx * b, cx * c)))
            right = min(right, max(ax * a, max(bx * b, cx * c)))
            top = max(top, min(ay * a, min(by * b, cy * c)))
            bottom = min(bottom, max(ay * a, max(by * b, cy * c)))
        if left > right or top > bottom:
            continue
        volume = ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)
        if abs(volume) < 1e-14:
            continue
        s, scale = math.copysign(1.0, volume), 1 / abs(volume)
        p = s * (by * cz - bz * cy), s * (bz * cx - bx * cz), s * (bx * cy - by * cx)
        q = s * (cy * az - cz * ay), s * (cz * ax - cx * az), s * (cx * ay - cy * ax)
        r = s * (ay * bz - az * by), s * (az * bx - ax * bz), s * (ax * by - ay * bx)
        wide = (right - left) * across > 4
        for row in range(int((top - v0) * down), min(int((bottom - v0) * down) + 1, width)):
            low, high = left, right
            if wide:  # narrow the span to where this row of bins can be inside all three edges
                for edge in (p, q, r):
                    most = edge[1] * (v0 + (row + (edge[1] > 0)) / down) + edge[2]
                    if edge[0] > 0:
                        low = max(low, -most / edge[0])
                    elif edge[0] < 0:
                        high = min(high, -most / edge[0])
                if low > high:
                    continue
            first = starts[row * width + min(int((low - u0) * across), width - 1)]
            last = starts[row * width + min(int((high - u0) * across) + 1, width)]
            for n in range(np.uint32(first), np.uint32(last)):
                u, v = pixels[0, n], pixels[1, n]
                a = p[0] * u + p[1] * v + p[2]
                b = q[0] * u + q[1] * v + q[2]
                c = r[0] * u + r[1] * v + r[2]
                inverse, known = (a + b + c) * scale, pixels[2, n]
                hit = (a >= 0) & (b >= 0) & (c >= 0) & (inverse > known) & (inverse < 1 / NEAR)
                pixels[2, n] = inverse if hit else known
                drawn[n] = t if hit else drawn[n]


@numba.njit(cache=True, error_model="numpy")
def _unbin(
    rays: np.ndarray,
    order: np.ndarray,
    pixels: np.ndarray,
    drawn: np.ndarray,
    reach: np.ndarray,
    faces: np.ndarray,
) -> None:
    for slot in range(len(order)):
        i = order[slot]
        forward = max(abs(rays[i, 0]) * 1.0, max(abs(rays[i, 1]) * 1.0, abs(rays[i, 2]) * 1.0))
        reach[i], faces[i] = 1 / (pixels[2, slot] * forward), drawn[slot]
