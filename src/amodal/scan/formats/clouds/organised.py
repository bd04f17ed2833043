"""Organised clouds: points in the rows and columns of a sensor's image."""

import numpy as np

from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.depth.flying_pixels import find_flying_pixels, flying_pixels_note
from amodal.scan.formats.clouds.sensor_frame import is_ray_grid
from amodal.scan.formats.columns import Attributes
from amodal.scan.scan import Scan, Source, select


def is_image(height: int, width: int) -> bool:
    """Whether it has rows and columns, and is small enough to hold whole."""
    return min(height, width) > 1 and height * width <= limits.MAX_DEPTH_PIXELS


def collect(
    cloud: Attributes,
    height: int,
    collector: Collector,
    source: Source,
    sensor: np.ndarray | float = 0.0,
) -> Scan:
    """If the rows are indeed a sensor's, zeros are missing readings, and flying pixels go."""
    points, colors, normals = cloud
    readings = np.where(points.any(axis=1, keepdims=True), points, np.nan)
    grid = (readings - sensor).reshape(height, -1, 3)
    if is_ray_grid(grid):
        kept = ~find_flying_pixels(grid).ravel()
        points, colors, normals = readings[kept], select(colors, kept), select(normals, kept)
        if not kept.all():
            source = source.noting(flying_pixels_note(len(kept) - len(points)))
    collector.add(points, colors, normals)
    return collector.scan(source)
