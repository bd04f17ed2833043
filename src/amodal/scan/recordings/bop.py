"""A scene of a BOP data set, with its cameras' poses."""

from pathlib import Path
from typing import Any

import numpy as np

from amodal.scan.depth.calibration import load_document, parse_intrinsics
from amodal.scan.depth.intrinsics import Intrinsics
from amodal.scan.formats.guard import library_errors
from amodal.scan.recordings.poses import LOST
from amodal.scan.recordings.recording import Recording, Shot, naming, numbered, picture
from amodal.scan.scan import Source

DESCRIPTION = "a BOP scene (scene_camera.json and depth/)"


def matches(folder: Path) -> bool:
    return (folder / "scene_camera.json").is_file() and (folder / "depth").is_dir()


def read(folder: Path, camera: Intrinsics | None) -> Recording:
    path, shots = folder / "scene_camera.json", []
    with naming(path), library_errors("BOP JSON"):
        entries = load_document(path)
        for number, depth in numbered(folder / "depth", ".png").items():
            entry = entries[str(number)]
            own, color = parse_intrinsics(entry), picture(folder / "rgb", depth.stem)
            scale = own.depth_scale or 1000.0
            shots.append(Shot(depth, _pose(entry), camera or own, color, usual_scale=scale))
    return Recording(Source(format="BOP"), shots)


def _pose(entry: dict[str, Any]) -> np.ndarray:
    if "cam_R_w2c" not in entry:
        return LOST
    pose = np.eye(4)
    pose[:3, :3] = np.reshape(entry["cam_R_w2c"], (3, 3)).T
    pose[:3, 3] = -pose[:3, :3] @ np.ravel(entry["cam_t_w2c"]) / 1000
    return pose
