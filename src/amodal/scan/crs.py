"""The coordinate reference system (CRS) in a LAS file's records: its units, up and identity."""

import re
import struct
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pyproj

WKT_RECORD, GEOKEY_RECORD, GEOKEY_DOUBLES, GEOKEY_TEXTS = 2112, 34735, 34736, 34737
# GeoTIFF keys
MODEL, GEODETIC_CRS, GEODETIC_UNIT, PROJECTED_CRS = 1024, 2048, 2052, 3072
PROJECTED_UNIT, VERTICAL_CRS, VERTICAL_UNIT = 3076, 4096, 4099
USER_DEFINED = 32767
UNNAMED = "a system of its own"
US_SURVEY_FOOT = 1200 / 3937
EQUATORIAL_RADIUS, POLAR_RADIUS = 6_378_137.0, 6_356_752.3  # WGS 84
HIGHEST = 12_000.0  # metres: no land or sea bed lies farther from the ellipsoid
LARGEST_EASTING = 1e6  # metres

Records = tuple[tuple[int, bytes], ...]  # (record id, data)
Kind = Literal["projected", "geographic", "geocentric"]
MODELS: dict[int, Kind] = {1: "projected", 2: "geographic", 3: "geocentric"}


class Crs(NamedTuple):
    kind: Kind | None = None  # a local grid counts as projected
    horizontal_unit: float | None = None  # metres
    vertical_unit: float | None = None


def parse_crs(records: Records) -> Crs:
    return _from_wkt(wkt) if (wkt := _wkt(records)) else _from_geokeys(_geokeys(records))


def without_empty_wkt(records: Records) -> Records:
    """Some writers leave an empty WKT record, with or without GeoTIFF keys beside it."""
    return tuple(record for record in records if record[0] != WKT_RECORD or _wkt(records))


def crs_conflict(one: Records, other: Records) -> tuple[str, str] | None:
    """The names of their horizontal or vertical systems, where both have one and those differ."""
    for a, b in zip(_systems(one), _systems(other), strict=True):
        if a is not None and b is not None and not _same(a, b):
            return getattr(a, "name", UNNAMED), getattr(b, "name", UNNAMED)
    return None


def geocentric_up(position: np.ndarray, kind: Kind | None) -> np.ndarray | None:
    """The ellipsoid's normal at a position in metres, if its coordinates are geocentric.

    They are without a CRS too, if they lie on the Earth's surface and cannot be a map's: a northing
    may be as long as the Earth's radius, along Y or, with Y up, along Z.
    """
    radii = np.array([EQUATORIAL_RADIUS, EQUATORIAL_RADIUS, POLAR_RADIUS])
    on_earth = abs(np.linalg.norm(position / radii) - 1) * EQUATORIAL_RADIUS < HIGHEST
    x, y, z = np.abs(position)
    may_be_map = z < HIGHEST or (y < HIGHEST and x < LARGEST_EASTING)
    if not on_earth or (kind != "geocentric" and may_be_map):
        return None
    normal = position / radii**2
    return normal / np.linalg.norm(normal)


def _wkt(records: Records) -> str:
    text = dict(records).get(WKT_RECORD, b"").decode("utf-8", "replace").strip("\0")
    return text if re.search(r"[A-Z_]CR?S\b", text) else ""


def _geokeys(records: Records) -> dict[int, int]:
    """Each key's value or, where that is a double, its index. Texts are only labels."""
    data = dict(records).get(GEOKEY_RECORD, b"")
    entries = struct.iter_unpack("<4H", data[8 : len(data) // 8 * 8])
    return {key: value for key, location, _, value in entries if location != GEOKEY_TEXTS}


def _systems(records: Records) -> "tuple[pyproj.CRS | str | None, pyproj.CRS | None]":
    """The horizontal system, as its defining text if PROJ cannot parse it, and the vertical one."""
    if wkt := _wkt(records):
        if (whole := _parsed(wkt)) is None:
            return "".join(wkt.split()), None
        parts = [p.source_crs if p.is_bound else p for p in whole.sub_crs_list or [whole]]
        return parts[0], parts[1] if len(parts) > 1 else None
    keys = _geokeys(records)
    code, vertical = keys.get(PROJECTED_CRS, keys.get(GEODETIC_CRS)), keys.get(VERTICAL_CRS)
    if code != USER_DEFINED:
        return _parsed(code), _parsed(vertical)
    defining = sorted(item for item in keys.items() if GEODETIC_CRS <= item[0] < VERTICAL_CRS)
    return f"{defining}{dict(records).get(GEOKEY_DOUBLES, b'').hex()}", _parsed(vertical)


def _same(a: "pyproj.CRS | str", b: "pyproj.CRS | str") -> bool:
    if isinstance(a, str) or isinstance(b, str):
        return str(a) == str(b)
    code = a.to_epsg()
    return a.equals(b, ignore_axis_order=True) or (code is not None and code == b.to_epsg())


def _parsed(definition: int | str | None) -> "pyproj.CRS | None":
    """From an EPSG code or WKT. None if it is absent, user-defined, or unknown to PROJ."""
    import pyproj

    with suppress(pyproj.exceptions.CRSError):
        return pyproj.CRS(definition) if definition else None
    return None


def _from_geokeys(keys: dict[int, int]) -> Crs:
    """A unit's own key outranks the unit of an EPSG code, which writers pair with any unit."""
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
    if (crs := _parsed(code)) is None:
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
    pattern = r'UNIT\s*\[\s*"([^"]*(?:met|foot|feet|ft)[^"]*)"\s*,\s*(\d*\.?\d+(?:e[-+]?\d+)?)'
    found = re.findall(pattern, wkt.partition("TARGETCRS")[0], re.I)
    if not found:
        return None
    name, factor = found[-1][0].lower(), float(found[-1][1])
    return US_SURVEY_FOOT if factor == 1 and "met" not in name else factor  # a foot, misfiled
