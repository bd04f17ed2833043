"""Depth images on disk: one with its intrinsics, or a ScanNet or TUM folder of posed ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan import camera
from amodal.scan.camera import Intrinsics
from amodal.scan.collector import Collector
from amodal.scan.formats import arrays, images, rows
from amodal.scan.scan import Scan, Source

MOST_FRAMES = 300  # neighbouring frames of a longer recording add little
TUM_MAX_GAP = 0.08  # seconds between an image and the pose or colour paired with it
TUM_SCALE, SCANNET_SCALE = 5000.0, 1000.0
LOST = np.full((4, 4), np.nan)


@dataclass(frozen=True)
class _Shot:
    depth: Path
    pose: np.ndarray
    color: Path | None


def read_image(path: Path, intrinsics: Any, depth_scale: float | None) -> Scan:
    depth = arrays.load_npy(path) if path.suffix.lower() == ".npy" else images.read_depth(path)
    lens = _lens(intrinsics, path.with_suffix(".json"), path.parent / "intrinsics.json")
    return Scan.from_depth(depth, lens, depth_scale=depth_scale)


def read_folder(
    folder: Path, collector: Collector, intrinsics: Any, depth_scale: float | None
) -> Scan:
    if (folder / "depth.txt").is_file():
        kind, usual_scale, shots = "TUM", TUM_SCALE, list(_tum_shots(folder))
    elif (folder / "depth").is_dir() and (folder / "pose").is_dir():
        kind, usual_scale, shots = "ScanNet", SCANNET_SCALE, list(_scannet_shots(folder))
    else:
        raise InputError(
            "a folder must be a ScanNet export (depth/, pose/ and intrinsic/) or a TUM recording "
            "(depth.txt and groundtruth.txt); to read the files in it, name them"
        )
    stored = folder / "intrinsic"
    lens = _lens(intrinsics, stored / "intrinsic_depth.txt", folder / "intrinsics.json")
    color_lens = _lens(None, path) if (path := stored / "intrinsic_color.txt").is_file() else lens
    scale = (lens.depth_scale or usual_scale) if depth_scale is None else depth_scale
    posed = [shot for shot in shots if camera.is_pose(shot.pose)]
    if not posed:
        raise InputError(f"none of its {len(shots):,} depth images has a valid pose")
    used = posed[:: -(-len(posed) // MOST_FRAMES)]
    for shot in used:
        try:
            points, _ = camera.unproject(images.read_depth(shot.depth), lens, scale)
            colors = _colors(shot.color, points, color_lens) if shot.color else None
        except InputError as error:
            raise InputError(f"frame {shot.depth.name}: {error}") from None
        position = shot.pose[:3, 3]
        collector.add(points @ shot.pose[:3, :3].T + position, colors, sensors=position)
    source = Source(
        format=kind, units=1.0, frames=len(used), skipped_frames=len(shots) - len(posed)
    )
    if source.skipped_frames:
        source = source.noting(
            f"{source.skipped_frames:,} of {len(shots):,} frames were skipped: no valid pose."
        )
    if len(used) < len(posed):
        source = source.noting(f"{len(used)} evenly spaced frames of {len(posed):,} were used.")
    return collector.scan(camera.posed_source(np.array([shot.pose for shot in used]), source))


def _lens(given: Any, *places: Path) -> Intrinsics:
    given = next((path for path in places if path.is_file()), None) if given is None else given
    if given is None:
        raise InputError(
            "depth images need their camera: give --intrinsics FX,FY,CX,CY or a file, "
            "or put an intrinsics.json beside them"
        )
    return camera.parse_intrinsics(given)


def _colors(path: Path, points: np.ndarray, lens: Intrinsics) -> np.ndarray:
    image = images.read_color(path)
    column = np.rint(points[:, 0] / points[:, 2] * lens.fx + lens.cx).clip(0, image.shape[1] - 1)
    row = np.rint(points[:, 1] / points[:, 2] * lens.fy + lens.cy).clip(0, image.shape[0] - 1)
    return image[row.astype(int), column.astype(int)]


def _scannet_shots(folder: Path) -> Iterator[_Shot]:
    numbered = (
        path for path in (folder / "depth").iterdir() if re.fullmatch(r"\d+\.png", path.name)
    )
    for depth in sorted(numbered, key=lambda path: int(path.stem)):
        try:
            text = (folder / "pose" / f"{depth.stem}.txt").read_text("utf-8-sig", "replace")
            pose = np.array(text.split(), float).reshape(4, 4)
        except (FileNotFoundError, ValueError):
            pose = LOST
        colors = (folder / "color" / (depth.stem + suffix) for suffix in (".jpg", ".png"))
        yield _Shot(depth, pose, next((path for path in colors if path.is_file()), None))


def _tum_shots(folder: Path) -> Iterator[_Shot]:
    from scipy.spatial.transform import Rotation

    if not (folder / "groundtruth.txt").is_file():
        raise InputError("it has no groundtruth.txt, so its depth images have no poses")
    motion, _ = _tum_list(folder / "groundtruth.txt", 8)
    depth_times, depths = _tum_list(folder / "depth.txt", 1)
    color_times, colors = _tum_list(folder / "rgb.txt", 1)
    for time, name in zip(depth_times[:, 0], depths, strict=True):
        pose, color = LOST, None
        if (at := _nearest(motion, time)) is not None and np.linalg.norm(motion[at, 4:]) > 0.5:
            pose = np.eye(4)
            pose[:3, :3] = Rotation.from_quat(motion[at, 4:]).as_matrix()
            pose[:3, 3] = motion[at, 1:4]
        if (at := _nearest(color_times, time)) is not None and (folder / colors[at]).is_file():
            color = folder / colors[at]
        yield _Shot(folder / name, pose, color)


def _tum_list(path: Path, width: int) -> tuple[np.ndarray, list[str]]:
    """The leading numbers of each line, with NaN for what is not finite, and its last word."""
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    try:
        table = rows.parse_table(lines, range(width)) if lines else np.empty((0, width))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    return np.where(np.isfinite(table), table, np.nan), [line.split()[-1] for line in lines]


def _nearest(table: np.ndarray, time: float) -> int | None:
    gaps = np.nan_to_num(np.abs(table[:, 0] - time), nan=np.inf)
    return int(gaps.argmin()) if gaps.min(initial=np.inf) <= TUM_MAX_GAP else None
