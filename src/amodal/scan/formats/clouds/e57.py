"""E57, through pye57's bindings: every scan, moved by its pose."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.geometry.points import direction
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats.guard import library_errors
from amodal.scan.formats.transforms import transforms
from amodal.scan.scan import GREY, Z_UP, Scan, Source, color_bytes

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
COLORS = ("colorRed", "colorGreen", "colorBlue")
NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
STATES = ("cartesianInvalidState", "sphericalInvalidState")
NEAREST_RETURN = 200.0  # metres; an origin farther than this from every point is no scanner


def read(path: Path, collector: Collector) -> Scan:
    try:
        import pye57
    except ImportError:
        raise InputError("reading E57 needs an extra: pip install 'amodal[e57]'") from None
    with library_errors("E57"), pye57.E57(str(path)) as file:
        headers = [file.get_header(index) for index in range(file.scan_count)]
        limits.check_points(sum(header.point_count for header in headers))
        stations = {tuple(_pose(header)[1]) for header in headers}
        for header in headers:
            # A lone unstructured scan may be a merged cloud, whose pose is only a map offset.
            structured = "rowIndex" in header.point_fields or len(headers) > 1
            has_station = structured and len(stations) == len(headers)
            _read_scan(file, header, has_station, collector)
    return collector.scan(Source(format="E57", units=1.0, up=Z_UP))


def _read_scan(file: Any, header: Any, has_station: bool, collector: Collector) -> None:
    fields = set(header.point_fields)
    spherical = not fields >= set(CARTESIAN)
    if spherical and not fields >= set(SPHERICAL):
        raise InputError("one of its scans has neither cartesian nor spherical coordinates")
    position = SPHERICAL if spherical else CARTESIAN
    groups = (position, COLORS, NORMALS, (STATES[spherical],), ("isColorInvalid",))
    names = [name for group in groups if fields >= set(group) for name in group]
    rotation, station = _pose(header)
    color_range = _color_range(header)
    for chunk in _chunks(file, header, names):
        points, colors, normals, state, colorless = (
            np.column_stack([chunk[name] for name in group]) if group[0] in chunk else None
            for group in groups
        )
        assert points is not None
        if spherical:
            points = points[:, :1] * direction(points[:, 1], points[:, 2])
        if state is not None:
            points[state[:, 0] != 0] = np.nan
        if colors is not None:
            colors = _colors(colors, color_range, colorless)
        seen = spherical or (has_station and (np.abs(points).max(axis=1) < NEAREST_RETURN).any())
        collector.add(
            points @ rotation.T + station,
            colors,
            None if normals is None else normals @ rotation.T,
            station if seen else None,
        )


def _chunks(file: Any, header: Any, names: list[str]) -> Iterator[dict[str, np.ndarray]]:
    """pye57's own readers hold a whole scan, and know neither normals nor 16-bit colours."""
    from pye57 import libe57

    if not (count := header.point_count):
        return
    size = min(count, limits.CHUNK_POINTS)
    arrays = {name: np.empty(size) for name in names}
    buffers = libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, array, size, True, True))
    reader, done = header.points.reader(buffers), 0
    try:
        while filled := reader.read():
            done += filled
            yield {name: array[:filled] for name, array in arrays.items()}
    finally:
        reader.close()
    if done < count:
        raise InputError(f"a scan claims {count:,} points, but holds {done:,}")


def _pose(header: Any) -> tuple[np.ndarray, np.ndarray]:
    """By name. pye57 takes the fields in the file's order, which the standard leaves free."""
    turn = _numbers(header, [f"pose/rotation/{name}" for name in "xyzw"])
    shift = _numbers(header, [f"pose/translation/{name}" for name in "xyz"])
    (pose,) = transforms(
        (0, 0, 0) if shift is None else shift, (0, 0, 0, 1) if turn is None else turn
    )
    return pose[:3, :3], pose[:3, 3]


def _colors(
    values: np.ndarray, color_range: np.ndarray | None, colorless: np.ndarray | None
) -> np.ndarray:
    if color_range is not None:
        values = np.clip((values - color_range[0]) / np.ptp(color_range, axis=0), 0, 1)
    if colorless is None:
        return color_bytes(values)
    return np.where(colorless, GREY, color_bytes(np.where(colorless, 0, values)))


def _color_range(header: Any) -> np.ndarray | None:
    """The (2, 3) values of black and white: as stated, or else the bounds of the fields."""
    from pye57 import libe57

    paths = [f"colorLimits/{name}{end}" for end in ("Minimum", "Maximum") for name in COLORS]
    stated = _numbers(header, paths)
    if stated is not None and (stated[3:] > stated[:3]).all():
        return stated.reshape(2, 3)
    if not set(COLORS) <= set(header.point_fields):
        return None
    prototype = libe57.StructureNode(header.points.prototype())
    low, high = bounds = np.transpose([_bounds(prototype[name]) for name in COLORS])
    return bounds if ((low >= 0) & (low < high) & (high < 2**16)).all() else None  # else unbounded


def _bounds(node: Any) -> tuple[float, float]:
    if hasattr(node, "scaledMinimum"):
        return node.scaledMinimum(), node.scaledMaximum()
    return node.minimum(), node.maximum()


def _numbers(header: Any, paths: list[str]) -> np.ndarray | None:
    """Each may be a float, an integer or a scaled integer."""
    if not all(map(header.node.isDefined, paths)):
        return None
    nodes = (header.node[path] for path in paths)
    values = [
        node.scaledValue() if hasattr(node, "scaledValue") else node.value() for node in nodes
    ]
    return np.array(values, float)
