"""PCL's PCD. Parsed here: pypcd4 rejects old versions, upper-case fields and tabs."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import columns, rows
from amodal.scan.scan import Scan, Source

Header = dict[str, list[str]]
LZF_MAX_RATIO = 88  # three bytes stand for at most 264


def read(path: Path, collector: Collector) -> Scan:
    with path.open("rb") as file:
        header = _header(file)
        names, row = _fields(header)
        width, height = _number(header, "WIDTH", 0), _number(header, "HEIGHT", 1)
        count = _number(header, "POINTS", width * height)
        limits.check_points(count)
        bodies = {"ascii": _text, "binary": _binary, "binary_compressed": _compressed}
        if (kind := header["DATA"][0].lower()) not in bodies:
            raise InputError(f"DATA must be ascii, binary or binary_compressed, not {kind!r}")
        for chunk in bodies[kind](file, row, count):
            named = dict(zip(names, chunk, strict=True))
            points, colors, normals = columns.attributes(named)
            for name in named.keys() & {"rgb", "rgba"}:
                colors = _unpack(named[name])
            collector.add(points, colors, normals)
    return _with_viewpoint(collector.scan(Source(format="PCD")), header, min(width, height) > 1)


def _header(file: BinaryIO) -> Header:
    start = file.read(2**16)
    end = re.search(rb"[\r\n][ \t]*DATA[ \t]+\w+[ \t]*(\r*\n|\r|$)", start, re.IGNORECASE)
    if not end:
        raise InputError("it is not a PCD file, or is cut short: its header has no DATA line")
    file.seek(end.end())
    lines = start[: end.end()].decode("utf-8-sig", "replace").splitlines()
    return {words[0].upper(): words[1:] for words in map(str.split, lines) if words}


def _number(header: Header, key: str, default: int) -> int:
    return rows.whole(" ".join(header[key]), key) if key in header else default


def _fields(header: Header) -> tuple[list[str], np.dtype]:
    names = [name.lower() for name in header.get("FIELDS", header.get("COLUMNS", []))]
    sizes, kinds, counts = (
        header.get(key, [default] * len(names))
        for key, default in (("SIZE", "4"), ("TYPE", "F"), ("COUNT", "1"))
    )
    if not names or not len(names) == len(sizes) == len(kinds) == len(counts):
        raise InputError("FIELDS, SIZE, TYPE and COUNT must each list every field")
    fields = []
    for name, size, kind, count in zip(names, sizes, kinds, counts, strict=True):
        if not re.fullmatch(r"[iu][1248]|f[48]", code := kind.lower() + size):
            raise InputError(f"field {name} has the unknown TYPE {kind} and SIZE {size}")
        if not 0 < (repeats := rows.whole(count, "COUNT")) <= 4096:
            raise InputError(f"field {name} has a COUNT of {repeats}; it must be 1 to 4096")
        fields.append(("", "<" + code, (repeats,)))
    return names, np.dtype(fields)


def _text(file: BinaryIO, row: np.dtype, count: int) -> Iterator[list[np.ndarray]]:
    # The text is read as float64 whatever SIZE says: map coordinates are often declared as 4.
    starts = np.cumsum(np.array([0] + [row[name].shape[0] for name in row.names or ()]))
    with io.TextIOWrapper(file, "utf-8", "replace") as text:
        for table in rows.text_rows(filter(str.strip, text), count, starts[-1], "points"):
            yield list(table.T[starts[:-1]])


def _binary(file: BinaryIO, row: np.dtype, count: int) -> Iterator[list[np.ndarray]]:
    for chunk in rows.binary_rows(file, row, count):
        yield [chunk[name][:, 0] for name in row.names or ()]


def _compressed(file: BinaryIO, row: np.dtype, count: int) -> Iterator[list[np.ndarray]]:
    from amodal.scan.formats.lzf import decompress

    limits.check_room(count, "points", 8, rows.bytes_left(file))
    packed, size = struct.unpack("<II", file.read(8))
    limits.check_room(count, "points", packed, rows.bytes_left(file))
    if size != count * row.itemsize or size > packed * LZF_MAX_RATIO:
        raise InputError(f"the compressed data does not hold the {count:,} points it should")
    data = np.empty(size, np.uint8)
    if not decompress(np.frombuffer(file.read(packed), np.uint8), data):
        raise InputError("the compressed data is damaged")
    fields, at = [], 0
    for name in row.names or ():  # stored field by field
        fields.append(np.frombuffer(data, row[name], count, at)[:, 0])
        at += count * row[name].itemsize
    for start in range(0, count, limits.CHUNK_POINTS):
        yield [values[start : start + limits.CHUNK_POINTS] for values in fields]


def _unpack(packed: np.ndarray) -> np.ndarray:
    """Colours from 0xAARRGGBB, held in an integer or in the bits of a float."""
    if packed.dtype == np.float64:  # from text, where writers use either form under TYPE F
        is_integer = (packed == np.rint(packed)) & (np.abs(packed) < 2**32)
        packed = np.where(is_integer, packed, packed.astype("<f4").view("<u4")).astype(np.int64)
    words = packed.view("<u4") if packed.dtype == np.float32 else packed.astype("<u4")
    return np.ascontiguousarray(words).view(np.uint8).reshape(-1, 4)[:, 2::-1]


def _with_viewpoint(scan: Scan, header: Header, organised: bool) -> Scan:
    """Writers fill in a VIEWPOINT of zeros when they know none, so it needs more evidence."""
    try:
        position = np.array(header.get("VIEWPOINT", [0] * 3)[:3], float).reshape(3)
    except ValueError:
        raise InputError("VIEWPOINT must be a position and a quaternion") from None
    if position.any():
        return replace(scan, sensors=position)
    if organised and (scan.points[:, 2] >= 0).all():  # a depth camera's own frame
        source = replace(scan.source, up=(0.0, -1.0, 0.0), forward=(0.0, 0.0, 1.0))
        return replace(scan, sensors=position, source=source)
    return scan
