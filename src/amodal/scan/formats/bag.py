"""ROS 1 and 2 bags and MCAP files: the frames of one topic, joined."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from amodal.errors import InputError
from amodal.scan.merging import merge
from amodal.scan.recordings.ros.bag import open_bag
from amodal.scan.scan import Scan


def read(
    path: Path, topic: str | None, fixed_frame: str | None, intrinsics: Any, scale: float | None
) -> Scan:
    with open_bag(path, topic, fixed_frame, intrinsics, scale) as bag:
        frames, total = bag.frames(), len(bag)
        if (first := next(frames, None)) is None:
            raise InputError(f"none of the {total:,} messages of {bag.topic} has readings")
        scan = merge(chain([first], frames))
    skipped, notes = total - scan.source.frames, bag.source.notes + scan.source.notes
    if skipped:
        notes += (f"{skipped:,} of {total:,} frames were skipped: no pose, or no readings.",)
    return replace(scan, source=replace(scan.source, skipped_frames=skipped, notes=notes))
