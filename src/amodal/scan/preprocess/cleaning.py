"""The points of a scan that are worth completing."""

from dataclasses import dataclass

import numpy as np

from amodal.errors import InputError
from amodal.geometry.voxel_grid import group_equal
from amodal.scan import limits
from amodal.scan.alignment.surfels import Surfels, find_surfels
from amodal.scan.options import in_box
from amodal.scan.preprocess.outliers import find_outliers
from amodal.scan.preprocess.passes import centroid, transform
from amodal.scan.sampling import sample_faces
from amodal.scan.scan import Scan


@dataclass(frozen=True)
class Cleaned:
    cloud: Scan  # the scan, or its mesh's samples
    rows: np.ndarray  # the cloud's distinct points that lie in the region and are no outliers
    origin: np.ndarray  # their mean
    scale: float
    points: np.ndarray  # those points in metres from the origin, along the scan's own axes
    surfels: Surfels
    duplicates: int
    outliers: int

    def centred(self, positions: np.ndarray) -> np.ndarray:
        return (positions - self.origin) * self.scale


def clean(
    scan: Scan, scale: float, box: np.ndarray | None = None, most: int = limits.USED_POINTS
) -> Cleaned:
    """`scale` is metres per unit, and `most` bounds the samples drawn from a mesh."""
    cloud = scan if scan.faces is None else sample_faces(scan, scale, box, most)
    rows = group_equal(cloud.points).firsts
    duplicates = len(cloud.points) - len(rows)
    if box is not None:
        rows = rows[in_box(cloud.points[rows], box)]
    if len(rows) < limits.MIN_POINTS:
        where = "" if box is None else f" in the region (the scan spans {_span(scan.points)})"
        raise InputError(
            f"it has {len(rows)} distinct points{where}; {limits.MIN_POINTS} are needed"
        )
    points = cloud.points if len(rows) == len(cloud.points) else cloud.points.take(rows, 0)
    outliers = find_outliers(points)
    if outliers.any():
        rows, points = rows[~outliers], points.compress(~outliers, 0)
    origin = centroid(points)
    centred = transform(points, origin, scale * np.eye(3))
    if not 1e-12 < centred.max() < 1e12:
        raise InputError(f"it spans {_span(points)}, which no unit of length explains")
    surfels = find_surfels(centred)
    return Cleaned(cloud, rows, origin, scale, centred, surfels, duplicates, int(outliers.sum()))


def _span(points: np.ndarray) -> str:
    """In the form that a region takes."""
    return ",".join(f"{value:.10g}" for value in (*points.min(axis=0), *points.max(axis=0)))
