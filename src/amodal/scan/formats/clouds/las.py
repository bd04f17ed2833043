"""LAS and LAZ, through laspy."""

import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import laspy
import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.crs import WKT_RECORD as WKT_RECORD
from amodal.scan.crs import parse_crs, without_empty_wkt
from amodal.scan.formats.guard import library_errors
from amodal.scan.scan import Z_UP, Scan, Source

NOISE_CLASSES = (7, 18)  # low and high
VLR_HEADER, EVLR_HEADER = 54, 60  # bytes
DEGREES = "its coordinates are degrees of latitude and longitude; project them to metres first"


def read(path: Path, collector: Collector) -> Scan:
    size = path.stat().st_size
    with path.open("rb") as file, library_errors("LAS"):
        _check_records(file, size)
        fields = laspy.DecompressionSelection.base().decompress_z().decompress_rgb()
        fields = fields.decompress_classification().decompress_flags().decompress_all_extra_bytes()
        reader = laspy.open(file, read_evlrs=False, decompression_selection=fields)
        header = reader.header
        _check_points(file, header, size)
        reader.read_evlrs()
        crs = tuple(
            (record.record_id, bytes(record.record_data_bytes()))
            for record in [*header.vlrs, *(header.evlrs or [])]
            if record.user_id == "LASF_Projection"
        )
        crs = without_empty_wkt(crs)
        if parse_crs(crs).kind == "geographic":
            if np.abs([header.mins[:2], header.maxs[:2]]).max() <= 360:
                raise InputError(DEGREES)
            crs = ()  # these are no degrees, so it names only the datum of some projection
        system = parse_crs(crs)
        units = system.horizontal_unit or system.vertical_unit
        note = _collect(reader, collector)
    return collector.scan(Source(format="LAS", units=units, up=Z_UP, crs=crs, notes=note))


def _collect(reader: laspy.LasReader, collector: Collector) -> tuple[str, ...]:
    """Add the measured points, and give a note on the others."""
    count = reader.header.point_count
    left_out = _add_points(reader, collector, keep_synthetic=False)
    if left_out["synthetic"] and left_out.total() == count:
        reader.seek(0)  # photogrammetry may mark a whole cloud as synthetic
        left_out = _add_points(reader, collector, keep_synthetic=True)
    listed = ", ".join(f"{number:,} {mark}" for mark, number in left_out.items() if number)
    if count and left_out.total() == count:
        raise InputError(f"every point is marked to be left out: {listed}")
    return (f"Points were left out as the file marks them: {listed}.",) if listed else ()


def _add_points(
    reader: laspy.LasReader, collector: Collector, keep_synthetic: bool
) -> Counter[str]:
    """How many were left out for each mark."""
    point_format, left_out = reader.header.point_format, Counter[str]()
    has_colors = "red" in point_format.dimension_names
    has_observed = "observed" in point_format.dimension_names  # as amodal's own files have
    for chunk in reader.chunk_iterator(min(limits.CHUNK_POINTS, 2**26 // point_format.size)):
        guessed = np.asarray(chunk.observed) == 0 if has_observed else False
        marks = {
            "withheld": np.asarray(chunk.withheld, bool),
            "noise": np.isin(np.asarray(chunk.classification), NOISE_CLASSES),
            "synthetic": np.asarray(chunk.synthetic, bool) & (guessed | (not keep_synthetic)),
        }
        kept = np.ones(len(chunk), bool)
        for mark, marked in marks.items():
            left_out[mark] += int(np.count_nonzero(kept & marked))
            kept &= ~marked
        if not kept.any():
            continue
        chunk = chunk if kept.all() else chunk[kept]
        colors = np.column_stack([chunk.red, chunk.green, chunk.blue]) if has_colors else None
        collector.add(
            np.column_stack([chunk.x, chunk.y, chunk.z]),
            colors if colors is not None and colors.any() else None,  # zeros: never coloured
        )
    return left_out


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
        if table == -1:  # written as a stream: the table's offset closes the file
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
