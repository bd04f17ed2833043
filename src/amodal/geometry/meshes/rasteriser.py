"""A z-buffer rasteriser with screen-space ambient occlusion.

Points are (column, row, depth) in pixels, depth growing away.
"""

import numba
import numpy as np

from amodal.geometry.points import GOLDEN_ANGLE

CREASE = 0.75  # a corner is shaded flat when its normal and its face's have a lower cosine
OCCLUSION_TAPS = 10


@numba.njit(cache=True, nogil=True, fastmath=True)
def rasterise(
    points: np.ndarray, faces: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's depth, nearest face (-1 for none) and weights of that face's last corners."""
    depth = np.full((height, width), np.float32(1e30))
    owner = np.full((height, width), np.int32(-1))
    weights = np.empty((height, width, 2), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = points[a, 0], points[a, 1], points[a, 2]
        bx, by, bz = points[b, 0] - x, points[b, 1] - y, points[b, 2] - z
        cx, cy, cz = points[c, 0] - x, points[c, 1] - y, points[c, 2] - z
        area = bx * cy - by * cx
        if abs(area) < 1e-9:
            continue
        left, right = int(np.ceil(x + min(bx, cx, 0))), int(np.floor(x + max(bx, cx, 0)))
        top, bottom = int(np.ceil(y + min(by, cy, 0))), int(np.floor(y + max(by, cy, 0)))
        for row in range(max(top, 0), min(bottom + 1, height)):
            for column in range(max(left, 0), min(right + 1, width)):
                u = ((column - x) * cy - (row - y) * cx) / area
                v = ((row - y) * bx - (column - x) * by) / area
                far = z + u * bz + v * cz
                if min(u, v, 1 - u - v) > -1e-4 and far < depth[row, column]:
                    depth[row, column], owner[row, column] = far, face
                    weights[row, column, 0], weights[row, column, 1] = u, v
    return depth, owner, weights


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def shade(
    depth: np.ndarray,
    owner: np.ndarray,
    weights: np.ndarray,
    faces: np.ndarray,
    face_normals: np.ndarray,
    vertex_normals: np.ndarray,
    taps: np.ndarray,
    reach: float,
) -> np.ndarray:
    """Each pixel's brightness: a lamp at the upper left, and sky light that nearby surface dims.

    `taps` is (2, 2, OCCLUSION_TAPS, 2): where each pixel of a 2 × 2 block looks for such surface,
    up to `reach` pixels away.
    """
    height, width = depth.shape
    light = np.empty((height, width), np.float32)
    fade = np.float32(1 / reach**2)
    zero, one = np.float32(0), np.float32(1)
    for row in range(height):
        for column in range(width):
            face = owner[row, column]
            if face < 0:
                continue
            fx, fy, fz = face_normals[face, 0], face_normals[face, 1], face_normals[face, 2]
            u, v = weights[row, column, 0], weights[row, column, 1]
            x, y, z = zero, zero, zero
            for corner in range(3):
                at, weight = faces[face, corner], (one - u - v, u, v)[corner]
                vx, vy, vz = vertex_normals[at, 0], vertex_normals[at, 1], vertex_normals[at, 2]
                if vx * fx + vy * fy + vz * fz < CREASE:
                    vx, vy, vz = fx, fy, fz
                x, y, z = x + weight * vx, y + weight * vy, z + weight * vz
            to_unit = (-one if fz > 0 else one) / np.sqrt(x * x + y * y + z * z)
            x, y, z = x * to_unit, y * to_unit, z * to_unit

            hidden = zero
            for tap in range(OCCLUSION_TAPS):
                down, across = taps[row & 1, column & 1, tap, 0], taps[row & 1, column & 1, tap, 1]
                i, j = min(max(row + down, 0), height - 1), min(max(column + across, 0), width - 1)
                if owner[i, j] >= 0:
                    dx, dy = np.float32(across), np.float32(down)
                    dz = depth[i, j] - depth[row, column]
                    squared = dx * dx + dy * dy + dz * dz
                    rise = (x * dx + y * dy + z * dz) / np.sqrt(squared)
                    hidden += max(rise - np.float32(0.1), zero) / (one + squared * fade / 8)
            open_sky = max(1 - 1.25 * float(hidden) / OCCLUSION_TAPS, 0.35)
            lamp = max(float(-0.25 * x - 0.42 * y - 0.87 * z), 0.0)
            energy = (0.29 + 0.76 * lamp) * open_sky * open_sky
            light[row, column] = np.sqrt(energy)  # screens show about the square of a value
    return light


def occlusion_taps(radius: float) -> np.ndarray:
    """A spiral of whole-pixel offsets, dealt out among the four pixels of a block."""
    turn = np.arange(4 * OCCLUSION_TAPS)
    spiral = (2 + radius * (turn / len(turn)) ** 1.5) * np.exp(1j * GOLDEN_ANGLE * turn)
    offsets = np.stack([spiral.real, spiral.imag], axis=1).round().astype(np.int32)
    return offsets.reshape(OCCLUSION_TAPS, 2, 2, 2).transpose(1, 2, 0, 3).copy()


@numba.njit(cache=True, nogil=True, fastmath=True)
def paint(
    owner: np.ndarray, weights: np.ndarray, light: np.ndarray, faces: np.ndarray, colors: np.ndarray
) -> np.ndarray:
    """Lit vertex colours on white, with each 2 × 2 block of pixels averaged into one."""
    image = np.empty((owner.shape[0] // 2, owner.shape[1] // 2, 3), np.uint8)
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            red = green = blue = 0.0
            for part in range(4):
                i, j = 2 * row + part // 2, 2 * column + part % 2
                face = owner[i, j]
                if face < 0:
                    red, green, blue = red + 255, green + 255, blue + 255
                    continue
                u, v = weights[i, j, 0], weights[i, j, 1]
                for corner in range(3):
                    at = faces[face, corner]
                    share = light[i, j] * (np.float32(1) - u - v, u, v)[corner]
                    red += share * colors[at, 0]
                    green += share * colors[at, 1]
                    blue += share * colors[at, 2]
            for channel, total in enumerate((red, green, blue)):
                image[row, column, channel] = min(max(total / 4, 0), 255)
    return image
