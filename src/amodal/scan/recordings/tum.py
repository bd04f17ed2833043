"""The TUM RGB-D benchmark's layout: lists of timed depth images, pictures and poses."""

from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan.depth.calibration import find_intrinsics
from amodal.scan.depth.intrinsics import Intrinsics
from amodal.scan.formats import rows
from amodal.scan.recordings.poses import LOST, pose_of
from amodal.scan.recordings.recording import Recording, Shot, existing, naming
from amodal.scan.scan import Source

DESCRIPTION = "a TUM recording (depth.txt and groundtruth.txt)"
MAX_GAP = 0.08  # seconds between an image and the pose or colour paired with it
SCALE = 5000.0


def matches(folder: Path) -> bool:
    return (folder / "depth.txt").is_file()


def read(folder: Path, camera: Intrinsics | None) -> Recording:
    if not (folder / "groundtruth.txt").is_file():
        raise InputError("it has no groundtruth.txt, so its depth images have no poses")
    camera = find_intrinsics(camera, folder / "intrinsics.json")
    motion, _ = _timed_list(folder / "groundtruth.txt", 8)
    depth_times, depths = _timed_list(folder / "depth.txt", 1)
    color_times, colors = _timed_list(folder / "rgb.txt", 1)
    shots = []
    for time, name in zip(depth_times[:, 0], depths, strict=True):
        at = _nearest(motion, time)
        pose = LOST if at is None else pose_of(motion[at, 1:4], motion[at, 4:])
        at = _nearest(color_times, time)
        color = None if at is None else existing(folder / colors[at])
        shots.append(Shot(folder / name, pose, camera, color, usual_scale=SCALE))
    return Recording(Source(format="TUM"), shots)


def _timed_list(path: Path, width: int) -> tuple[np.ndarray, list[str]]:
    """The leading numbers of each line, with NaN for what is not finite, and its last word."""
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    with naming(path):
        table = rows.parse_table(lines, range(width)) if lines else np.empty((0, width))
    return np.where(np.isfinite(table), table, np.nan), [line.split()[-1] for line in lines]


def _nearest(table: np.ndarray, time: float) -> int | None:
    gaps = np.nan_to_num(np.abs(table[:, 0] - time), nan=np.inf)
    return int(gaps.argmin()) if gaps.min(initial=np.inf) <= MAX_GAP else None
