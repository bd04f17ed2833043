"""Flying pixels: readings at a depth edge that mix the near surface with the far one.

They lie on a short ramp that runs almost along the rays. A floor seen at a grazing angle is as
steep, but straight; a thin leg is nearer than the pixels on both sides of it, so it is on no ramp.
"""

import numba
import numpy as np

STEP = 0.005  # radians between the pixels that are compared, so resolution does not matter
COARSEST = 0.02  # radians; a laser's rings further apart than this show no ramps
RAMP, SIDE = np.cos(np.radians([15, 30]))  # the most off the ray: across a pixel, and each side
LEAST_GAP = 0.006  # to the pixels on each side, as a share of the range
NOISE_BANDS, PROBES = 8, 8000
# Pixels in a run, and how far it may bend and still be a plane, in its mean step between pixels.
STRAIGHT_RUNS = {4: 0.015, 7: 0.2}
REACH = max(STRAIGHT_RUNS) - 1


def find_flying_pixels(points: np.ndarray) -> np.ndarray:
    """A mask (h, w) of organised points (h, w, 3) in the camera's frame, NaN where missing."""
    points = np.ascontiguousarray(points, np.float64)
    with np.errstate(all="ignore"):
        ranges = np.sqrt(np.einsum("ijk,ijk->ij", points, points))
        ranges[(ranges == 0) | np.isinf(ranges)] = np.nan
        flying, read = np.zeros(ranges.shape, bool), np.flatnonzero(ranges > 0)
        probes = np.unravel_index(read[:: len(read) // PROBES + 1], ranges.shape)
        for direction in np.eye(2, dtype=int):
            flying[_along(direction, points, ranges, np.array(probes))] = True
    return flying


def flying_pixels_note(count: int) -> str:
    return f"{count:,} flying pixels, between the two sides of a depth edge, were removed."


def _along(
    direction: np.ndarray, points: np.ndarray, ranges: np.ndarray, probes: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The rows and columns of the flying pixels that a pass down, or across, finds."""
    step = direction * _stride(points, ranges, probes[:, ::8], direction)
    gaps = _ramp_gaps(points, ranges, *step)
    pixels = np.array(np.divmod(np.flatnonzero(gaps), ranges.shape[1]))
    if not pixels.size:
        return tuple(pixels)
    noise = _noise(_runs(ranges, probes, step, 1), ranges[*pixels])
    clear = gaps[*pixels] > 2 * noise
    pixels, noise = pixels[:, clear], noise[clear]
    return tuple(pixels[:, ~_on_plane(_runs(ranges, pixels, step, REACH), noise)])


def _runs(image: np.ndarray, pixels: np.ndarray, step: np.ndarray, reach: int) -> np.ndarray:
    """(2 reach + 1, n) values at whole steps from the pixels (2, n); NaN outside the image."""
    rows, columns = pixels[:, None] + np.outer(step, np.arange(-reach, reach + 1))[..., None]
    height, width = image.shape
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return np.where(inside, image.take(rows * width + columns, mode="clip"), np.nan)


def _stride(
    points: np.ndarray, ranges: np.ndarray, probes: np.ndarray, direction: np.ndarray
) -> int:
    """How many pixels make a `STEP`; 0 if they are too few or too far apart."""
    probes = probes[:, np.isfinite(_runs(ranges, probes, direction, 1)[2])]
    if not probes.size:
        return 0
    one, other = (points[*at] / ranges[*at, None] for at in (probes, probes + direction[:, None]))
    pitch = np.median(np.linalg.norm(one - other, axis=1))
    return max(round(STEP / pitch), 1) if 0 < pitch < COARSEST else 0


@numba.njit(cache=True, nogil=True)
def _ramp_gaps(points: np.ndarray, ranges: np.ndarray, down: int, across: int) -> np.ndarray:
    """For a pixel on a ramp along its ray, the lesser gap to its two neighbours; else 0."""
    gaps = np.zeros(ranges.shape)
    for row in range(down, ranges.shape[0] - down):
        for column in range(across, ranges.shape[1] - across):
            before = ranges[row, column] - ranges[row - down, column - across]
            after = ranges[row + down, column + across] - ranges[row, column]
            gap = min(abs(before), abs(after))
            if not (before * after > 0 and gap > LEAST_GAP * ranges[row, column]):
                continue
            first = second = whole = 0.0  # squared lengths
            for axis in range(3):
                one = points[row, column, axis] - points[row - down, column - across, axis]
                other = points[row + down, column + across, axis] - points[row, column, axis]
                first, second = first + one * one, second + other * other
                whole += (one + other) * (one + other)
            are_steep = before * before > SIDE**2 * first and after * after > SIDE**2 * second
            if are_steep and (before + after) * (before + after) > RAMP**2 * whole:
                gaps[row, column] = gap
    return gaps


def _noise(runs: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The standard deviation at the wanted ranges, from second differences at similar ones."""
    runs = runs[:, np.isfinite(runs).all(axis=0)]
    if not (count := runs.shape[1]):
        return np.zeros(len(wanted))
    order = np.argsort(runs[1])
    bands = order[: count - count % min(NOISE_BANDS, count)].reshape(min(NOISE_BANDS, count), -1)
    centres, bends = np.median([runs[1, bands], np.abs(np.diff(runs, 2, axis=0))[0, bands]], axis=2)
    return np.interp(wanted, centres, bends) / (0.6745 * np.sqrt(6))


def _on_plane(runs: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Whether each pixel is in a straight run. Across a plane, 1 / range changes evenly."""
    inverse = 1 / runs
    straight = np.zeros(len(noise), bool)
    for length, bend in STRAIGHT_RUNS.items():
        # Noise would let a short run pass by chance.
        slack = 3 * noise * inverse[REACH] ** 2 if length > REACH else 0
        for start in range(REACH - length + 1, REACH + 1):
            run = inverse[start : start + length]
            off_chord = np.abs(run - np.linspace(run[0], run[-1], length)).max(axis=0)
            straight |= off_chord < bend * np.abs(run[-1] - run[0]) / (length - 1) + slack
    return straight
