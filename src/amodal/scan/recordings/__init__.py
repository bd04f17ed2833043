"""Folders of posed depth images. Each layout has `matches(folder)` and `read(folder, camera)`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan.depth.calibration import parse_intrinsics
from amodal.scan.depth.camera import is_pose, posed_source
from amodal.scan.recordings import bop, record3d, redwood, scanner_app, scannet, stray, tum
from amodal.scan.recordings.agreement import agreed_convention, sample
from amodal.scan.recordings.poses import OPENCV
from amodal.scan.recordings.recording import Recording

LAYOUTS = (tum, scannet, stray, record3d, scanner_app, bop, redwood)


def open_recording(
    folder: Path, intrinsics: Any = None, depth_scale: float | None = None
) -> Recording:
    """The shots that have a pose, in the convention in which a sample of them agrees."""
    layout = next((layout for layout in LAYOUTS if layout.matches(folder)), None)
    if layout is None:
        known = "; ".join(layout.DESCRIPTION for layout in LAYOUTS)
        raise InputError(
            f"a folder must be one of: {known}; a ROS 2 bag. To read the files in it, name them"
        )
    recording = layout.read(folder, None if intrinsics is None else parse_intrinsics(intrinsics))
    recording = _with_agreeing_poses(_posed(replace(recording, depth_scale=depth_scale)))
    if recording.source.up is not None:
        return recording
    poses = np.array([shot.pose for shot in recording.shots])
    return replace(recording, source=posed_source(poses, recording.source))


def _posed(recording: Recording) -> Recording:
    total = len(recording.shots)
    shots = [shot for shot in recording.shots if is_pose(shot.pose)]
    if not shots:
        raise InputError(
            f"none of its {total:,} depth images has a valid pose"
            if total
            else "it has no depth images"
        )
    source = replace(recording.source, units=1.0, skipped_frames=total - len(shots))
    if source.skipped_frames:
        source = source.noting(
            f"{source.skipped_frames:,} of {total:,} frames were skipped: no valid pose."
        )
    return replace(recording, shots=shots, source=source)


def _with_agreeing_poses(recording: Recording) -> Recording:
    if len(recording.shots) == 1:
        return recording
    shots = [recording.shots[at] for at in sample(len(recording.shots))]
    convention = agreed_convention(map(recording.bare_frame, shots), recording.scale_of(shots[0]))
    if convention is None:
        note = "The frames overlap or move too little for their poses to be checked."
        return replace(recording, source=recording.source.noting(note))
    if convention is OPENCV:
        return recording
    shots = [replace(shot, pose=convention.to_opencv(shot.pose)) for shot in recording.shots]
    return replace(recording, shots=shots, source=recording.source.noting(*convention.notes()))
