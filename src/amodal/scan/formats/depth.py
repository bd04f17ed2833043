"""Depth images on disk: one with its intrinsics, or a recording's folder of posed ones."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from amodal.errors import InputError
from amodal.scan.collector import Collector
from amodal.scan.depth import images
from amodal.scan.depth.calibration import find_intrinsics
from amodal.scan.depth.flying_pixels import flying_pixels_note
from amodal.scan.formats import arrays
from amodal.scan.recordings import open_recording
from amodal.scan.scan import Scan


def read_image(path: Path, intrinsics: Any, depth_scale: float | None) -> Scan:
    depth = arrays.load_npy(path) if path.suffix.lower() == ".npy" else images.read_depth(path)
    beside = [path.with_suffix(".json"), path.parent / "intrinsics.json"]
    if (folder := path.absolute().parent).name == "depth":
        beside.append(folder.parent / "scene_camera.json")  # BOP
    lens = find_intrinsics(intrinsics, *beside, image=path.stem)
    return Scan.from_depth(depth, lens, depth_scale=depth_scale)


def read_folder(
    folder: Path, collector: Collector, intrinsics: Any, depth_scale: float | None
) -> Scan:
    recording = open_recording(folder, intrinsics, depth_scale)
    flying = unsure = readings = 0
    for frame in recording.frames():
        points, colors = frame.cloud()
        if len(points):
            view = Scan(points, colors, sensors=frame.pose[:3, 3], source=recording.source)
            collector.add_scan(view)
        flying += frame.flying
        unsure += frame.unsure
        readings += len(points)
    if not readings:
        raise InputError("its depth images have no readings, or only ones of low confidence")
    source = replace(recording.source, frames=len(recording.shots))
    if flying:
        source = source.noting(flying_pixels_note(flying))
    if unsure:
        source = source.noting(f"{unsure:,} readings of low confidence were left out.")
    return collector.scan(source)
