"""NumPy arrays: in memory, as NPY and as NPZ. Pickled objects are never loaded."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import columns
from amodal.scan.formats.clouds import organised
from amodal.scan.formats.guard import library_errors
from amodal.scan.options import to_numpy
from amodal.scan.scan import Scan, Source

KEYS = {
    "points": ("points", "xyz", "vertices", "positions", "pos", "coords", "coord", "pointcloud"),
    "colors": ("colors", "colours", "color", "colour", "rgb"),
    "normals": ("normals", "normal"),
    "sensors": ("sensors", "sensor"),
    "faces": ("faces", "triangles", "mesh"),
}
MAX_COLUMNS = 16  # a wider array is an image


def read(path: Path, collector: Collector) -> Scan:
    if path.suffix.lower() == ".npy":
        return from_array(load_npy(path), collector, Source(format="NPY"))
    with library_errors("NPZ"), zipfile.ZipFile(path) as archive:
        members = {item.filename.removesuffix(".npy"): item for item in archive.infolist()}
        wanted = {name: members[name] for name in _keys(list(members)).values()}
        limits.check_bytes(sum(item.file_size for item in wanted.values()))
        arrays = {}
        for name, item in wanted.items():
            with archive.open(item) as file:
                _check_header(file, item.file_size)
                arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
    return from_mapping(arrays, collector, Source(format="NPZ"))


def load_npy(path: Path) -> np.ndarray:
    with library_errors("NPY"), path.open("rb") as file:
        _check_header(file, path.stat().st_size)
        return np.load(path, mmap_mode="r", allow_pickle=False)


def from_array(array: np.ndarray, collector: Collector, source: Source) -> Scan:
    pixels = array.shape if array.dtype.names else array.shape[:-1]
    if names := array.dtype.names:
        array = array.reshape(-1)
        table = [array[name] for name in names]
        layout = columns.named_layout(names)
        used = [table[index] for part in layout for index in part]
    else:
        array = _table(array)
        table = used = list(array.T)
    if any(column.dtype.kind not in "fiu" or column.ndim != 1 for column in used):
        raise InputError(f"points must be numbers, not {array.dtype}")
    if not names:
        layout = columns.by_value(array)
    if len(pixels) == 2 and organised.is_image(*pixels):
        return organised.collect(layout.take(table), pixels[0], collector, source)
    for start in range(0, len(array), limits.CHUNK_POINTS):
        collector.add(*layout.take([part[start : start + limits.CHUNK_POINTS] for part in table]))
    return collector.scan(source)


def from_mapping(arrays: Mapping[str, Any], collector: Collector, source: Source) -> Scan:
    found: dict[str, Any] = {
        role: to_numpy(arrays[name]) for role, name in _keys(list(arrays)).items()
    }
    if "points" not in found:
        if len({(part.shape, part.dtype.kind in "fiu") for part in found.values()}) > 1:
            raise InputError("its x, y and z arrays must be numbers of one shape")
        table = np.rec.fromarrays(
            found.values(), [(name, part.dtype) for name, part in found.items()]
        )
        return from_array(table, collector, source)
    points = found.pop("points")
    if not found:
        return from_array(points, collector, source)
    if points.dtype.names:
        named = {name: points[name].reshape(-1) for name in points.dtype.names}
        points, colors, normals = columns.attributes(named)
        found = {"colors": colors, "normals": normals} | found
    faces = found.pop("faces", None)
    if faces is not None and faces.dtype.names:
        faces = np.column_stack([faces[name] for name in faces.dtype.names])
    return Scan(_table(points)[:, :3], **found, faces=faces, source=source)


def _keys(names: list[str]) -> dict[str, str]:
    """The key to read for each role."""
    lower = {str(name).lower(): name for name in names}
    found = {role: lower[key] for role, keys in KEYS.items() for key in keys[::-1] if key in lower}
    if "points" in found:
        return found
    if len(names) == 1:
        return {"points": names[0]}
    if (layout := columns.by_name([str(name) for name in names])).points:
        return {names[index]: names[index] for part in layout for index in part}
    raise InputError(f"none of its arrays is called 'points' (it has {str(names)[:200]})")


def _table(array: np.ndarray) -> np.ndarray:
    """Rows of points from (n, k), (3, n) or an organised (h, w, k)."""
    shape = array.shape
    if array.ndim == 3 and shape[0] == 1:  # a batch of one
        array = array[0]
    if array.ndim == 2 and len(array) == 3 and shape[-1] > MAX_COLUMNS:
        return array.T
    if array.ndim not in (2, 3) or not 3 <= shape[-1] <= MAX_COLUMNS:
        hint = "; a depth image needs intrinsics" if array.ndim == 2 and shape[-1] > 3 else ""
        raise InputError(f"points must have the shape (n, 3), not {shape}{hint}")
    return array.reshape(-1, shape[-1])


def _check_header(file: IO[bytes], size: int) -> None:
    old = np.lib.format.read_magic(file) == (1, 0)
    read_header = (
        np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError("it holds pickled Python objects, which are never loaded")
    count = math.prod(shape)
    limits.check_room(count, "values", count * dtype.itemsize, size - file.tell())
    file.seek(0)
