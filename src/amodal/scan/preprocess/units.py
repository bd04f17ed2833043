"""A scan's units, and whether its size makes sense in them."""

from typing import Literal, NamedTuple

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.alignment.surfels import Surfels, quantiles
from amodal.scan.crs import Crs
from amodal.scan.options import METRES, Units, parse_units
from amodal.scan.scan import Source

# With nothing declared, metres are believed up to each length while points are no farther apart
# than this. A chair in centimetres is as long as a building, but its points lie "metres" apart.
WIDEST_SPACING = {10.0: np.inf, 30.0: 0.5, 300.0: 0.2}
TINY, BUILDING = 0.005, 30.0
# Maps of streets and sites are as sparse as that, and are told apart by their shape.
LONGEST_MAP, HIGHEST_INDOOR_MAP = 400.0, 10.0
HIGHEST_BY_LENGTH = {30.0: 6.0, 40.0: 25.0, 125.0: 25.0, 200.0: 40.0}  # metres, linear in between


class Unit(NamedTuple):
    metres: float
    origin: Literal["option", "file", "assumed"]
    height_ratio: float = 1.0  # the unit of z over that of x and y

    @property
    def stretch(self) -> np.ndarray:
        return np.array([1.0, 1.0, self.height_ratio])

    @property
    def name(self) -> str:
        names = [name for name, metres in METRES.items() if metres == self.metres]
        return names[0] if names else f"{self.metres:.9g} m"


def choose_unit(option: Units, source: Source, crs: Crs) -> Unit:
    """The option stands for all three axes, so that it can overrule a wrong vertical unit."""
    if given := parse_units(option):
        return Unit(given, "option")
    if not source.units:
        return Unit(1.0, "assumed")
    ratio = (crs.vertical_unit or source.units) / source.units
    return Unit(source.units, "file", ratio if abs(ratio - 1) > 1e-3 else 1.0)  # feet are feet


def check_size(
    extent: np.ndarray, spacing: float, unit: Unit, surfels: Surfels, up: np.ndarray, is_mesh: bool
) -> None:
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
    elif is_mesh and longest <= BUILDING:  # its faces may be of any size
        return
    elif _is_too_sparse(longest, spacing) and not _is_map(surfels, up, extent, spacing):
        likely = "cm or --units mm" if BUILDING < longest <= 1500 else "mm"
        raise InputError(
            f"it measures {size} with points {spacing:.2g} apart, which is implausible in metres; "
            f"give its units, such as --units {likely} (or --units m if it really is that large)"
        )


def _is_too_sparse(longest: float, spacing: float) -> bool:
    return all(longest > length or spacing > widest for length, widest in WIDEST_SPACING.items())


def _is_map(surfels: Surfels, up: np.ndarray, extent: np.ndarray, spacing: float) -> bool:
    """Whether it is wide, low and stands on ground. A table's or a bed's sides hang down."""
    longest = extent[:2].max()
    if longest > LONGEST_MAP or spacing > max(1, longest / 150):
        return False
    if extent[2] < min(HIGHEST_INDOOR_MAP, longest / 4):
        return True
    ground = surfels.areas * (np.abs(surfels.normals @ up) > np.cos(np.radians(40)))
    if ground.sum() < 0.1 * surfels.areas.sum():
        return False
    heights = surfels.centres @ up
    plan = np.column_stack([surfels.centres - np.outer(heights, up), np.ones(len(heights))])
    weights = ground
    for _ in range(3):  # a plane through the ground, which may slope, and not through the roofs
        slope = np.linalg.lstsq(plan.T * weights @ plan, weights * heights @ plan, 1e-9)[0]
        above = heights - plan @ slope
        weights = ground * np.where(above > 2, 0.2, 1)
    bottom, top = quantiles(above, surfels.areas, (0.05, 0.98))
    highest = np.interp(longest, list(HIGHEST_BY_LENGTH), list(HIGHEST_BY_LENGTH.values()))
    return bool(top < highest and -bottom < max(top, 0.05 * longest))


def check_not_degrees(points: np.ndarray, rows: np.ndarray) -> None:
    """Latitudes and longitudes beside heights in metres look like a vertical thread."""
    sample = points[rows[:: len(rows) // 1000 + 1]]
    x, y, z = np.ptp(sample, axis=0)
    if min(x, y) > 0 and max(x, y) < 2e-3 * z and np.abs(sample[:, :2]).max() <= 360:
        raise InputError("its x and y seem to be degrees; project them to metres first")
