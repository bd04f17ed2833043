"""STL, text or binary."""

import io
import re
from pathlib import Path

import numpy as np
from trimesh.exchange.stl import load_stl_binary

from amodal.errors import InputError
from amodal.geometry.voxel_grid import group_equal
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import columns, rows
from amodal.scan.formats.guard import library_errors
from amodal.scan.scan import Scan, Source

HEADER, TRIANGLE = 84, 50  # bytes


def read(path: Path, collector: Collector) -> Scan:
    limits.check_bytes(path.stat().st_size)
    data = path.read_bytes()
    # Binary files may begin with "solid" too, but their triangle count holds a zero byte.
    is_text = re.match(rb"(\xef\xbb\xbf)?\s*solid", data, re.I) and b"\0" not in data[:1000]
    corners = _text_corners(data) if is_text else _binary_corners(data)
    labels, firsts = group_equal(corners)
    source = Source(
        format="STL", units=columns.declared_units(data[:80].decode("ascii", "replace"))
    )
    return Scan(corners[firsts], faces=labels.reshape(-1, 3), source=source)


def _text_corners(data: bytes) -> np.ndarray:
    """trimesh prints a traceback for the "-nan(ind)" normals that Windows programs write."""
    text = data.decode("utf-8", "replace").lower()
    if "endsolid" not in text.rpartition("endfacet")[2]:
        raise InputError("the file is cut short: it does not end with 'endsolid'")
    vertices = re.findall(r"\svertex[ \t]+([-+.\w][^\r\n]*)", text)
    if not vertices or len(vertices) != 3 * text.count("endloop"):
        raise InputError("it must have facets, each with three vertices")
    return rows.parse_table(vertices, range(3))


def _binary_corners(data: bytes) -> np.ndarray:
    count = int.from_bytes(data[HEADER - 4 : HEADER], "little")
    if b"\0" not in data[:1000]:
        raise InputError("it is not an STL file: it is text that does not begin with 'solid'")
    limits.check_room(count, "triangles", HEADER + count * TRIANGLE, len(data))
    with library_errors("STL"):
        loaded = load_stl_binary(io.BytesIO(data[: HEADER + count * TRIANGLE]))
    return loaded.get("vertices", np.empty((0, 3)))
