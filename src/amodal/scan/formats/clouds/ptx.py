"""Leica's PTX: gridded scans one after another, each with its station and its registration."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import rows
from amodal.scan.scan import Z_UP, Scan, Source

HEADER_LINES = 10  # columns, rows, the station, its three axes, and a 4 × 4 matrix


def read(path: Path, collector: Collector) -> Scan:
    with rows.open_text(path) as file:
        lines = rows.data_lines(file)
        for first in lines:
            _read_scan(chain([first], lines), collector)
    return collector.scan(Source(format="PTX", units=1.0, up=Z_UP))


def _read_scan(lines: Iterator[str], collector: Collector) -> None:
    header = rows.take_lines(lines, HEADER_LINES, "lines of its own", 0, HEADER_LINES)
    width = rows.whole(header[0].strip(), "a scan's number of columns")
    height = rows.whole(header[1].strip(), "a scan's number of rows")
    limits.check_points(count := width * height)
    station = rows.parse_table(header[2:6], range(3))[0]
    matrix = rows.parse_table(header[6:], range(4))  # points are rows, and multiply it
    if not np.isfinite(matrix).all() or not np.allclose(matrix[:, 3], (0, 0, 0, 1), atol=1e-4):
        raise InputError("the last column of a scan's matrix must be 0, 0, 0, 1")
    if not count:
        return
    if not station.any():  # some writers fill in the matrix alone
        station = matrix[3, :3]
    has_station = station.any() or min(width, height) > 1  # a single row may be a merged cloud
    first = rows.take_lines(lines, 1, "points", 0, count)
    colored = len(first[0].split()) >= 7  # x y z intensity r g b
    for table in rows.text_rows(chain(first, lines), count, 7 if colored else 3, "points"):
        points = table[:, :3]
        points[~points.any(axis=1)] = np.nan  # a ray with no return
        collector.add(
            points @ matrix[:3, :3] + matrix[3, :3],
            table[:, 4:] if colored else None,
            sensors=station if has_station else None,
        )
