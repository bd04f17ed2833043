"""The probability that the true surface is within a tolerance, calibrated on generated scenes.

A thin plate's variance says how far the data are, but not that a floor goes on while a chair ends,
and real errors have heavier tails than a Gaussian's. So the field's error is taken to follow
Student's t with two degrees of freedom. Its scale is the distance to the scan times a factor that a
small network predicts. `benchmarks/fit_gpis.py` fits the network.
"""

import functools
import json
from importlib import resources

import numpy as np

from amodal.estimate import Volume
from amodal.geometry.free_space import FreeSpace
from amodal.geometry.points import dot
from amodal.gpis.surface.lattices import refined
from amodal.gpis.surface.sites import unit
from amodal.gpis.surface.uncertainty import STRIDE, Uncertainty

NEIGHBOURS = 4  # downsampled sites that describe the surface nearest to a query
PLANES = 96  # that stand for the whole scan
Weights = dict[str, np.ndarray]


@functools.cache
def shipped_weights() -> Weights:
    stored = json.loads(resources.files(__package__).joinpath("confidence.json").read_text())
    return {name: np.array(values) for name, values in stored.items()}


def features(uncertainty: Uncertainty, queries: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(n, 10), from the field's `means` at the queries. None depends on the scan's size."""
    distance, sites, step = uncertainty.distance, uncertainty.sites, uncertainty.coarse.spacing
    ranks = np.arange(min(NEIGHBOURS, len(sites.points))) + 1
    gaps, nearest = uncertainty.tree.query(queries, ranks, workers=-1)
    gap, normals = np.hypot(gaps[:, 0], step / 2), sites.normals[nearest]
    heights = np.einsum("nkd,nkd->nk", queries[:, None] - sites.points[nearest], normals)
    normal, centre = normals.mean(1), np.median(sites.points[:, 2])
    return np.c_[
        np.full(len(queries), float(distance.solid)),
        np.full(len(queries), float(distance.has_floor)),
        np.log(0.02 + plane_support(uncertainty, queries, means)) + 2,
        np.log(uncertainty.share(queries)),
        np.log(gap / distance.size) / 2 + 1.5,
        np.log(0.02 + np.abs(heights - means[:, None]).mean(1) / gap) / 2 + 1,  # how it has bent
        np.log(1.01 - np.linalg.norm(normal, axis=1)) / 2 + 1,  # how rough the nearest surface is
        normal[:, 2],
        np.tanh(5 * (queries[:, 2] - centre) / distance.size),
        np.tanh(means / gap),
    ]


def plane_support(uncertainty: Uncertainty, queries: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The share of the scan whose tangent planes give the field's value at each query."""
    sites, distance = uncertainty.sites, uncertainty.distance
    areas = np.cumsum(sites.areas)
    some = np.searchsorted(areas, (np.arange(PLANES) + 0.5) / PLANES * areas[-1])
    normals = unit(sites.normals[some])
    planes = np.c_[normals, -dot(normals, sites.points[some]), -np.ones(PLANES)].astype(np.float32)
    rows = np.c_[queries, np.ones(len(queries)), means].astype(np.float32)
    slack = distance.spacing + distance.size / 150
    blocks = np.array_split(rows, 1 + len(rows) // 2048)
    return np.concatenate([(np.abs(block @ planes.T) < slack).mean(1) for block in blocks])


def log_factors(features: np.ndarray, weights: Weights) -> np.ndarray:
    hidden = np.tanh(features @ weights["hidden"] + weights["hidden_bias"])
    return hidden @ weights["output"] + weights["output_bias"]


def error_scales(logs: np.ndarray, gaps: np.ndarray, spacing: float) -> np.ndarray:
    """Between neighbouring sites the error is far less than the distance to them."""
    return np.exp(logs) * gaps * gaps / (gaps + spacing) + spacing / 50


def below(values: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The probability that an error is less than a value."""
    return 0.5 + values / (2 * np.sqrt(2 * scales * scales + values * values))


def near_surface(
    means: np.ndarray, scales: np.ndarray, tolerance: float | np.ndarray
) -> np.ndarray:
    """The probability that a signed distance is within the tolerance of zero."""
    return below(tolerance - means, scales) - below(-tolerance - means, scales)


def volume(uncertainty: Uncertainty, free: FreeSpace | None, tolerance: float) -> Volume:
    distance, grid, near = uncertainty.distance, uncertainty.grid, uncertainty.near
    nodes, coarse = uncertainty.coarse.nodes(near), np.zeros((2, *near.shape))
    coarse[0][near] = distance.field.mean(nodes)
    coarse[1][near] = log_factors(features(uncertainty, nodes, coarse[0][near]), shipped_weights())
    means, logs, gaps = (refined(values, STRIDE) for values in (*coarse, uncertainty.gaps))

    close = grid.around(distance.sites.points, 1)  # where the coarse grid misses detail
    nodes = grid.nodes(close)
    means[close] = distance.field.mean(nodes)
    gaps[close] = distance.tree.query(nodes, eps=0.1, workers=-1)[0]
    known = judged = gaps <= distance.reach
    if free is not None:
        judged = known & ~free.at_nodes(grid.origin, grid.spacing, grid.shape)
    means, scales = means[judged], error_scales(logs[judged], gaps[judged], distance.spacing)
    surface, inside = np.zeros((2, *grid.shape), np.float16)
    surface[judged], inside[judged] = near_surface(means, scales, tolerance), below(-means, scales)
    return Volume(grid.origin, grid.spacing, surface, inside, known)
