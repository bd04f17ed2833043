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
from amodal.scan.depth.camera import posed_source
from amodal.scan.formats import columns, rows
from amodal.scan.formats.clouds import organised, sensor_frame
from amodal.scan.formats.transforms import transforms
from amodal.scan.options import parse_numbers
from amodal.scan.scan import Scan, Source

Header = dict[str, list[str]]
LZF_MAX_RATIO = 88  # three bytes stand for at most 264
RAY_COLUMNS = 32
FEW_READINGS = 1000  # too few to show rays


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
        tables = bodies[kind](file, row, count)
        chunks = (columns.pcl_attributes(dict(zip(names, table, strict=True))) for table in tables)
        source, pose = Source(format="PCD"), _viewpoint(header)
        if organised.is_image(height, width) and width * height == count:
            points, colors, normals = (
                None if parts[0] is None else np.concatenate(parts)
                for parts in zip(*chunks, strict=True)
            )
            assert points is not None
            return _organised((points, colors, normals), height, pose, collector, source)
        for chunk in chunks:
            collector.add(*chunk)
    scan = collector.scan(source)
    if pose is None:
        return scan
    return _with_viewpoint(scan, pose, _in_sensor_frame(scan.points, pose[:3, 3]))


def _organised(
    cloud: columns.Attributes,
    height: int,
    pose: np.ndarray | None,
    collector: Collector,
    source: Source,
) -> Scan:
    grid = cloud[0].reshape(height, -1, 3)
    if pose is None:
        scan = organised.collect(cloud, height, collector, source)
        if not _in_camera_frame(grid):
            return scan
        source = replace(scan.source, up=(0.0, -1.0, 0.0), forward=(0.0, 0.0, 1.0))
        return replace(scan, sensors=np.zeros(3), source=source)
    sensor = pose[:3, 3]
    is_local = _in_sensor_frame(cloud[0], sensor) or (
        sensor_frame.is_ray_grid(grid) and not sensor_frame.is_ray_grid(grid - sensor)
    )
    scan = organised.collect(cloud, height, collector, source, 0.0 if is_local else sensor)
    return _with_viewpoint(scan, pose, is_local)


def _in_camera_frame(grid: np.ndarray) -> bool:
    """A cloud that was moved to a robot's frame may lie above the origin too, but not on rays."""
    if (grid[..., 2] < 0).any():
        return False
    # Over several pixels, coordinates that were rounded to millimetres still step evenly.
    coarse = grid[:, :: max(grid.shape[1] // RAY_COLUMNS, 1)]
    is_tiny = np.count_nonzero(grid[..., 2] > 0) < FEW_READINGS
    return bool(is_tiny or sensor_frame.is_ray_grid(coarse) or sensor_frame.is_ray_grid(grid))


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
    from amodal.scan.formats.clouds.lzf import decompress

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


def _viewpoint(header: Header) -> np.ndarray | None:
    """The sensor's pose. Writers fill in a position of zeros when they know none."""
    words = header.get("VIEWPOINT", ["0"] * 3)
    x, y, z, w, *xyz = parse_numbers(
        " ".join(words if len(words) != 3 else [*words, "1 0 0 0"]),
        7,
        "VIEWPOINT must be a position and a quaternion",
    )
    return transforms((x, y, z), (*xyz, w))[0] if x or y or z else None


def _in_sensor_frame(points: np.ndarray, sensor: np.ndarray) -> bool:
    """PCL's own tools differ on whether VIEWPOINT has been applied, so the points must show it."""
    return sensor_frame.on_pixel_rays(points) or (
        sensor_frame.occluded_share(points) < sensor_frame.FEW_OCCLUDED
        and sensor_frame.occluded_share(points - sensor) > sensor_frame.MANY_OCCLUDED
    )


def _with_viewpoint(scan: Scan, pose: np.ndarray, is_local: bool) -> Scan:
    rotation, sensor = pose[:3, :3], pose[:3, 3]
    if not is_local:
        return replace(scan, sensors=sensor)
    source = scan.source.noting("The points were in the sensor's frame, and VIEWPOINT moved them.")
    is_camera = (scan.points[:, 2] >= 0).all()
    return replace(
        scan,
        points=scan.points @ rotation.T + sensor,
        normals=None if scan.normals is None else scan.normals @ rotation.T,
        sensors=sensor,
        source=posed_source(pose[None], source) if is_camera else source,
    )
