"""Whether two LAS files' records describe one coordinate reference system (CRS), in any words."""

from contextlib import suppress

import laspy
import pyproj
from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr, vlr_factory

Records = tuple[tuple[int, bytes], ...]
Part = pyproj.CRS | str | None  # a text where PROJ cannot parse it, and None where none is given

GEOKEY_DOUBLES, GEOKEY_TEXTS = 34736, 34737
GEODETIC_CRS, PROJECTED_CRS, VERTICAL_CRS, USER_DEFINED = 2048, 3072, 4096, 32767  # GeoTIFF keys


def crs_conflict(one: Records, other: Records) -> tuple[str, str] | None:
    """The names of their horizontal or vertical systems, where both have one and those differ."""
    for a, b in zip(_parts(one), _parts(other), strict=True):
        if a is not None and b is not None and not _same(a, b):
            return _name(a), _name(b)
    return None


def _same(a: pyproj.CRS | str, b: pyproj.CRS | str) -> bool:
    if isinstance(a, str) or isinstance(b, str):
        return str(a) == str(b)
    code = a.to_epsg()
    return a.equals(b, ignore_axis_order=True) or (code is not None and code == b.to_epsg())


def _name(part: pyproj.CRS | str) -> str:
    return "a system of its own" if isinstance(part, str) else part.name


def _parts(records: Records) -> tuple[Part, Part]:
    """The horizontal system and the vertical one."""
    parsed = [vlr_factory(laspy.VLR("LASF_Projection", key, "", data)) for key, data in records]
    for record in parsed:
        if isinstance(record, WktCoordinateSystemVlr) and "[" in record.string:
            with suppress(pyproj.exceptions.CRSError):
                whole = pyproj.CRS(record.string)
                parts = [p.source_crs if p.is_bound else p for p in whole.sub_crs_list or [whole]]
                return parts[0], parts[1] if len(parts) > 1 else None
            return "".join(record.string.split()), None
    for record in parsed:
        if isinstance(record, GeoKeyDirectoryVlr):
            return _from_geokeys(record, dict(records).get(GEOKEY_DOUBLES, b""))
    return None, None


def _from_geokeys(record: GeoKeyDirectoryVlr, doubles: bytes) -> tuple[Part, Part]:
    keys = {k.id: k.value_offset for k in record.geo_keys if k.tiff_tag_location != GEOKEY_TEXTS}
    code = keys.get(PROJECTED_CRS, keys.get(GEODETIC_CRS))
    horizontal: Part = _of_code(code)
    if code == USER_DEFINED:
        defining = sorted(item for item in keys.items() if GEODETIC_CRS <= item[0] < VERTICAL_CRS)
        horizontal = f"{defining}{doubles.hex()}"
    return horizontal, _of_code(keys.get(VERTICAL_CRS))


def _of_code(code: int | None) -> pyproj.CRS | None:
    with suppress(pyproj.exceptions.CRSError):
        return pyproj.CRS.from_epsg(code or 0)
    return None
