"""A signed distance to a scan's surface, as a Gaussian process."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.free_space import FreeSpace
from amodal.geometry.points import over_a_sphere
from amodal.gpis.constraints import set_off
from amodal.gpis.domain import Domain
from amodal.gpis.field import GPIS
from amodal.gpis.kernels import ThinPlate
from amodal.gpis.posterior import Posterior
from amodal.gpis.surface.free_space import free_points
from amodal.gpis.surface.sites import Sites, merge_flat, tree_of
from amodal.gpis.tuning import tune

CREASES = 0.02  # metres over which an unseen surface may turn by a radian
SMOOTHEST = 0.25  # the least scale of the field, as a share of the scale that allows for creases
SOLID = 0.2  # the bulge beyond which a scan shows part of one solid thing
# A solid that would not close within the first of these radii is made to within the second.
ROOMY, SNUG = 1.5, 1.2
SHELL = 160  # constraints on that sphere
CARVINGS = 2  # rounds of pushing the field out of space that was seen empty
REACH = 0.15  # of its size: how far from any other scan the field is worth looking at


@dataclass(frozen=True)
class SignedDistance:
    """Two posteriors from one scan.

    A scan shows its smooth parts and hides its edges, so the scale that fits it best is far too
    sure of what lies beyond. `smooth` has that scale and gives the shapes. `creased` has a scale
    that allows for edges, and gives the uncertainty.
    """

    smooth: Posterior
    creased: Posterior
    sites: KDTree
    cell: float
    size: float  # the diameter of the scan
    solid: bool
    box: np.ndarray  # (2, 3) the region worth looking at
    reach: float  # and how far from the scan


def fit_distance(sites: Sites, cell: float, free: FreeSpace | None) -> SignedDistance:
    ball, tree = Domain.around(sites.points), tree_of(sites.points)
    size, solid = 2 * ball.radius, _bulge(sites) > SOLID
    reach = ROOMY * ball.radius if solid else max(REACH * size, 3 * cell)
    box = np.array([sites.points.min(0) - reach, sites.points.max(0) + reach])
    if solid:
        box = ball.centre + np.array([[-reach], [reach]])
    bounds = box + np.array([[-1], [1]]) * (size / 3 + 2 * cell)  # grids overshoot the box

    few = merge_flat(sites, cell)
    points, values = set_off(few.points, few.normals, cell / 2)
    shares = np.tile(few.weights**-0.5, 2)
    start, _ = ThinPlate().cover(ball, ball)
    likeliest, noise = tune(start, points, values, 0.1 * cell * shares, ("noise", "scale"))
    noise = np.maximum(noise, 0.02 * cell * shares)
    # The slope of a thin plate varies by 12 scale² over a unit of length.
    creased = 1 / math.sqrt(12 * max(min(CREASES, size / 10), 2 * cell))

    def fit(least_scale: float, rows: np.ndarray) -> Posterior:
        kernel = ThinPlate(scale=max(likeliest.scale, least_scale))
        return GPIS(kernel, rows[:, 4], "scalable").fit(rows[:, :3], rows[:, 3], bounds=bounds)

    rows = measured = np.c_[points, values, noise]
    smooth = fit(SMOOTHEST * creased, rows)
    if solid:
        rows = np.r_[rows, _shell(smooth, ball, tree)]
        smooth = fit(SMOOTHEST * creased, rows)
    if free is not None:
        positions, steps = free_points(free, sites.points)
        for _ in range(CARVINGS):
            wrong = smooth.mean(positions) < steps / 2
            if not wrong.any():
                break
            rows = np.r_[rows, np.c_[positions, 1.5 * steps, steps / 2][wrong]]
            positions, steps = positions[~wrong], steps[~wrong]
            smooth = fit(SMOOTHEST * creased, rows)
    return SignedDistance(smooth, fit(creased, measured), tree, cell, size, solid, box, reach)


def _bulge(sites: Sites) -> float:
    """1 for a ball, 0 for a plane and -1 for the inside of a ball."""
    offsets = sites.points - sites.points.mean(0)
    return float((offsets * sites.normals).sum() / np.linalg.norm(offsets, axis=1).sum())


def _shell(field: Posterior, ball: Domain, sites: KDTree) -> np.ndarray:
    """Rows of position, value and noise around a solid, whose unseen side may else flare out."""
    offsets = ball.radius * over_a_sphere(SHELL)
    roomy, snug = ball.centre + ROOMY * offsets, ball.centre + SNUG * offsets
    expected = field.mean(roomy)
    if (expected > 0).all():  # it closes by itself, and only its samples need holding in
        return np.c_[roomy, expected, expected / 10]
    gaps = sites.query(snug)[0]
    return np.c_[snug, gaps, gaps / 10]
