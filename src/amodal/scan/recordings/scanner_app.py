"""What 3d Scanner App exports as "All Data"."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from amodal.scan.depth.calibration import load_document, parse_intrinsics
from amodal.scan.depth.intrinsics import Intrinsics
from amodal.scan.formats.guard import library_errors
from amodal.scan.recordings.poses import LOST, OPENGL
from amodal.scan.recordings.recording import Recording, Shot, existing, naming, numbered
from amodal.scan.scan import Y_UP, Source

DESCRIPTION = "3d Scanner App's (frame_N.json and depth_N.png)"


def matches(folder: Path) -> bool:
    return any(folder.glob("frame_*.json")) and any(folder.glob("depth_*.png"))


def read(folder: Path, camera: Intrinsics | None) -> Recording:
    shots = [_shot(path, camera) for path in numbered(folder, ".png", "depth_").values()]
    return Recording(Source(format="3d Scanner App", up=Y_UP), shots)


def _shot(depth: Path, camera: Intrinsics | None) -> Shot:
    number = depth.stem.removeprefix("depth_")
    path = depth.with_name(f"frame_{number}.json")
    if not path.is_file():
        return Shot(depth, LOST, Intrinsics(1, 1, 0, 0))
    with naming(path), library_errors("3d Scanner App JSON"):
        frame = load_document(path)
        pose = OPENGL.to_opencv(np.array(frame["cameraPoseARFrame"], float).reshape(4, 4))
        if camera is None:
            camera = parse_intrinsics(frame["intrinsics"])
            camera = replace(camera, size=camera.likely_size())
    confidence = existing(depth.with_name(f"conf_{number}.png"))
    return Shot(depth, pose, camera, existing(path.with_suffix(".jpg")), confidence)
