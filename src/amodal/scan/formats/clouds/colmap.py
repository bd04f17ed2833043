"""COLMAP's sparse points, as points3D.txt or points3D.bin, with the cameras that saw them."""

import re
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.depth.camera import posed_source
from amodal.scan.formats import rows
from amodal.scan.formats.clouds.colmap_images import Images
from amodal.scan.scan import Scan, Source

POINT = struct.Struct("<8x3d3B8xQ")  # id, position, colour, error, and its track's length
TRACK_ENTRY = struct.Struct("<I4x")  # an image, and a feature in it
NO_IMAGE = -1
OTHER_FILES = ("cameras", "images", "frames", "rigs")


def recognises(path: Path, start: bytes) -> bool:
    named = path.stem.lower().startswith("points3d")
    if path.suffix.lower() == ".bin":
        count = int.from_bytes(start[:8], "little")
        return named or 0 < count * POINT.size < path.stat().st_size
    has_eight_columns = re.search(rb"^[ \t]*\d+([ \t]+\S+){7}", start, re.MULTILINE)
    titled = re.search(rb"(POINT3D_ID\W+X\W+Y\W+Z|IMAGE_ID\W+QW|CAMERA_ID\W+MODEL)\b", start)
    return bool(titled or (named and has_eight_columns))


def read(path: Path, collector: Collector) -> Scan:
    if path.stem.lower() in OTHER_FILES:
        raise InputError(f"it holds COLMAP's {path.stem}; give points3D{path.suffix} instead")
    images = Images.find(path.parent)
    for table in _binary(path) if path.suffix.lower() == ".bin" else _text(path):
        sensors = None if images is None else images.positions_of(table[:, 6])
        collector.add(table[:, :3], table[:, 3:6].astype(np.uint8), sensors=sensors)
    return collector.scan(describe(Source(format="COLMAP"), images))


def describe(source: Source, images: Images | None) -> Source:
    """What is known of the frame of a reconstruction, sparse or fused."""
    source = source.noting("COLMAP's scale is arbitrary unless it was aligned; see --units.")
    return source if images is None else posed_source(images.poses, source)


def _text(path: Path) -> Iterator[np.ndarray]:
    """Rows of x, y, z, red, green, blue and the first image of the track."""
    with rows.open_text(path) as file:
        claim = re.search(r"Number of points: (\d{1,18})\b", file.read(1024))
        file.seek(0)
        lines, count = rows.data_lines(file), 0
        while chunk := list(islice(lines, rows.TEXT_LINES)):
            rows.parse_table(chunk, range(8))  # so that an error quotes the line as it is
            padded = [f"{line.rstrip()} {NO_IMAGE}" for line in chunk]  # a track may be empty
            yield rows.parse_table(padded, (1, 2, 3, 4, 5, 6, 8))
            count += len(chunk)
    if claim and count < int(claim[1]):
        raise InputError(
            f"the file is cut short: it claims {int(claim[1]):,} points, but {count:,} follow"
        )


def _binary(path: Path) -> Iterator[np.ndarray]:
    """The same rows."""
    limits.check_bytes(path.stat().st_size)
    data = path.read_bytes()
    count, at = int.from_bytes(data[:8], "little"), 8
    limits.check_room(count, "points", count * POINT.size, len(data) - at)
    for start in range(0, count, limits.CHUNK_POINTS):
        table = np.empty((min(limits.CHUNK_POINTS, count - start), 7))
        for row in table:
            limits.check_room(count, "points", at + POINT.size, len(data))
            *values, length = POINT.unpack_from(data, at)
            track, at = at + POINT.size, at + POINT.size + length * TRACK_ENTRY.size
            limits.check_room(count, "points", at, len(data))
            row[:] = *values, TRACK_ENTRY.unpack_from(data, track)[0] if length else NO_IMAGE
        yield table
    if at < len(data):
        raise InputError(f"it is not COLMAP's points3D: more follows its {count:,} points")
