"""Open3D's and Redwood's folders: depth images, and a trajectory with a pose for each in turn."""

from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan.depth.calibration import find_intrinsics
from amodal.scan.depth.intrinsics import Intrinsics
from amodal.scan.formats.guard import library_errors
from amodal.scan.recordings.recording import Recording, Shot, naming, numbered, picture
from amodal.scan.scan import Source

DESCRIPTION = "Open3D's or Redwood's (depth/ and trajectory.log)"
TRAJECTORIES = ("trajectory.log", "scene/trajectory.log", "*_trajectory.log", "*-traj.txt", "*.log")
CAMERAS = ("intrinsics.json", "intrinsic.json", "camera_intrinsic.json", "camera_primesense.json")


def matches(folder: Path) -> bool:
    return (folder / "depth").is_dir() and bool(_trajectories(folder))


def read(folder: Path, camera: Intrinsics | None) -> Recording:
    path, *others = _trajectories(folder)
    if others:
        raise InputError(
            f"both {path.name} and {others[0].name} may hold its poses; "
            "name the right one trajectory.log"
        )
    camera = find_intrinsics(camera, *(folder / name for name in CAMERAS))
    depths, poses = numbered(folder / "depth", ".png").values(), _poses(path)
    if len(poses) != len(depths):
        raise InputError(
            f"{path.name} has {len(poses):,} poses for {len(depths):,} numbered depth images, "
            "so they cannot be paired"
        )
    colors = next((folder / name for name in ("image", "rgb") if (folder / name).is_dir()), None)
    shots = [
        Shot(depth, pose, camera, picture(colors or folder / "color", depth.stem))
        for depth, pose in zip(depths, poses, strict=True)
    ]
    return Recording(Source(format="Redwood"), shots)


def _trajectories(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(form)) for form in TRAJECTORIES)), [])


def _poses(path: Path) -> np.ndarray:
    """Each pose is a line of three counters, and four rows."""
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    words = " ".join(line for line in lines if not line.startswith("#")).split()
    with naming(path), library_errors("Redwood trajectory"):
        return np.array(words, float).reshape(-1, 19)[:, 3:].reshape(-1, 4, 4)
