"""Evidence that points are given in the frame of the sensor that took them."""

import numpy as np
from scipy.spatial import KDTree

SAMPLE = 50_000
FEW_OCCLUDED, MANY_OCCLUDED = 0.1, 0.2


def occluded_share(points: np.ndarray) -> float:
    """From the origin, how many points lie well before or behind the one nearest in direction.

    From a sensor only those on silhouettes do, and from elsewhere whole surfaces.
    """
    if len(points := _sample(points)) < 2:
        return 1.0
    ranges = np.linalg.norm(points, axis=1)
    rays = points / ranges[:, None]
    neighbours = KDTree(rays).query(rays, 2)[1]
    return float(np.mean(np.ptp(np.log(ranges[neighbours]), axis=1) > 0.15))


def on_pixel_rays(points: np.ndarray) -> bool:
    """Whether the points lie on the rows and columns of a pinhole camera that looks along +Z."""
    points = _sample(points)
    if len(points) < 100 or points[:, 2].min() <= 0:
        return False
    slopes = np.sort(points[:, :2] / points[:, 2:], axis=0)
    repeats = np.diff(slopes, axis=0) < 0.01 * np.ptp(slopes, axis=0) / len(slopes) + 2e-7
    return bool(repeats.mean(axis=0).min() > 0.7)


def is_ray_grid(grid: np.ndarray) -> bool:
    """Whether the directions from the origin step evenly along the rows of (h, w, 3) points.

    A sensor's rays do, whatever they meet. From elsewhere, depth jumps and noise break the step.
    """
    grid = grid[:: grid.size // (3 * SAMPLE) + 1].astype(np.float64)
    with np.errstate(all="ignore"):
        rays = grid / np.linalg.norm(grid, axis=2, keepdims=True)
    steps, bends = (np.linalg.norm(np.diff(rays, order, axis=1), axis=2) for order in (1, 2))
    bends = bends[np.isfinite(bends)]
    return len(bends) > 100 and bool(np.quantile(bends, 0.998) < 0.5 * np.nanmedian(steps))


def _sample(points: np.ndarray) -> np.ndarray:
    """Some of the points that are readings: sensors write NaN or zeros for none."""
    points = points[:: len(points) // SAMPLE + 1].astype(np.float64)
    return points[np.isfinite(points).all(axis=1) & points.any(axis=1)]
