"""A signed distance to a scan's surface, as a Gaussian process."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.free_space import FreeSpace
from amodal.gpis.constraints import set_off
from amodal.gpis.domain import Domain
from amodal.gpis.field import GPIS, SolverName
from amodal.gpis.kernels import ThinPlate
from amodal.gpis.posterior import Posterior
from amodal.gpis.surface.enclosure import around_solid, is_solid
from amodal.gpis.surface.free_space import free_points
from amodal.gpis.surface.sites import Sites, downsample, merge_flat, tree_of, unit
from amodal.gpis.tuning import tune

CREASES = 0.02  # metres over which an unseen surface may turn by a radian
SMOOTHEST = 0.25  # the least scale of the field, as a share of the scale that allows for creases
ROOMY = 1.5  # a solid lies within this many radii of its scan's centre
REACH = 0.15  # of its size: how far from any other scan the field is worth looking at
ROUNDS = 2  # of adding the lower bounds that the field breaks
STEPS = 24  # across a solid, for the small process that finds which of its bounds are needed


class ScanPrior(GPIS):
    """A scan's noise hides the error of smaller patches, which take half the time."""

    patch_size = 208


@dataclass(frozen=True)
class SignedDistance:
    field: Posterior
    # A scan shows its smooth parts and hides its edges, so the scale that fits it best is far too
    # sure of what lies beyond. This one allows for edges.
    creased: float
    sites: Sites
    tree: KDTree  # of the sites
    spacing: float
    ball: Domain  # around them
    solid: bool
    has_floor: bool
    box: np.ndarray  # (2, 3) the region worth looking at
    reach: float  # and how far from the scan

    @property
    def size(self) -> float:
        return 2 * self.ball.radius


def fit_distance(
    sites: Sites, spacing: float, free: FreeSpace | None, has_floor: bool
) -> SignedDistance:
    ball, solid = Domain.around(sites.points), is_solid(sites, has_floor)
    size = 2 * ball.radius
    reach = ROOMY * ball.radius if solid else max(REACH * size, 3 * spacing)
    box = np.array([sites.points.min(0) - reach, sites.points.max(0) + reach])
    if solid:
        box = ball.centre + np.array([[-reach], [reach]])
    bounds = box + np.array([[-1], [1]]) * (size / 3 + 8 * spacing)  # grids overshoot the box

    few = merge_flat(sites, spacing)
    points, values = set_off(few.points, few.normals, spacing / 2)
    shares, errors = np.tile(spacing * few.weights**-0.5, 2), np.tile(few.errors, 2)
    start, _ = ThinPlate().cover(ball, ball)
    likeliest, noise = tune(start, points, values, 0.1 * shares + errors, ("noise", "scale"))
    rows = np.c_[points, values, np.maximum(noise, 0.02 * shares + errors)]
    # The slope of a thin plate varies by 12 scale² over a unit of length.
    creased = 1 / math.sqrt(12 * max(min(CREASES, size / 10), 2 * spacing))
    kernel = ThinPlate(scale=max(likeliest.scale, SMOOTHEST * creased))

    def fit(rows: np.ndarray, solver: SolverName = "scalable") -> Posterior:
        return ScanPrior(kernel, rows[:, 4], solver).fit(rows[:, :3], rows[:, 3], bounds=bounds)

    if solid:
        step = max(size / STEPS, spacing)
        coarse = downsample(sites, step)
        needed, _ = _bounded(
            lambda rows: fit(rows, "auto"), coarse_rows(coarse, step), around_solid(coarse, step)
        )
        rows = np.r_[rows, needed]
    field = None
    if free is not None:
        positions, steps = free_points(free, sites.points)
        needed, field = _bounded(fit, rows, np.c_[positions, 1.5 * steps, steps / 2])
        rows = np.r_[rows, needed]
    field, tree = field or fit(rows), tree_of(sites.points)
    return SignedDistance(field, creased, sites, tree, spacing, ball, solid, has_floor, box, reach)


def coarse_rows(sites: Sites, step: float) -> np.ndarray:
    """Rows of position, value and noise for sites that were downsampled to `step`."""
    offsets = step / 4 * unit(sites.normals)
    values = step / 4 * np.linalg.norm(sites.normals, axis=1)
    noise = step / 30 + step / 4 - values + sites.errors
    return np.r_[
        np.c_[sites.points + offsets, values, noise], np.c_[sites.points - offsets, -values, noise]
    ]


def _bounded(
    fit: Callable[[np.ndarray], Posterior], rows: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, Posterior | None]:
    """Inequality constraints by an active set: the rows of `bounds` that the field falls short of
    by over twice their noise. With them comes the field, if the last one fitted keeps them all."""
    active = np.zeros(len(bounds), bool)
    for _ in range(ROUNDS):
        field, open_ = fit(np.r_[rows, bounds[active]]), bounds[~active]
        broken = field.mean(open_[:, :3]) < open_[:, 3] - 2 * open_[:, 4]
        if not broken.any():
            return bounds[active], field
        active[~active] = broken
    return bounds[active], None
