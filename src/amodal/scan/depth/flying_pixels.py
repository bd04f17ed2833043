"""Flying pixels: readings at a depth edge that mix the near surface with the far one.

They lie on a short ramp that runs almost along the rays. A floor seen at a grazing angle is as
steep, but straight; a thin leg is nearer than the pixels on both sides of it, so it is on no ramp.
"""

import numpy as np

STEP = 0.005  # radians between the pixels that are compared, so resolution does not matter
COARSEST = 0.02  # radians; a laser's rings further apart than this show no ramps
RAMP_ANGLE, SIDE_ANGLE = np.radians([15, 30])  # the most off the ray: across a pixel, and each side
LEAST_GAP = 0.006  # to the pixels on each side, as a share of the range
NOISE_BANDS, PROBES = 8, 20_000
# Pixels in a run, and how far it may bend and still be a plane, in its mean step between pixels.
STRAIGHT_RUNS = {4: 0.015, 7: 0.2}


def find_flying_pixels(points: np.ndarray) -> np.ndarray:
    """A mask (h, w) of organised points (h, w, 3) in the camera's frame, NaN where missing."""
    with np.errstate(all="ignore"):
        ranges = np.sqrt(np.einsum("ijk,ijk->ij", points, points, dtype=np.float64))
        ranges[(ranges == 0) | np.isinf(ranges)] = np.nan
        return _down_columns(points, ranges) | _down_columns(points.swapaxes(0, 1), ranges.T).T


def flying_pixels_note(count: int) -> str:
    return f"{count:,} flying pixels, between the two sides of a depth edge, were removed."


def _down_columns(points: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    flying = np.zeros(ranges.shape, bool)
    stride = _stride(points, ranges)
    if stride is None:
        return flying
    middle = ranges[stride:-stride]
    before, after = middle - ranges[: -2 * stride], ranges[2 * stride :] - middle
    gaps = np.minimum(np.abs(before), np.abs(after))
    rows, columns = np.nonzero((before * after > 0) & (gaps > LEAST_GAP * middle))
    if not len(rows):
        return flying
    noise = _noise(middle, after - before, middle[rows, columns])
    first, centre, last = (points[rows + step * stride, columns] for step in range(3))
    on_ramp = (
        (gaps[rows, columns] > 2 * noise)
        & _along_ray(first, last, RAMP_ANGLE)
        & _along_ray(first, centre, SIDE_ANGLE)
        & _along_ray(centre, last, SIDE_ANGLE)
    )
    rows, columns = rows[on_ramp] + stride, columns[on_ramp]
    flying[rows, columns] = ~_on_plane(ranges, rows, columns, stride, noise[on_ramp])
    return flying


def _stride(points: np.ndarray, ranges: np.ndarray) -> int | None:
    """How many rows make a `STEP`; None if the rows are too few or too far apart."""
    rows, columns = _probes(np.isfinite(ranges[1:] + ranges[:-1]))
    if not len(rows):
        return None
    upper, lower = (points[at, columns] / ranges[at, columns, None] for at in (rows, rows + 1))
    pitch = np.median(np.linalg.norm(upper - lower, axis=1))
    return max(round(STEP / pitch), 1) if 0 < pitch < COARSEST else None


def _probes(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    found = np.flatnonzero(mask)
    return np.unravel_index(found[:: len(found) // PROBES + 1], mask.shape)


def _noise(ranges: np.ndarray, bends: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The standard deviation at the wanted ranges, from second differences at similar ones."""
    probes = _probes(np.isfinite(bends))
    ranges, bends = ranges[probes], np.abs(bends[probes])
    bands = np.array_split(np.argsort(ranges), min(NOISE_BANDS, len(ranges)))
    centres, typical = ([np.median(values[band]) for band in bands] for values in (ranges, bends))
    return np.interp(wanted, centres, typical) / (0.6745 * np.sqrt(6))


def _along_ray(start: np.ndarray, end: np.ndarray, angle: float) -> np.ndarray:
    rise = np.linalg.norm(end, axis=1) - np.linalg.norm(start, axis=1)
    return np.abs(rise) > np.cos(angle) * np.linalg.norm(end - start, axis=1)


def _on_plane(
    ranges: np.ndarray, rows: np.ndarray, columns: np.ndarray, stride: int, noise: np.ndarray
) -> np.ndarray:
    """Whether each pixel is in a straight run. Across a plane, 1 / range changes evenly."""
    reach = max(STRAIGHT_RUNS) - 1
    around = rows + stride * np.arange(-reach, reach + 1)[:, None]
    inside = (around >= 0) & (around < len(ranges))
    inverse = np.where(inside, 1 / ranges[around.clip(0, len(ranges) - 1), columns], np.nan)
    straight = np.zeros(len(rows), bool)
    for length, bend in STRAIGHT_RUNS.items():
        # Noise would let a short run pass by chance.
        slack = 3 * noise * inverse[reach] ** 2 if length > reach else 0
        for start in range(reach - length + 1, reach + 1):
            run = inverse[start : start + length]
            off_chord = np.abs(run - np.linspace(run[0], run[-1], length)).max(axis=0)
            straight |= off_chord < bend * np.abs(run[-1] - run[0]) / (length - 1) + slack
    return straight
