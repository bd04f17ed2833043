"""Gaussian splats in the .splat layout of antimatter15's viewer: 32 bytes each, and no header."""

from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan.collector import Collector
from amodal.scan.formats import rows
from amodal.scan.formats.clouds import gaussians
from amodal.scan.scan import Scan, Source

ROW = np.dtype([("centre", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("turn", "u1", 4)])


def read(path: Path, collector: Collector) -> Scan:
    with path.open("rb") as file:
        for chunk in rows.rows_to_the_end(file, ROW):
            lengths = np.linalg.norm(chunk["turn"] / 128 - 1, axis=1)
            if np.mean((np.abs(lengths - 1) < 0.1) & (chunk["scale"] >= 0).all(axis=1)) < 0.5:
                raise InputError("it is not a .splat file: its rows hold no scales and rotations")
            rgba = chunk["rgba"]
            gaussians.add(collector, chunk["centre"], rgba[:, :3], None, rgba[:, 3] / 255)
    return collector.scan(Source(format="splat"))
