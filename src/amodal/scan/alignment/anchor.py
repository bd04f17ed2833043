"""An origin that follows a scan's planes, since its mean moves with the density of its points."""

import numpy as np

from amodal.scan.alignment.surfels import Surfels, layer_totals, parallel

PERIOD = 0.4  # metres: grids whose cells divide this fall in the same position
PHASE = 0.023  # of a plane within the period: inside a cell of 5 cm, and inside one of 1 cm
THICKNESS = 0.02
SMALLEST_AREA = 0.3  # square metres


def find_shift(surfels: Surfels, rotation: np.ndarray) -> np.ndarray:
    """From the points' mean to the origin, along each levelled axis: half a period at most."""
    planes = (_largest_plane(surfels, axis) for axis in rotation)
    half = PERIOD / 2
    return np.array([0.0 if at is None else (at - PHASE + half) % PERIOD - half for at in planes])


def _largest_plane(surfels: Surfels, axis: np.ndarray) -> float | None:
    """The offset along an axis of the first of the largest planes that are perpendicular to it."""
    areas = surfels.flat_areas * parallel(surfels.normals @ axis, 8)
    offsets = surfels.centres @ axis
    totals = layer_totals(offsets, areas, THICKNESS)
    if totals.max() < SMALLEST_AREA:
        return None
    offset = offsets[totals > 0.6 * totals.max()].min()  # opposite walls are often alike
    for _ in range(100):  # mean shift (Fukunaga and Hostetler, 1975)
        weights = areas * np.exp(-0.5 * ((offsets - offset) / THICKNESS) ** 2)
        offset, previous = weights @ offsets / weights.sum(), offset
        if abs(offset - previous) < 1e-10:
            break
    return float(offset)
