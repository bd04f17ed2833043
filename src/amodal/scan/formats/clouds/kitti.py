"""Lidar sweeps as rows of 32-bit floats with no header: four a point in KITTI, five in nuScenes.

By KITTI's development kit they are metres, with x forward, y left and z up.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import entropy

from amodal.errors import InputError
from amodal.scan.collector import Collector
from amodal.scan.formats import rows
from amodal.scan.formats.clouds import sensor_frame
from amodal.scan.scan import Z_UP, Scan, Source

WIDTHS = range(3, 9)
SNIFFED_VALUES = 100_000
LEAST_INFORMATION = 0.1  # nats that a value's column must tell about it


def read(path: Path, collector: Collector) -> Scan:
    width = _width(np.fromfile(path, "<f4", SNIFFED_VALUES))
    with path.open("rb") as file:
        for chunk in rows.rows_to_the_end(file, np.dtype([("values", "<f4", width)])):
            collector.add(chunk["values"][:, :3])
    scan = collector.scan(Source(format="KITTI", units=1.0, up=Z_UP))
    # Maps joined from many sweeps are saved alike, but were not seen from their origin.
    is_sweep = sensor_frame.occluded_share(scan.points) < sensor_frame.FEW_OCCLUDED
    return replace(scan, sensors=np.zeros(3)) if is_sweep else scan


def _width(values: np.ndarray) -> int:
    """The row length under which the columns differ most: a wrong one shuffles them together."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(sizes) and np.mean((sizes > 1e-20) & (sizes < 1e10)) > 0.99:
        ordinary = np.nan_to_num(values, posinf=0, neginf=0)
        bins = np.searchsorted(np.quantile(ordinary, np.arange(1, 16) / 16), ordinary)
        scores = np.array([_information(bins, width) for width in WIDTHS])
        if scores.max() > LEAST_INFORMATION:
            return WIDTHS[np.argmax(scores > 0.9 * scores.max())]  # its multiples score alike
    raise InputError("it is neither a lidar sweep (rows of 32-bit floats) nor COLMAP's points3D")


def _information(bins: np.ndarray, width: int) -> float:
    """The mutual information of bin and column, less what chance alone gives."""
    pairs = bins * width + np.arange(len(bins)) % width
    shared = entropy(np.bincount(bins)) + np.log(width) - entropy(np.bincount(pairs))
    return float(shared - bins.max() * (width - 1) / (2 * len(bins)))
