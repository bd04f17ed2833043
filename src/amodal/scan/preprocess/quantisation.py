"""Smoothing the disparity quantisation of a stereo or structured-light camera.

Such a camera measures disparity in whole steps, so at 4 m its depths lie some 5 cm apart. Nothing
downstream could tell those steps from real relief. The filter is a bilateral grid (Chen, Paris and
Durand, "Real-time Edge-Aware Image Processing with the Bilateral Grid", 2007).
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from amodal.scan.scan import Scan

COARSE = 0.02  # metres between depths, from which on they are smoothed
FEWEST_STEPS, PROBES = 8, 4000
PIXEL = 0.012  # radians; depths are averaged on a picture this coarse
WIDEST = 1.5  # tangent of the angle off the axis that the picture covers
BLURS = (1.5, 4.0)  # pixels: for the narrow steps of a slanting wall, then for wide ones
NEIGHBOURS = np.array([0.3, 1, 1, 1, 0.3])  # weights of nearby steps; a larger jump is an edge


def smooth_quantised_depths(scan: Scan, metres: float) -> Scan:
    """The scan itself, unless it is one frame in its camera's axes, with coarse depths."""
    if scan.sensors is None or scan.faces is not None or len(scan.points) < PROBES:
        return scan
    sensor = np.atleast_2d(scan.sensors)[0]
    depths = (scan.points[:, 2] - sensor[2]) * metres
    step = _disparity_step(depths)
    if step is None or (scan.sensors != sensor).any():
        return scan
    far = np.flatnonzero(depths > np.sqrt(COARSE / step))
    rays, measured = scan.points[far] - sensor, 1 / (depths[far] * step)
    pixels = (rays[:, :2] / rays[:, 2:]).clip(-WIDEST, WIDEST).T / PIXEL
    smoothed = measured
    for blur in BLURS:
        smoothed = _local_mean(smoothed, pixels, blur)
    points = scan.points.copy()
    points[far] = sensor + rays * (measured / smoothed)[:, None]
    note = f"The depths of {len(far):,} far points came in coarse steps, and were smoothed."
    return replace(scan, points=points, source=scan.source.noting(note))


def _local_mean(disparity: np.ndarray, pixels: np.ndarray, blur: float) -> np.ndarray:
    """A bilateral filter, on a grid of disparity in steps and position in the image."""
    positions = np.vstack([disparity, pixels])
    positions -= positions.min(axis=1, keepdims=True)
    cells = tuple(np.rint(positions).astype(int))
    sums = np.zeros((2, *(axis.max() + 1 for axis in cells)), np.float32)
    np.add.at(sums[0], cells, 1)
    np.add.at(sums[1], cells, disparity)
    sums = ndimage.gaussian_filter(sums, blur, mode="constant", axes=(2, 3))
    sums = ndimage.convolve1d(sums, NEIGHBOURS, axis=1, mode="constant")
    count, total = (
        ndimage.map_coordinates(part, positions, order=1, mode="nearest") for part in sums
    )
    return total / count


def _disparity_step(depths: np.ndarray) -> float | None:
    """The step in 1 / depth, if the far depths are evenly spaced in it."""
    if len(np.unique(depths[:: len(depths) // PROBES].round(4))) > PROBES / 4:
        return None
    levels = np.unique(depths.round(4))
    levels = levels[levels > 0]
    coarse = np.diff(levels) > COARSE
    steps = -np.diff(1 / levels)[coarse]
    if len(steps) < FEWEST_STEPS:
        return None
    step = float(np.median(steps))
    return step if step > 1e-4 and (np.abs(steps / step - 1) < 0.1).mean() > 0.6 else None
