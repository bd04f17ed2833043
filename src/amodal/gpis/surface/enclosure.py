"""How far the unseen side of a solid may reach, by the generalised winding number (Jacobson et al.
2013) of oriented points (Barill et al. 2018).

Left alone, a thin plate carries the seen sides straight on, and a box comes out as a wide blob. The
winding number is the share of all directions in which a point sees the back of the scan. It falls
off with the width of the part in front, so a leg stays thin while a body gets its depth.
"""

import math

import numpy as np

from amodal.geometry.meshes.marching_cubes import marching_cubes
from amodal.geometry.points import bounds_of, dot
from amodal.gpis.kernels import Form, axes
from amodal.gpis.solvers.exact import ExactInterpolant
from amodal.gpis.surface.sites import Sites, tree_of

SOLID = 0.2  # the bulge beyond which a scan shows part of one solid thing
# With no floor, any scan under so many metres does, unless it is hollow or mostly one plane.
LONE, HOLLOW, PLANE = 3.0, -0.05, 0.6
# The least winding number within a solid. A quarter would close half a pipe as a whole one, but
# leaves boxes and furniture too deep.
INSIDE = 0.3


def is_solid(sites: Sites, has_floor: bool) -> bool:
    """By its bulge, which is 1 for a ball, 0 for a plane and -1 for the inside of a ball."""
    offsets = sites.points - sites.points.mean(0)
    bulge = dot(offsets, sites.normals).sum() / np.linalg.norm(offsets, axis=1).sum()
    lone = not has_floor and np.ptp(sites.points, axis=0).max() < LONE
    some = sites.normals[:: len(sites.normals) // 300 + 1]
    lone &= (some @ some.T > 0.9).mean(1).max() < PLANE
    return bool(bulge > (HOLLOW if lone else SOLID))


def winding_numbers(sites: Sites, queries: np.ndarray, blur: float) -> np.ndarray:
    """Σ area × normal · (site − query) / 4πr³, with each site spread over about `blur`."""
    dipoles = sites.areas[:, None] * sites.normals
    form = Form(_inverse_cube, _inverse_cube, blur, 1 / (4 * np.pi * blur**3))
    weights = np.c_[dipoles, dot(dipoles, sites.points)].T
    sums = ExactInterpolant(form, sites.points, weights).values(axes(queries), slice(None))
    return sums[:, 3] - dot(sums[:, :3], queries)


def _inverse_cube(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = factor / ((1 + row[j]) * math.sqrt(1 + row[j]))


def around_solid(sites: Sites, step: float) -> np.ndarray:
    """Rows of position, least value and noise, on a layer just outside the largest likely solid."""

    def outside(queries: np.ndarray) -> np.ndarray:
        return INSIDE - winding_numbers(sites, queries, step / 3)

    seeds = np.r_[sites.points, sites.points - step / 2 * sites.normals]
    hull = marching_cubes(outside, step / 2, seeds, lambda cells: np.ones(len(cells), bool))
    surface = np.r_[hull.vertices, sites.points]
    low, high = bounds_of(surface) + np.array([[-2 * step], [2 * step]])
    nodes = low + step * np.argwhere(np.ones(((high - low) / step).astype(int) + 1, bool))
    gaps = tree_of(surface).query(nodes, distance_upper_bound=1.6 * step)[0]
    layer = np.flatnonzero(np.isfinite(gaps) & (gaps > 0.6 * step))
    layer = layer[outside(nodes[layer]) > 0]
    return np.c_[nodes[layer], gaps[layer], np.full(len(layer), step / 6)]
