"""A scan's units, and whether its size makes sense in them."""

from typing import Literal, NamedTuple

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.options import METRES, Units, parse_units
from amodal.scan.scan import Source

# With nothing declared, metres are believed for scans up to LARGE, and for densely sampled ones
# up to HUGE. A chair in centimetres is as long as a building, but its points lie "metres" apart.
TINY, LARGE, HUGE = 0.005, 30.0, 300.0
SPARSE = 0.2


class Unit(NamedTuple):
    metres: float
    origin: Literal["option", "file", "assumed"]

    @property
    def name(self) -> str:
        names = [name for name, metres in METRES.items() if metres == self.metres]
        return names[0] if names else f"{self.metres:.9g} m"


def choose_unit(option: Units, source: Source) -> Unit:
    if given := parse_units(option):
        return Unit(given, "option")
    return Unit(source.units, "file") if source.units else Unit(1.0, "assumed")


def check_size(extent: np.ndarray, spacing: float, unit: Unit) -> None:
    """Refuse an extent and a spacing, in metres, that the unit cannot be right for."""
    longest, size = extent.max(), " × ".join(f"{side:.4g}" for side in extent)
    if unit.origin != "assumed":
        if not limits.MIN_EXTENT <= longest <= limits.MAX_EXTENT:
            raise InputError(
                f"in units of {unit.name} it measures {size} m, outside the limits of "
                f"{limits.MIN_EXTENT:g} to {limits.MAX_EXTENT:g} m; check --units, "
                "or choose a part with --region"
            )
    elif longest < TINY:
        raise InputError(f"it measures only {size} if its units are metres; give --units")
    elif longest > HUGE or (longest > LARGE and spacing > SPARSE):
        likely = "mm" if longest > 1500 else "cm or --units mm"
        raise InputError(
            f"it measures {size} with points {spacing:.2g} apart, which is implausible in metres; "
            f"give its units, such as --units {likely} (or --units m if it really is that large)"
        )


def check_not_degrees(points: np.ndarray, rows: np.ndarray) -> None:
    """Latitudes and longitudes beside heights in metres look like a vertical thread."""
    sample = points[rows[:: len(rows) // 1000 + 1]]
    x, y, z = np.ptp(sample, axis=0)
    if min(x, y) > 0 and max(x, y) < 2e-3 * z and np.abs(sample[:, :2]).max() <= 360:
        raise InputError("its x and y seem to be degrees; project them to metres first")
