"""Join scans of one place."""

from dataclasses import replace

import numpy as np

from amodal.errors import InputError
from amodal.scan.scan import Scan, stack


def merge(scans: list[Scan]) -> Scan:
    if not scans:
        raise InputError("there are no scans to merge")
    counts = [len(scan.points) for scan in scans]
    return Scan(
        np.concatenate([scan.points for scan in scans]),
        stack([scan.colors for scan in scans], counts, np.uint8(160)),
        stack([scan.normals for scan in scans], counts, np.nan),
        stack([scan.sensors for scan in scans], counts, np.nan),
        source=replace(scans[0].source, name=" + ".join(scan.source.name for scan in scans)),
    )
