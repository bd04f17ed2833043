"""ROS 1 and 2 bags and MCAP files: the frames of one topic, fused."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from amodal.errors import InputError
from amodal.scan.collector import Collector
from amodal.scan.merging import Sources
from amodal.scan.recordings.ros.bag import open_bag
from amodal.scan.scan import Scan


def read(path: Path, collector: Collector, **options: Any) -> Scan:
    """The options are `open_bag`'s."""
    sources = Sources()
    with open_bag(path, **options) as bag:
        for frame in bag.frames():
            sources.add(frame.source)
            collector.add_scan(frame)
    if not sources.count:
        raise InputError(f"none of the {len(bag):,} messages of {bag.topic} has readings")
    source = replace(bag.source, frames=sources.count, skipped_frames=len(bag) - sources.count)
    if skipped := source.skipped_frames:
        note = f"{skipped:,} of {len(bag):,} frames were skipped: no pose, or no readings."
        source = source.noting(note)
    return collector.scan(source.noting(*sources.joint().notes))
