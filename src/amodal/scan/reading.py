"""From a path or an object in memory to a scan."""

import csv
import os
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan.collector import Collector
from amodal.scan.options import Region, Vector, parse_numbers, parse_region, to_numpy
from amodal.scan.scan import Scan, Source

# Each module of `formats` has a `read(path, collector)`. Where several share a suffix, all but the
# last also have a `recognises(path, start)`, and the first that does reads the file.
FORMATS = {
    "meshes.ply": ".ply",
    "clouds.pcd": ".pcd",
    "clouds.las": ".las .laz",
    "clouds.e57": ".e57",
    "clouds.ptx": ".ptx",
    "clouds.splat": ".splat",
    "clouds.colmap": ".txt .bin",
    "clouds.kitti": ".bin",
    "text": ".xyz .xyzn .xyzrgb .csv .tsv .txt .asc .pts",
    "meshes.obj": ".obj",
    "meshes.off": ".off",
    "meshes.stl": ".stl",
    "meshes.gltf": ".glb .gltf",
    "arrays": ".npy .npz",
    "depth": ".png .tif .tiff",
    "bag": ".bag .db3 .mcap",
}
READERS = {
    suffix: [name for name, suffixes in FORMATS.items() if suffix in suffixes.split()]
    for suffix in " ".join(FORMATS.values()).split()
}
# These have no header, so they may begin with a short signature by chance.
HEADERLESS = ("clouds.splat", "clouds.kitti", "clouds.colmap")
# How files begin, to tell their owner what they really are: the name, and the reader for it.
SIGNATURES = {
    (b"ply\n", b"ply\r"): ("a PLY file; rename it to .ply", "meshes.ply"),
    (b"# .PCD",): ("a PCD file; rename it to .pcd", "clouds.pcd"),
    (b"LASF",): ("a LAS or LAZ file; rename it to .las or .laz", "clouds.las"),
    (b"ASTM-E57",): ("an E57 file; rename it to .e57", "clouds.e57"),
    (b"glTF",): ("a GLB file; rename it to .glb", "meshes.gltf"),
    (b"OFF\n", b"OFF\r"): ("an OFF file; rename it to .off", "meshes.off"),
    (b"\x93NUMPY",): ("an NPY file; rename it to .npy", "arrays"),
    (b"PK\x03\x04",): ("a zip archive; unpack it, or name it .npz if NumPy wrote it", "arrays"),
    (b"#ROSBAG",): ("a ROS 1 bag; rename it to .bag", "bag"),
    (b"\x89MCAP",): ("an MCAP file; rename it to .mcap", "bag"),
    (b"\x89PNG",): ("a PNG image", "depth"),
    (b"\xff\xd8\xff",): ("a JPEG picture", ""),
    (b"\x1f\x8b",): ("compressed with gzip; unpack it", ""),
    (b"\xff\xfe", b"\xfe\xff"): ("UTF-16 text; save it as UTF-8", ""),
    (b"<!DOCTYPE", b"<!doctype", b"<html"): ("a web page; download the file itself", ""),
    (b"version https://git-lfs",): ("a Git LFS pointer; run 'git lfs pull'", ""),
}


def read(
    path: str | os.PathLike[str],
    *,
    intrinsics: Any = None,
    depth_scale: float | None = None,
    sensor: Vector | None = None,
    region: Region | None = None,
    topic: str | None = None,
    fixed_frame: str | None = None,
) -> Scan:
    """Read a cloud, a mesh, a depth image, a folder of posed depth images or a ROS bag.

    intrinsics, depth_scale: for depth images, as in `Scan.from_depth`.
    sensor: the position that the scan was taken from, in its own frame and units.
    region: two corners of a box. A cloud too large to hold whole keeps only the points inside
        it, which then need less downsampling. For any other scan, `level` makes the cut.
    topic, fixed_frame: of a bag: its depth images or clouds, and the tf frame to place them in.
    """
    path, collector = Path(path), Collector(parse_region(region))
    position = None if sensor is None else parse_numbers(sensor, 3, "sensor must be X,Y,Z")
    camera: dict[str, Any] = {"intrinsics": intrinsics, "depth_scale": depth_scale}
    try:
        with np.errstate(all="ignore"):  # non-finite values are dropped and counted instead
            if (name := _reader_name(path)) == "bag":
                bag = _module(name)
                scan = bag.read(path, collector, topic=topic, fixed_frame=fixed_frame, **camera)
            else:
                scan = _without_bridges(_read(name, path, collector, **camera))
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error.__cause__
    sensors = scan.sensors if position is None else position
    source = replace(scan.source, name=str(path), paths=(path.absolute(),))
    return replace(scan, sensors=sensors, source=source)


def _read(
    name: str, path: Path, collector: Collector, intrinsics: Any, depth_scale: float | None
) -> Scan:
    if intrinsics is not None and path.suffix.lower() == ".npy":
        name = "depth"
    reader = _module(name)
    if name != "depth":
        return reader.read(path, collector)
    if path.is_dir():
        return reader.read_folder(path, collector, intrinsics, depth_scale)
    return reader.read_image(path, intrinsics, depth_scale)


def _module(name: str) -> ModuleType:
    return import_module(f"amodal.scan.formats.{name}")


def _reader_name(path: Path) -> str:
    if path.is_dir():
        from amodal.scan.recordings.ros.storage import is_bag_folder

        return "bag" if is_bag_folder(path) else "depth"
    if not path.stat().st_size:
        raise InputError("the file is empty")
    with path.open("rb") as file:
        start = file.read(512)
    *particular, usual = READERS.get(path.suffix.lower(), [""])
    name = next((name for name in particular if _module(name).recognises(path, start)), usual)
    for signatures, (truth, reader) in SIGNATURES.items():
        if name in HEADERLESS and len(signatures[0]) < 4:
            continue
        if start.startswith(signatures) and not (name and reader == name):
            raise InputError(f"despite its name, it is {truth}" if name else f"it is {truth}")
    if not name:
        raise InputError(f"its format is not one of {', '.join(sorted(READERS))}")
    if name in ("text", "clouds.ptx", "meshes.obj", "meshes.off") and b"\0" in start:
        raise InputError("it is binary data or UTF-16, where UTF-8 text is expected")
    return name


def as_scan(anything: Any) -> Scan:
    """A scan from a path, an array, a tensor, a mapping of them, or a trimesh or Open3D object."""
    if isinstance(anything, str | os.PathLike):
        return read(anything)
    return _without_bridges(anything if isinstance(anything, Scan) else _from_memory(anything))


def _without_bridges(scan: Scan) -> Scan:
    if scan.faces is None:
        return scan
    # It needs numba, which is slow to import.
    from amodal.scan.formats.meshes.bridges import remove_bridges

    return remove_bridges(scan)


def _from_memory(anything: Any) -> Scan:
    from amodal.scan.formats import arrays, objects

    if isinstance(anything, Mapping):
        return arrays.from_mapping(anything, Collector(), Source())
    packages = {kind.__module__.partition(".")[0] for kind in type(anything).__mro__}
    if "trimesh" in packages and not isinstance(anything, np.ndarray):
        return objects.from_trimesh(anything, Source(format="trimesh"))
    if "open3d" in packages and hasattr(anything, "is_empty"):
        return objects.from_open3d(anything)
    try:
        array = to_numpy(anything)
    except ValueError:
        raise InputError("points must have the shape (n, 3), but their rows differ") from None
    if array.dtype == object:
        raise InputError(f"a {type(anything).__name__} is not a scan, a path or an array of points")
    return arrays.from_array(array, Collector(), Source())
