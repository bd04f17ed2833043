"""An origin that follows a scan's planes, since its mean moves with the density of its points."""

import numpy as np

from amodal.scan.alignment.patches import Patches, layer_totals, parallel

PERIOD = 0.4  # metres: grids whose cells divide this fall in the same place
PLACE = 0.023  # of a plane within the period: inside a cell of 5 cm, and inside one of 1 cm
THICKNESS = 0.02
SMALLEST_AREA = 0.3  # square metres


def find_shift(patches: Patches, rotation: np.ndarray) -> np.ndarray:
    """From the points' mean to the origin, along each levelled axis: half a period at most."""
    planes = (_largest_plane(patches, axis) for axis in rotation)
    half = PERIOD / 2
    return np.array([0.0 if at is None else (at - PLACE + half) % PERIOD - half for at in planes])


def _largest_plane(patches: Patches, axis: np.ndarray) -> float | None:
    """The place along an axis of the first of the largest planes that are square to it."""
    areas = patches.flat_areas * parallel(patches.normals @ axis, 8)
    offsets = patches.centres @ axis
    totals = layer_totals(offsets, areas, THICKNESS)
    if totals.max() < SMALLEST_AREA:
        return None
    place = offsets[totals > 0.6 * totals.max()].min()  # opposite walls are often alike
    for _ in range(100):  # mean shift
        weights = areas * np.exp(-0.5 * ((offsets - place) / THICKNESS) ** 2)
        place, previous = weights @ offsets / weights.sum(), place
        if abs(place - previous) < 1e-10:
            break
    return float(place)
