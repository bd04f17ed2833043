"""The probability that spheres touch something. Everything is levelled, and in metres.

Nothing here is fitted. Two kinds of evidence are joined by a noisy OR. The completions give whole
shapes, but drop unlikely parts. The volume and the measured points keep those parts, but give only
the marginal probability at each point.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import special

from amodal.errors import InputError
from amodal.result.queries.occupancy import Occupancy
from amodal.result.record import Record

MOST_PATH_SPHERES = 2_000_000
LONGEST_STEP = 0.025  # between a path's spheres
_CUBE = np.indices((3, 3, 3)).reshape(3, -1).T - 1
PROBES = _CUBE / np.linalg.norm(_CUBE, axis=1, keepdims=True).clip(1)  # the centre, and 26 outside


@dataclass(frozen=True)
class CollisionEvidence:
    """Each has the spheres along its last axis."""

    touches: np.ndarray  # (completions, n): how surely it touches each one
    peak: np.ndarray  # the highest probability of surface within it
    centre: np.ndarray  # the probability that its centre is within a solid or on a surface
    unjudged: np.ndarray  # some of it lies in space that nothing can be said of

    @classmethod
    def of(
        cls,
        record: Record,
        occupancy: Occupancy,
        centres: np.ndarray,
        radii: np.ndarray,
        distances: np.ndarray,
    ) -> "CollisionEvidence":
        volume = record.estimate.volume
        # The volume's probabilities already reach as far as the tolerance.
        reaches = np.maximum(radii - record.run.tolerance, 0) / volume.spacing
        highest = _highest(occupancy.surface, (centres - volume.origin) / volume.spacing, reaches)
        measured = occupancy.measured.probability_within(centres, radii)
        unjudged = np.zeros(len(centres), bool)
        for probe in PROBES:
            unjudged |= occupancy.unjudged(centres + radii[:, None] * probe)
        return cls(
            special.ndtr((radii - distances) / record.estimate.cell),
            np.max([highest, volume.at(occupancy.surface, centres), measured], axis=0),
            np.maximum(occupancy.solid(centres), occupancy.probability(centres)),
            unjudged,
        )

    def swept(self) -> "CollisionEvidence":
        """The spheres as one body. Neighbours meet the same obstacle, so the highest counts."""
        parts = (self.touches, self.peak, self.centre, self.unjudged)
        return CollisionEvidence(*(part.max(axis=-1) for part in parts))

    def probability(self, unknown: float) -> np.ndarray:
        clear = (1 - self.touches.mean(axis=0)) * (1 - self.peak)
        return np.clip(1 - np.minimum(clear, 1 - self.centre) * (1 - unknown * self.unjudged), 0, 1)


def along(waypoints: np.ndarray, step: float) -> np.ndarray:
    """The waypoints, and points between them at most a step apart."""
    step = min(step, LONGEST_STEP)
    parts = np.ceil(np.linalg.norm(np.diff(waypoints, axis=0), axis=1) / step).clip(1)
    if parts.sum() > MOST_PATH_SPHERES:
        most = MOST_PATH_SPHERES * step
        raise InputError(f"the path is over {most:,.0f} m long; is it in the scan's units?")
    counts = np.r_[0, np.cumsum(parts)]
    ticks = np.arange(counts[-1] + 1)
    return np.column_stack([np.interp(ticks, counts, column) for column in waypoints.T])


@numba.njit(cache=True, nogil=True)
def _highest(field: np.ndarray, centres: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """The highest value at any node within each ball, or zero. Lengths are in nodes."""
    highest = np.zeros(len(centres))
    for ball in range(len(centres)):
        x, y, z, reach = centres[ball, 0], centres[ball, 1], centres[ball, 2], reaches[ball]
        for i in range(*_span(x, reach, field.shape[0])):
            for j in range(*_span(y, reach, field.shape[1])):
                left = reach**2 - (i - x) ** 2 - (j - y) ** 2
                if left >= 0:
                    for k in range(*_span(z, np.sqrt(left), field.shape[2])):
                        highest[ball] = max(highest[ball], field[i, j, k])
    return highest


@numba.njit(cache=True)
def _span(middle: float, reach: float, size: int) -> tuple[int, int]:
    first, after = np.ceil(middle - reach), np.floor(middle + reach) + 1
    return int(min(max(first, 0), size)), int(min(max(after, 0), size))
