"""LAS and LAZ, through laspy."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import laspy
import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats.guard import library_errors
from amodal.scan.scan import Z_UP, Scan, Source

WKT_RECORD, GEOKEY_RECORD = 2112, 34735
MODEL_KEY, LINEAR_UNIT_KEY, VERTICAL_UNIT_KEY = 1024, 3076, 4099
GEOGRAPHIC_MODEL = 2
EPSG_UNITS = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
VLR_HEADER, EVLR_HEADER = 54, 60  # bytes
DEGREES = "its coordinates are degrees of latitude and longitude; project them to metres first"


def read(path: Path, collector: Collector) -> Scan:
    size = path.stat().st_size
    with path.open("rb") as file, library_errors("LAS"):
        _check_records(file, size)
        fields = laspy.DecompressionSelection.base().decompress_z().decompress_rgb()
        reader = laspy.open(file, read_evlrs=False, decompression_selection=fields)
        header = reader.header
        _check_points(file, header, size)
        reader.read_evlrs()
        crs = tuple(
            (record.record_id, bytes(record.record_data_bytes()))
            for record in [*header.vlrs, *(header.evlrs or [])]
            if record.user_id == "LASF_Projection"
        )
        source = Source(format="LAS", units=_units(dict(crs)), up=Z_UP, crs=crs)
        has_colors = "red" in header.point_format.dimension_names
        step = min(limits.CHUNK_POINTS, 2**26 // header.point_format.size)
        for chunk in reader.chunk_iterator(step):
            colors = np.column_stack([chunk.red, chunk.green, chunk.blue]) if has_colors else None
            collector.add(
                np.column_stack([chunk.x, chunk.y, chunk.z]),
                colors if colors is not None and colors.any() else None,  # zeros: never coloured
            )
    return collector.scan(source)


def _unpack(file: BinaryIO, at: int, layout: str) -> tuple[int, ...]:
    here = file.tell()
    file.seek(at)
    data = file.read(struct.calcsize(layout))
    file.seek(here)
    if len(data) < struct.calcsize(layout):
        raise InputError("the file is cut short")
    return struct.unpack(layout, data)


def _check_records(file: BinaryIO, size: int) -> None:
    """laspy reads as many records as the header claims, also past the end of the file."""
    if _unpack(file, 0, "4s") != (b"LASF",):
        raise InputError("it is not a LAS or LAZ file: it does not begin with 'LASF'")
    start, records = _unpack(file, 96, "<II")
    limits.check_room(records, "records", max(start, records * VLR_HEADER), size)


def _check_points(file: BinaryIO, header: laspy.LasHeader, size: int) -> None:
    """laspy only logs a short file, and lazrs ends the process if a table cannot be allocated."""
    count, start = header.point_count, header.offset_to_point_data
    limits.check_points(count)
    if records := header.number_of_evlrs:
        needed = records * EVLR_HEADER
        limits.check_room(records, "closing records", needed, size - header.start_of_first_evlr)
    if not header.are_points_compressed:
        limits.check_room(count, "points", count * header.point_format.size, size - start)
    elif count:
        (table,) = _unpack(file, start, "<q")
        if table == -1:  # written as a stream: the table's place closes the file
            (table,) = _unpack(file, size - 8, "<q")
        limits.check_room(count, "points", table + 8 - start, size - start)
        if table < start or _unpack(file, table, "<II")[1] > min(count + 1, table - start):
            raise InputError("the file is damaged: its table of chunks is not valid")
        if sum(_chunk_sizes(file, header, size)) < count:
            raise InputError(f"the header claims {count:,} points, more than its chunks hold")


def _chunk_sizes(file: BinaryIO, header: laspy.LasHeader, size: int) -> Iterator[int]:
    import lazrs

    settings = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    chunks = lazrs.read_chunk_table(file, settings)
    file.seek(header.offset_to_point_data)
    at, point_format = header.offset_to_point_data + 8, header.point_format
    layers = 9 + ("red" in point_format.dimension_names) if point_format.id >= 6 else 0
    for points, length in chunks:
        sound = length <= size and points * settings.item_size() <= 2**30
        if sound and layers and length:  # their sizes follow the first point and a count
            sound = sum(_unpack(file, at + settings.item_size() + 4, f"<{layers}I")) <= length
        if not sound:
            raise InputError("the file is damaged: a chunk claims more than the file holds")
        at += length
        yield points


def _units(records: dict[int, bytes]) -> float | None:
    """Metres per unit, where the coordinate system states it."""
    if WKT_RECORD in records:
        across, upward = _wkt_units(records[WKT_RECORD].decode("utf-8", "replace"))
    else:
        data = records.get(GEOKEY_RECORD, b"")
        keys = {key: value for key, _, _, value in struct.iter_unpack("<4H", data)}
        if keys.get(MODEL_KEY) == GEOGRAPHIC_MODEL:
            raise InputError(DEGREES)
        across, upward = (
            EPSG_UNITS.get(keys.get(key, 0)) for key in (LINEAR_UNIT_KEY, VERTICAL_UNIT_KEY)
        )
    if across and upward and abs(across / upward - 1) > 1e-3:
        raise InputError(
            f"its heights are in units of {upward:.4g} m but its x and y in {across:.4g} m; "
            "reproject it to one unit first"
        )
    return across or upward


def _wkt_units(wkt: str) -> tuple[float | None, float | None]:
    def last_length(part: str) -> float | None:
        found = re.findall(
            r'UNIT\s*\[\s*"([^"]*(?:met|foot|feet|ft)[^"]*)"\s*,\s*([\d.]+)', part, re.I
        )
        if not found:
            return None
        name, factor = found[-1][0].lower(), float(found[-1][1])
        return EPSG_UNITS[9003] if factor == 1 and "met" not in name else factor  # a foot, misfiled

    horizontal, *vertical = re.split(r"VERT_?CS|VERTCRS", wkt, maxsplit=1)
    if re.search(r"GEOGC(R)?S", horizontal) and not re.search(r"PROJC(R)?S", horizontal):
        raise InputError(DEGREES)
    return last_length(horizontal), last_length("".join(vertical))
