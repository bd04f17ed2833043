"""Measured points that rays from other viewpoints outvote, such as a person who walked on."""

import numba
import numpy as np

from amodal.geometry.rays import march, ray_between, voxel_at
from amodal.geometry.vectors import inner, minus, vector
from amodal.geometry.voxel_grid import group_cells, group_means

MOST_VOXELS = 50_000_000
# All in voxels.
VIEWPOINT = 2  # sensors within a cube of this side have one vote
THROUGH = 0.35  # a ray goes through a voxel's points if it comes this near to their mean
BEYOND = 3  # and goes on for this far, and for a share of its length, as depth noise grows
BEYOND_SHARE = 0.03
STEP = 0.7


def outvoted(points: np.ndarray, sensors: np.ndarray, voxel: float) -> np.ndarray:
    """Which points more viewpoints saw through than saw. `sensors` is NaN where unknown.

    A viewpoint that measured anything in or beside a voxel votes for it, whatever its other rays
    did. So a ray that grazes a floor, or just misses a post, does not count.
    """
    (rays,) = np.nonzero(np.isfinite(sensors[:, 0]))
    viewpoints, firsts = group_cells(sensors[rays], VIEWPOINT * voxel)
    if len(firsts) < 3:
        return np.zeros(len(points), bool)
    low = points.min(axis=0)
    voxel = max(voxel, ((points.max(axis=0) - low + voxel).prod() / MOST_VOXELS) ** (1 / 3))
    ends, starts = (points - low) / voxel + 2, (sensors - low) / voxel + 2
    cells, members = group_cells(ends, 1.0)
    grid = np.full(ends.max(axis=0).astype(int) + 4, -1, np.int32)
    grid[tuple(np.rint(ends[members]).astype(int).T)] = np.arange(len(members))
    order = np.argsort(viewpoints, kind="stable")
    means, rays = group_means(ends, cells, len(members)), rays[order]
    ayes, noes, passes = _vote(starts[rays], ends[rays], viewpoints[order], grid, means)
    # Rays must also be a third as dense as those that hit, or they would miss any thin thing.
    dense = 3 * passes >= np.pi * THROUGH**2 * np.bincount(cells)
    return ((noes > np.maximum(ayes, 1)) & dense)[cells]


@numba.njit(cache=True, nogil=True)
def _vote(
    starts: np.ndarray,
    ends: np.ndarray,
    viewpoints: np.ndarray,
    grid: np.ndarray,
    means: np.ndarray,
) -> np.ndarray:
    """For each occupied voxel: the viewpoints for it, those against it, and the latter's rays."""
    votes = np.zeros((3, len(means)), np.int32)
    last_for, last_against = np.full((2, len(means)), -1, np.int32)
    last_ray = np.full(len(means), -1, np.int32)
    bounds = np.searchsorted(viewpoints, np.arange(viewpoints[-1] + 2))
    for viewpoint in range(len(bounds) - 1):
        for ray in range(bounds[viewpoint], bounds[viewpoint + 1]):
            a, b, c = round(ends[ray, 0]), round(ends[ray, 1]), round(ends[ray, 2])
            for cell in grid[a - 1 : a + 2, b - 1 : b + 2, c - 1 : c + 2].flat:
                if cell >= 0 and last_for[cell] != viewpoint:
                    last_for[cell] = viewpoint
                    votes[0, cell] += 1
        for ray in range(bounds[viewpoint], bounds[viewpoint + 1]):
            # Voxel centres are at whole numbers here, and at halves for the march.
            end, half = vector(ends, ray), (-0.5, -0.5, -0.5)
            back, length = ray_between(minus(end, half), minus(vector(starts, ray), half))
            beyond = BEYOND + BEYOND_SHARE * length
            for step in march(grid.shape, back, beyond, length, STEP):
                cell = grid[voxel_at(back, beyond + step * STEP)]
                if cell < 0 or last_for[cell] == viewpoint or last_ray[cell] == ray:
                    continue
                last_ray[cell] = ray
                offset = minus(vector(means, cell), end)
                if inner(offset, offset) - inner(offset, back[1]) ** 2 < THROUGH**2:
                    votes[1, cell] += last_against[cell] != viewpoint
                    votes[2, cell] += 1
                    last_against[cell] = viewpoint
    return votes
