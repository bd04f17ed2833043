"""Stray Scanner's folders. Its colours are a video, which is not read."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from amodal.scan.depth.calibration import find_intrinsics, parse_intrinsics
from amodal.scan.depth.intrinsics import Intrinsics
from amodal.scan.recordings.poses import LOST, pose_of
from amodal.scan.recordings.recording import Recording, Shot, existing, naming, numbered
from amodal.scan.scan import Y_UP, Source

DESCRIPTION = "Stray Scanner's (odometry.csv and depth/)"
Row = dict[str, str]


def matches(folder: Path) -> bool:
    return (folder / "odometry.csv").is_file() and (folder / "depth").is_dir()


def read(folder: Path, camera: Intrinsics | None) -> Recording:
    path = folder / "odometry.csv"
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = csv.DictReader(file, restval="", skipinitialspace=True)
        rows = {int(row["frame"]): row for row in lines if row.get("frame", "").isdecimal()}
    last = camera or _for_video(find_intrinsics(None, folder / "camera_matrix.csv"))
    shots = []
    for number, depth in numbered(folder / "depth", ".png").items():
        row = rows.get(number, {})
        with naming(path):
            lens = camera or _own_camera(row) or last
        confidence = existing(folder / "confidence" / depth.name)
        shots.append(Shot(depth, _pose(row), lens, confidence=confidence))
    return Recording(Source(format="Stray Scanner", up=Y_UP), shots)


def _pose(row: Row) -> np.ndarray:
    """The app has already turned ARKit's camera axes into OpenCV's."""
    try:
        values = np.array([row[key] for key in ("x", "y", "z", "qx", "qy", "qz", "qw")], float)
    except (KeyError, ValueError):
        return LOST
    return pose_of(values[:3], values[3:])


def _own_camera(row: Row) -> Intrinsics | None:
    values = [row.get(key) for key in ("fx", "fy", "cx", "cy")]
    return _for_video(parse_intrinsics(values)) if all(values) else None


def _for_video(camera: Intrinsics) -> Intrinsics:
    return replace(camera, size=camera.likely_size())
