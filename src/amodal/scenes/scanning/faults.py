"""What real scans suffer besides noise: missing parts, occluders, fusion and outliers."""

from dataclasses import replace

import numpy as np

from amodal.geometry.points import bounds_of
from amodal.geometry.voxel_grid import group_cells, group_means
from amodal.scenes.choices import log_uniform
from amodal.scenes.scanning.scanners import Returns


def keep_part(scan: Returns, rng: np.random.Generator, least: float = 0.18) -> Returns:
    """What lies in one ball, on one side of a plane, or outside one large ball."""
    if not len(scan.points):
        return scan
    share, way = rng.triangular(least, 0.38, 0.85), rng.random()
    order = np.linalg.norm(scan.points - rng.choice(scan.points), axis=1)
    if way < 0.3:
        normal = rng.normal(size=3) * (1, 1, 0.5)
        order = (scan.points * normal).sum(1)
    elif way < 0.4:
        order = -order
    return scan.where(order < np.quantile(order, share))


def occlude(scan: Returns, rng: np.random.Generator) -> Returns:
    """Without a cone of rays, as when someone who stood in the way has been cut out."""
    if scan.sensors is None or not len(scan.points):
        return scan
    rays = scan.points - scan.sensors
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    return scan.where((rays * rng.choice(rays)).sum(1) < np.cos(rng.uniform(0.15, 0.5)))


def fuse(scan: Returns, cell: float) -> Returns:
    """One mean point a cell and no rays, as in the mesh of a TSDF."""
    labels, firsts = group_cells(scan.points.astype(float), cell)
    points = group_means(scan.points.astype(float), labels, len(firsts))
    return Returns(points.astype(np.float32), scan.faces[firsts])


def thin_unevenly(scan: Returns, rng: np.random.Generator) -> Returns:
    """Dense about one point, and ever sparser away from it."""
    distances = np.linalg.norm(scan.points - rng.choice(scan.points), axis=1)
    kept = 1 / (1 + (distances / distances.mean() * log_uniform(1, 4, rng)) ** 2)
    return scan.where(rng.random(len(kept)) < kept)


def add_outliers(scan: Returns, margin: float, rng: np.random.Generator) -> Returns:
    """Throw a handful of points to anywhere within a margin of the scan."""
    low, high = bounds_of(scan.points)
    points, rows = scan.points.copy(), rng.integers(len(scan.points), size=rng.integers(1, 16))
    points[rows] = rng.uniform(low - margin, high + margin, (len(rows), 3))
    if scan.sensors is not None:  # a false return still lies on its ray, short of the surface
        eyes, share = scan.sensors[rows], rng.uniform(0.7, 0.97, (len(rows), 1))
        points[rows] = eyes + share * (scan.points[rows] - eyes)
    return replace(scan, points=points)
