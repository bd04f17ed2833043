"""What one viewpoint saw, as an image of ranges, whether a camera or a laser took it.

Directions are laid out by Lambert's azimuthal equal-area projection, which holds any field of view
in one image.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from amodal.geometry.vectors import Vector, inlined, inner, minus, vector

FEWEST_RAYS = 200  # fewer make no image
RAYS_A_PIXEL = 3
FINEST = 0.0075  # radians across a pixel: poses are seldom better
FILLED = 0.7  # the share of filled pixels whose neighbours are filled too, in an image with no gaps
PROBES = 500
GRAZING = 0.1  # a cosine, under which a step between pixels is an edge and no slope
LARGEST = 65535


@dataclass(frozen=True, eq=False)
class RangeImage:
    sensor: np.ndarray  # (3,)
    axes: np.ndarray  # (3, 3) rows: the image's two, and the direction at its centre
    corner: np.ndarray  # (2,) of pixel [0, 0], in the projection
    pixel: float  # radians
    ranges: np.ndarray  # (h, w) uint16: the nearest reading in each pixel, or 0
    step: float  # the length that one unit of `ranges` stands for
    density: float  # rays to the steradian
    probes: np.ndarray  # (m, 3) some of the readings, from the sensor


class Keyframe(NamedTuple):
    image: RangeImage
    pixels: np.ndarray  # (n,) each reading's, counted along the rows
    normals: np.ndarray  # (h × w, 3) unit vectors that face the sensor, or zero where unknown


def view_of(points: np.ndarray, sensor: np.ndarray) -> Keyframe | None:
    """In pixels just large enough to leave no gaps between the rays. None if they are too few."""
    if len(points) < FEWEST_RAYS:
        return None
    probes = points[np.random.default_rng(0).integers(len(points), size=PROBES)] - sensor
    axes = _axes(probes)
    projected = _project_all(points.reshape(-1), sensor, axes)
    low, high = projected[:2].min(axis=1).astype(float), projected[:2].max(axis=1).astype(float)
    pixel = max(float(np.sqrt(RAYS_A_PIXEL * (high - low).prod() / len(points))), FINEST)
    while True:
        corner = low - 1.5 * pixel  # which leaves an empty border
        height, width = ((high - corner) / pixel).astype(int) + 3
        pixels, sums, nearest = _bin(points, sensor, projected, corner, pixel, height, width)
        filled = sums[..., 3] > 0
        whole = filled[1:, 1:] & filled[:-1, 1:] & filled[1:, :-1] & filled[:-1, :-1]
        if whole.sum() >= FILLED * filled.sum():
            break
        if filled.sum() < FEWEST_RAYS / 8:
            return None
        pixel *= 1.4
    nearest[~filled] = 0
    step = float(nearest.max()) / LARGEST
    ranges = np.ceil(nearest / step).clip(0, LARGEST).astype(np.uint16)
    density = float(len(points) / (filled.sum() * pixel**2))
    image = RangeImage(sensor, axes, corner, pixel, ranges, step, density, probes.astype("f4"))
    return Keyframe(image, pixels, _normals(sums).reshape(-1, 3))


def _axes(rays: np.ndarray) -> np.ndarray:
    """Centred on a camera's view, or on the axis that a laser spins about."""
    directions = rays / (np.linalg.norm(rays, axis=1, keepdims=True) + 1e-300)
    mean, axes = directions.mean(axis=0), np.linalg.eigh(directions.T @ directions)[1].T
    axes = axes if abs(axes[2] @ mean) > 0.6 else axes[::-1]
    return np.ascontiguousarray(axes if axes[2] @ mean > 0 else -axes)


@inlined
def project(ray: Vector, across: Vector, down: Vector, ahead: Vector) -> Vector:
    """A ray's two coordinates in the projection, each from -2 to 2, and its length."""
    length = np.sqrt(inner(ray, ray))
    scale = np.sqrt(2 / (length * (length * (1 + 1e-12) + inner(ray, ahead)) + 1e-300))
    return scale * inner(ray, across), scale * inner(ray, down), length


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _project_all(flat: np.ndarray, sensor: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The points come flat, since a known stride lets the loop be vectorised."""
    found = np.empty((3, len(flat) // 3), np.float32)
    origin = sensor[0], sensor[1], sensor[2]
    across, down, ahead = vector(axes, 0), vector(axes, 1), vector(axes, 2)
    for row in range(len(flat) // 3):
        ray = minus((flat[3 * row], flat[3 * row + 1], flat[3 * row + 2]), origin)
        found[0, row], found[1, row], found[2, row] = project(ray, across, down, ahead)
    return found


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _bin(
    points: np.ndarray,
    sensor: np.ndarray,
    projected: np.ndarray,
    corner: np.ndarray,
    pixel: float,
    height: int,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each reading's pixel; each pixel's sum of rays with their count; and its least range."""
    pixels, top, left, scale = np.empty(len(points), np.uint32), corner[0], corner[1], 1 / pixel
    for row in range(len(points)):
        u, v = (projected[0, row] - top) * scale, (projected[1, row] - left) * scale
        pixels[row] = np.int32(u) * width + np.int32(v)
    sums = np.zeros((height * width, 4), np.float32)
    nearest = np.empty(height * width, np.float32)
    nearest[:] = np.inf
    origin = sensor[0], sensor[1], sensor[2]
    for row in range(len(points)):
        at, (x, y, z) = pixels[row], minus(vector(points, row), origin)
        sums[at, 0] += np.float32(x)
        sums[at, 1] += np.float32(y)
        sums[at, 2] += np.float32(z)
        sums[at, 3] += np.float32(1)
        nearest[at] = min(nearest[at], projected[2, row])
    return pixels, sums.reshape(height, width, 4), nearest.reshape(height, width)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _normals(sums: np.ndarray) -> np.ndarray:
    height, width, _ = sums.shape
    normals = np.zeros((height, width, 3), np.float32)
    means = np.empty((height * width, 3), np.float32)  # NaN in empty pixels
    for i in range(height):
        for j in range(width):
            for axis in range(3):
                means[i * width + j, axis] = sums[i, j, axis] / sums[i, j, 3]
    for i in range(1, height - 1):
        for j in range(1, width - 1):
            at = i * width + j
            ray = vector(means, at)
            a = _tangent(vector(means, at - width), ray, vector(means, at + width))
            b = _tangent(vector(means, at - 1), ray, vector(means, at + 1))
            normal = a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
            facing, squared = inner(normal, ray), inner(normal, normal)
            if facing * facing > GRAZING**2 * squared * inner(ray, ray):
                scale = (-1 if facing > 0 else 1) / np.sqrt(squared)
                for axis in range(3):
                    normals[i, j, axis] = scale * normal[axis]
    return normals


@inlined
def _tangent(before: Vector, middle: Vector, after: Vector) -> Vector:
    """Across both neighbours, unless one is missing or lies over an edge."""
    back, on = minus(middle, before), minus(after, middle)
    behind, ahead = inner(back, back), inner(on, on)
    if behind < 9 * ahead and ahead < 9 * behind:
        return minus(after, before)
    return back if behind < ahead or np.isnan(ahead) else on
