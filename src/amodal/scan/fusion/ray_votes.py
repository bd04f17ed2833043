"""Measured points that other views outvote, such as a person who walked on.

This is visibility-based fusion (Merrell et al., "Real-Time Visibility-Based Fusion of Depth Maps",
2007): a view supports a point that it measured too, and contradicts one that it saw past.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numba
import numpy as np

from amodal.geometry.vectors import inner, minus, vector
from amodal.geometry.voxel_grid import group_cells, group_means
from amodal.scan.fusion.range_image import FEWEST_RAYS, RangeImage, project, view_of

MARGIN = 0.03  # of the range, since depth noise grows with it: a reading this near is the same
SPARSEST = 3  # rays that are this many times sparser than those that hit could miss a thin thing
BLOCK = 8  # least margins across the groups of points that a view is asked about together


class Votes(NamedTuple):
    """For each point. Densities are of rays where they pass it."""

    ayes: np.ndarray
    noes: np.ndarray
    densest_aye: np.ndarray
    density_of_noes: np.ndarray  # all together
    last_no: np.ndarray  # the number of that view, or -1

    @property
    def lost(self) -> np.ndarray:
        dense = SPARSEST * self.density_of_noes >= self.densest_aye
        return (self.noes > np.maximum(self.ayes, 1)) & dense


def count_votes(
    points: np.ndarray, images: Iterable[tuple[int, RangeImage]], least_margin: float
) -> Votes:
    """Of numbered views. One that is blocked, or has no reading that way, says nothing."""
    side = BLOCK * least_margin
    labels, firsts = group_cells(points, side)
    order = np.argsort(labels, kind="stable")
    starts = np.searchsorted(labels[order], np.arange(len(firsts) + 1))
    centres, ordered = np.rint(points[firsts] / side) * side, points.take(order, axis=0)
    tally = np.zeros((len(points), len(Votes._fields)), np.float32)
    tally[:, -1] = -1
    for number, image in images:
        blocks = np.flatnonzero(_in_view(centres, side * 3**0.5 / 2, image))
        lens = image.sensor, image.axes, image.corner, image.pixel
        readings = image.ranges, image.step, image.density
        _vote(ordered, starts, blocks, *lens, *readings, least_margin, number, tally)
    tally[order] = tally.copy()
    return Votes(*tally.T)


def outvoted(points: np.ndarray, sensors: np.ndarray, voxel: float) -> np.ndarray:
    """Which points more viewpoints saw through than saw. `sensors` is NaN where unknown."""
    return count_votes(points, enumerate(images_of(points, sensors, 2 * voxel)), voxel).lost


def images_of(points: np.ndarray, sensors: np.ndarray, side: float) -> Iterator[RangeImage]:
    for rows, sensor in viewpoints(sensors, side):
        if view := view_of(points.take(rows, axis=0), sensor):
            yield view.image


def viewpoints(sensors: np.ndarray, side: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows and mean position of the sensors in each cube, where they could make an image."""
    (known,) = np.nonzero(np.isfinite(sensors[:, 0]))
    labels, firsts = group_cells(sensors[known], side)
    means, counts = group_means(sensors[known], labels, len(firsts)), np.bincount(labels)
    rows, ends = known[np.argsort(labels, kind="stable")], np.cumsum(counts)
    for group in np.flatnonzero(counts >= FEWEST_RAYS):
        yield rows[ends[group] - counts[group] : ends[group]], means[group]


def _in_view(centres: np.ndarray, radius: float, image: RangeImage) -> np.ndarray:
    """Which balls reach into the cone round an image's rays."""
    rays = centres - image.sensor
    lengths = np.sqrt(np.einsum("ij,ij->i", rays, rays)) + 1e-300
    ends = np.abs([image.corner, image.corner + image.pixel * np.array(image.ranges.shape)])
    widest = 2 * np.arcsin(min(np.hypot(*ends.max(axis=0)) / 2, 1))
    angles = np.arccos((rays @ image.axes[2] / lengths).clip(-1, 1))
    in_cone = (lengths < radius) | (angles - np.arcsin((radius / lengths).clip(0, 1)) < widest)
    return in_cone & (lengths - 2 * radius < (1 + 2 * MARGIN) * image.step * image.ranges.max())


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _vote(
    points: np.ndarray,
    starts: np.ndarray,
    blocks: np.ndarray,
    sensor: np.ndarray,
    axes: np.ndarray,
    corner: np.ndarray,
    pixel: float,
    ranges: np.ndarray,
    step: float,
    density: float,
    least_margin: float,
    number: int,
    tally: np.ndarray,
) -> None:
    """All four pixels round a point must see past it to vote against it.

    So a ray that grazes a floor, or just misses a post, does not count.
    """
    origin, (height, width) = (sensor[0], sensor[1], sensor[2]), ranges.shape
    across, down, ahead = vector(axes, 0), vector(axes, 1), vector(axes, 2)
    top, left, scale = corner[0], corner[1], 1 / pixel
    for block in blocks:
        for row in range(starts[block], starts[block + 1]):
            ray = minus(vector(points, row), origin)
            u, v, length = project(ray, across, down, ahead)
            u, v = (u - top) * scale - 0.5, (v - left) * scale - 0.5
            if not (0 <= u < height - 1 and 0 <= v < width - 1):
                continue
            margin, past, same = max(least_margin, MARGIN * length), True, False
            for i in range(2):
                for j in range(2):
                    reading = ranges[np.uint32(int(u) + i), np.uint32(int(v) + j)]
                    past &= reading * step > length + margin
                    same |= (reading > 0) & (abs(reading * step - length) <= margin)
            if same:
                tally[row, 0] += 1
                tally[row, 2] = max(tally[row, 2], density / (inner(ray, ray) + margin**2))
            elif past:
                tally[row, 1] += 1
                tally[row, 3] += density / (inner(ray, ray) + margin**2)
                tally[row, 4] = max(tally[row, 4], number)
