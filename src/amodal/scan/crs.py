"""What the coordinate reference system (CRS) in a LAS file's records says of its units and up."""

import re
import struct
from typing import Literal, NamedTuple

import numpy as np

WKT_RECORD, GEOKEY_RECORD = 2112, 34735
# GeoTIFF keys
MODEL, GEODETIC_UNIT, PROJECTED_CRS = 1024, 2052, 3072
PROJECTED_UNIT, VERTICAL_CRS, VERTICAL_UNIT = 3076, 4096, 4099
US_SURVEY_FOOT = 1200 / 3937
EQUATORIAL_RADIUS, POLAR_RADIUS = 6_378_137.0, 6_356_752.3  # WGS 84
HIGHEST = 12_000.0  # metres: no land or sea bed lies farther from the ellipsoid

Kind = Literal["projected", "geographic", "geocentric"]
MODELS: dict[int, Kind] = {1: "projected", 2: "geographic", 3: "geocentric"}


class Crs(NamedTuple):
    kind: Kind | None = None  # a local grid counts as projected
    horizontal_unit: float | None = None  # metres
    vertical_unit: float | None = None


def parse_crs(records: tuple[tuple[int, bytes], ...]) -> Crs:
    """Some writers leave an empty WKT record, with or without GeoTIFF keys beside it."""
    by_id = dict(records)
    wkt = by_id.get(WKT_RECORD, b"").decode("utf-8", "replace")
    if re.search(r"[A-Z_]CR?S\b", wkt):
        return _from_wkt(wkt)
    return _from_geokeys(by_id.get(GEOKEY_RECORD, b""))


def geocentric_up(position: np.ndarray, kind: Kind | None) -> np.ndarray | None:
    """The ellipsoid's normal at a position in metres, if its coordinates are geocentric.

    They are without a CRS too, if they lie on the Earth's surface and Z is too large for a height.
    """
    radii = np.array([EQUATORIAL_RADIUS, EQUATORIAL_RADIUS, POLAR_RADIUS])
    on_earth = abs(np.linalg.norm(position / radii) - 1) * EQUATORIAL_RADIUS < HIGHEST
    if not on_earth or (kind != "geocentric" and abs(position[2]) < HIGHEST):
        return None
    normal = position / radii**2
    return normal / np.linalg.norm(normal)


def _from_geokeys(data: bytes) -> Crs:
    """A unit's own key outranks the unit of an EPSG code, which writers pair with any unit."""
    entries = struct.iter_unpack("<4H", data[8 : len(data) // 8 * 8])
    keys = {key: value for key, location, _, value in entries if location == 0}
    if not keys:
        return Crs()
    kind, unit = _look_up_crs(keys.get(PROJECTED_CRS))
    kind = kind or MODELS.get(keys.get(MODEL, 0))
    if kind == "geocentric":
        return Crs(kind, _look_up_unit(keys.get(GEODETIC_UNIT)) or 1.0)
    return Crs(
        kind,
        _look_up_unit(keys.get(PROJECTED_UNIT)) or unit,
        _look_up_unit(keys.get(VERTICAL_UNIT)) or _look_up_crs(keys.get(VERTICAL_CRS))[1],
    )


def _look_up_crs(code: int | None) -> tuple[Kind | None, float | None]:
    """The kind and the unit of length of an EPSG code."""
    import pyproj

    try:
        crs = pyproj.CRS.from_epsg(code or 0)
    except pyproj.exceptions.CRSError:  # absent, user-defined, or one of GeoTIFF 1.0's own
        return None, None
    if crs.is_geographic:
        return "geographic", None
    kind: Kind = "geocentric" if crs.is_geocentric else "projected"
    return kind, crs.axis_info[0].unit_conversion_factor


def _look_up_unit(code: int | None) -> float | None:
    from pyproj.database import get_units_map

    units = get_units_map("EPSG", "linear").values()
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)


def _from_wkt(wkt: str) -> Crs:
    """By pattern, since LAS files often hold WKT that is too incomplete for PROJ to parse."""
    horizontal, *vertical = re.split(r"VERT_?CS|VERTCRS", wkt, maxsplit=1)
    horizontal = horizontal.partition("TARGETCRS")[0]
    kind: Kind = "projected"
    if not re.search(r"PROJCR?S", horizontal):
        if re.search(r"GEOCCS|CS\s*\[\s*Cartesian\s*,\s*3", horizontal) and "GEO" in horizontal:
            kind = "geocentric"
        elif re.search(r"GEO[GD]CR?S", horizontal):
            kind = "geographic"
    return Crs(kind, _last_length(horizontal), _last_length("".join(vertical)))


def _last_length(wkt: str) -> float | None:
    pattern = r'UNIT\s*\[\s*"([^"]*(?:met|foot|feet|ft)[^"]*)"\s*,\s*(\d*\.?\d+)'
    found = re.findall(pattern, wkt.partition("TARGETCRS")[0], re.I)
    if not found:
        return None
    name, factor = found[-1][0].lower(), float(found[-1][1])
    return US_SURVEY_FOOT if factor == 1 and "met" not in name else factor  # a foot, misfiled
