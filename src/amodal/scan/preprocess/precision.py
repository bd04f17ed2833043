"""Coordinates that were rounded to 32-bit floats far from the origin."""

import numpy as np

from amodal.errors import InputError

SAMPLE = 20_000
HARMLESS_STEP = 0.05  # metres, in a room or anything larger
HARMLESS_SHARE = 1 / 40  # of a smaller scan's length


def check_precision(points: np.ndarray, metres: float, spacing: float) -> None:
    """Refuse points that lie in slices, one for each value that a 32-bit float can take.

    The values are examined, not their type, since they may have been saved as doubles or text.
    `spacing` is that of the points in metres: a survey's may be coarser than the slices.
    """
    sample = points[:: len(points) // SAMPLE + 1]
    low, middle, high = np.quantile(sample, [0.01, 0.5, 0.99], axis=0)
    steps = np.spacing(np.abs(middle).astype(np.float32)).astype(float)
    harmless = max(min(HARMLESS_STEP, HARMLESS_SHARE * (high - low).max() * metres), spacing / 2)
    for axis in np.flatnonzero(steps * metres > harmless):
        others = np.flatnonzero(steps < steps[axis])
        is_raster = any(_is_sliced(sample[:, other], steps[axis]) for other in others if other < 2)
        if _is_sliced(sample[:, axis], steps[axis]) and not is_raster:
            raise InputError(
                f"its {'xyz'[axis]} coordinates come in steps of {steps[axis] * metres:.2g} m: "
                f"near {middle[axis]:,.0f}, 32-bit floats have lost their precision; export it "
                "again from the original, in 64-bit floats, as LAS, or shifted to the origin"
            )


def _is_sliced(values: np.ndarray, step: float) -> bool:
    """Whether the values are mostly one step apart, give or take rounding in text."""
    gaps = np.diff(np.unique(values))
    return not len(gaps) or bool(np.mean(np.abs(gaps / step - 1) < 0.2) > 0.5)
