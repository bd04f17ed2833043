"""What ScanNet's exporter writes: a depth image, a pose and a picture for each frame."""

from pathlib import Path

import numpy as np

from amodal.scan.depth.calibration import find_intrinsics, parse_intrinsics
from amodal.scan.depth.intrinsics import Intrinsics
from amodal.scan.recordings.poses import LOST
from amodal.scan.recordings.recording import Recording, Shot, existing, numbered, picture
from amodal.scan.scan import Source

DESCRIPTION = "a ScanNet export (depth/ and pose/)"


def matches(folder: Path) -> bool:
    return (folder / "depth").is_dir() and (folder / "pose").is_dir()


def read(folder: Path, camera: Intrinsics | None) -> Recording:
    stored = folder / "intrinsic"
    camera = find_intrinsics(camera, stored / "intrinsic_depth.txt", folder / "intrinsics.json")
    color_camera = existing(stored / "intrinsic_color.txt")
    shots = [
        Shot(
            path,
            _pose(folder / "pose" / f"{path.stem}.txt"),
            camera,
            picture(folder / "color", path.stem),
        )
        for path in numbered(folder / "depth", ".png").values()
    ]
    lens = parse_intrinsics(color_camera) if color_camera else None
    return Recording(Source(format="ScanNet"), shots, lens)


def _pose(path: Path) -> np.ndarray:
    try:
        return np.array(path.read_text("utf-8-sig", "replace").split(), float).reshape(4, 4)
    except (FileNotFoundError, ValueError):
        return LOST
