"""STL, text or binary, through trimesh."""

import io
import re
from pathlib import Path

import numpy as np
from trimesh.exchange.stl import load_stl_ascii, load_stl_binary

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.cells import group_equal
from amodal.scan.collector import Collector
from amodal.scan.formats import columns
from amodal.scan.formats.guard import library_errors
from amodal.scan.scan import Scan, Source

HEADER, TRIANGLE = 84, 50  # bytes


def read(path: Path, collector: Collector) -> Scan:
    limits.check_bytes(path.stat().st_size)
    data = path.read_bytes()
    # Binary files may begin with "solid" too, but their triangle count holds a zero byte.
    is_text = re.match(rb"(\xef\xbb\xbf)?\s*solid", data, re.I) and b"\0" not in data[:1000]
    with library_errors("STL"):
        loaded = _load_text(data) if is_text else _load_binary(data)
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    corners = np.concatenate([np.empty((0, 3)), *(solid["vertices"] for solid in solids)])
    labels, firsts = group_equal(corners)
    units = columns.declared_units(data[:80].decode("ascii", "replace"))
    return Scan(corners[firsts], faces=labels.reshape(-1, 3), source=Source("", "STL", units))


def _load_text(data: bytes) -> dict:
    if b"endsolid" not in data[-1000:].lower().rpartition(b"endfacet")[2]:
        raise InputError("the file is cut short: it does not end with 'endsolid'")
    return load_stl_ascii(io.StringIO(data.decode("utf-8-sig", "replace"), newline=None))


def _load_binary(data: bytes) -> dict:
    count = int.from_bytes(data[HEADER - 4 : HEADER], "little")
    if b"\0" not in data[:1000]:
        raise InputError("it is not an STL file: it is text that does not begin with 'solid'")
    limits.check_room(count, "triangles", HEADER + count * TRIANGLE, len(data))
    return load_stl_binary(io.BytesIO(data[: HEADER + count * TRIANGLE]))
