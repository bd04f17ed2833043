"""From a path or an object in memory to a scan."""

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan.collector import Collector
from amodal.scan.options import Region, Vector, parse_numbers, parse_region
from amodal.scan.scan import Scan

READERS = {".ply": "ply", ".pcd": "pcd"}


def read(
    path: str | os.PathLike[str],
    *,
    intrinsics: Any = None,
    depth_scale: float | None = None,
    sensor: Vector | None = None,
    region: Region | None = None,
) -> Scan:
    """Read a cloud, a mesh, a depth image or a folder of posed depth images."""
    path = Path(path)
    try:
        with np.errstate(all="ignore"):
            reader = import_module(f"amodal.scan.formats.{READERS[path.suffix.lower()]}")
            scan = reader.read(path, Collector(parse_region(region)))
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None
    sensors = scan.sensors if sensor is None else parse_numbers(sensor, 3, "sensor must be X,Y,Z")
    return replace(scan, sensors=sensors, source=replace(scan.source, name=str(path)))


def as_scan(anything: Any) -> Scan:
    if isinstance(anything, Scan):
        return anything
    return read(anything) if isinstance(anything, str | os.PathLike) else Scan(anything)
