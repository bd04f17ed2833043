"""sensor_msgs' PointCloud2, as a posed scan."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from amodal.scan.collector import Collector
from amodal.scan.formats import columns
from amodal.scan.formats.clouds import organised
from amodal.scan.formats.guard import library_errors
from amodal.scan.recordings.ros.storage import Message
from amodal.scan.scan import Scan, Source, select

FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))
TIME_FIELDS = ("t", "time", "timestamp", "offset_time", "time_stamp")
SHORTEST_SWEEP, LONGEST_SWEEP = 0.001, 0.3  # seconds
SLICES = 256  # of a sweep, each with a pose of its own

Poses = Callable[[np.ndarray], np.ndarray]  # (n,) times to (n, 4, 4), NaN where unknown


def read_cloud(message: Message, poses_at: Poses, source: Source) -> Scan | None:
    """None if it is empty or has no pose. Points with times of their own are deskewed."""
    body = message.body
    if not body.width * body.height:
        return None
    fields = _fields(body)
    points, colors, normals = columns.pcl_attributes(fields)
    kept = np.flatnonzero(np.isfinite(points).all(axis=1) & points.any(axis=1))  # zeros: no return
    if not len(kept):
        return None
    delays = _delays(fields, kept, message.time)
    if delays is None and organised.is_image(body.height, body.width):
        scan = organised.collect((points, colors, normals), body.height, Collector(), source)
    else:
        scan = Scan(points[kept], select(colors, kept), select(normals, kept), source=source)
    times = np.zeros(1) if delays is None else np.linspace(delays.min(), delays.max(), SLICES)
    poses = poses_at(message.time + times)
    if np.isnan(poses).any():
        return None
    slices = 0 if delays is None else np.searchsorted((times[1:] + times[:-1]) / 2, delays)
    rotations, shifts = poses[slices, :3, :3], poses[slices, :3, 3]

    def turned(vectors: np.ndarray) -> np.ndarray:
        return np.einsum("...ij,...j->...i", rotations, vectors)

    return Scan(
        turned(scan.points) + shifts,
        scan.colors,
        None if scan.normals is None else turned(scan.normals),
        poses[len(poses) // 2, :3, 3],
        source=replace(scan.source, non_finite=0),
    )


def _fields(body: Any) -> dict[str, np.ndarray]:
    order, shape = ">" if body.is_bigendian else "<", (body.height, body.width)
    strides = (max(body.row_step, body.width * body.point_step), body.point_step)
    with library_errors("as a PointCloud2"):
        return {
            field.name.lower(): np.ndarray(shape, order + kind, body.data, field.offset, strides)
            .astype(kind)
            .ravel()
            for field in body.fields
            if (kind := FIELD_TYPES.get(field.datatype))
        }


def _delays(fields: dict[str, np.ndarray], kept: np.ndarray, stamp: float) -> np.ndarray | None:
    """Seconds after the stamp. Drivers count seconds or nanoseconds, from it or from 1970."""
    for name in filter(fields.__contains__, TIME_FIELDS):
        times = fields[name][kept].astype(np.float64)
        for delays in (times - stamp, times / 1e9 - stamp, times, times / 1e9):
            if np.ptp(delays) > SHORTEST_SWEEP and np.abs(delays).max() < LONGEST_SWEEP:
                return delays
    return None
