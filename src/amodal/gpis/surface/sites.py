"""Evenly spread sites that stand for a scan's points."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from amodal.errors import InputError
from amodal.geometry.points import dot
from amodal.geometry.voxel_grid import group_cells, group_means
from amodal.gpis.compiling import compiled

FEWEST_POINTS = 30
MOST_CELLS = 120_000  # that the scan may fill; bounds the time and the size of the meshes
ISOLATED = 4  # a site is an outlier when its neighbours are this many times farther than theirs are
FLAT = 0.985  # mean cosine between the normals of sites that merge


@dataclass(frozen=True)
class Sites:
    points: np.ndarray  # (m, 3)
    normals: np.ndarray  # (m, 3) unit, towards free space
    weights: np.ndarray  # (m,) how many scan points each stands for


def tree_of(points: np.ndarray) -> KDTree:
    return KDTree(points, leafsize=24, balanced_tree=False, compact_nodes=False)


def sums(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The sum of `rows` (n, 3) for each label."""
    return np.stack([np.bincount(labels, column) for column in rows.T], axis=1)


def require_area(points: np.ndarray) -> None:
    if len(points) < FEWEST_POINTS:
        raise InputError(
            f"the scan has too few distinct points for a surface: {len(points)}, "
            f"where GPIS needs {FEWEST_POINTS}"
        )
    width = np.linalg.eigvalsh(np.cov(points.T))[1].clip(0) ** 0.5
    if width <= np.median(_spacings(points)) / 8:
        raise InputError("the scan's points lie on one line (collinear), so they span no surface")


def choose_cell(points: np.ndarray) -> float:
    """The spacing at which the points cover a surface, or more where that makes too many cells."""
    # Far finer than this, double precision no longer tells neighbours apart under one kernel.
    finest = float(np.linalg.norm(np.ptp(points, axis=0))) / 10_000
    cell = max(float(np.median(_spacings(points))), finest)
    while True:
        thinned = group_cells(points, cell).firsts
        if len(thinned) < 4 * FEWEST_POINTS and cell > finest:
            return cell
        spacings = _spacings(points[thinned])
        area = len(thinned) * np.mean(spacings.clip(max=np.quantile(spacings, 0.98)) ** 2)
        wanted = max(
            cell * np.sqrt(len(thinned) / MOST_CELLS),
            np.sqrt(area / MOST_CELLS / 3),  # sparse parts are meshed as finely as dense ones
            np.median(spacings) / 1.5,  # clumps and scan lines are denser than their surface
        )
        if wanted <= cell:
            return cell
        cell = float(max(wanted, 1.1 * cell))


def _spacings(points: np.ndarray) -> np.ndarray:
    """The side of the square of surface that each of a random few points has to itself."""
    probes = points[np.random.default_rng(0).integers(len(points), size=2000)]
    return tree_of(points).query(probes, [min(9, len(points))])[0] * np.sqrt(np.pi / 8)


def gather(points: np.ndarray, cell: float) -> np.ndarray:
    """Label the points by site, with sites about `cell` apart."""
    labels, firsts = group_cells(points, cell / 2.5)
    return _groups(group_means(points, labels, len(firsts)), 0.8 * cell)[labels]


def isolated(points: np.ndarray) -> np.ndarray:
    """Which sites are far from all but a few others.

    Levelling has removed only the distant outliers. Nearer ones would each grow a blob here.
    """
    reach, farthest = tree_of(points).query(points, [min(6, len(points))], workers=-1)
    return (reach > ISOLATED * np.maximum(reach[farthest[:, 0]], np.median(reach)))[:, 0]


def merge_flat(sites: Sites, cell: float) -> Sites:
    """Stand for each wide, flat group of sites with one, which spares most of a room's."""
    labels = _groups(sites.points, 3 * cell)
    counts = np.bincount(labels)
    centres = sums(labels, sites.points) / counts[:, None]
    normals = sums(labels, sites.normals) / counts[:, None]
    agreement = np.linalg.norm(normals, axis=1)
    normals /= agreement.clip(1e-9)[:, None]
    offsets = sites.points - centres[labels]
    heights = np.bincount(labels, dot(offsets, normals[labels]) ** 2) / counts
    merged = (agreement > FLAT) & (counts >= 4) & (heights < (cell / 3) ** 2)
    # The centre of a curved group lies under the surface by half of this.
    sag = np.bincount(labels, dot(offsets, sites.normals)) / counts
    centres += sag[:, None] / 2 * normals
    alone = ~merged[labels]
    return Sites(
        np.r_[sites.points[alone], centres[merged]],
        np.r_[sites.normals[alone], normals[merged]],
        np.r_[sites.weights[alone], np.bincount(labels, sites.weights)[merged]],
    )


def _groups(points: np.ndarray, radius: float) -> np.ndarray:
    """Label each point by the nearest of a subset in which no two are within `radius`."""
    pairs = tree_of(points).query_pairs(radius, output_type="ndarray")
    chosen = _spread(pairs[np.argsort(pairs[:, 0], kind="stable")], len(points))
    return tree_of(points[chosen]).query(points, workers=-1)[1]


@compiled
def _spread(pairs: np.ndarray, count: int) -> np.ndarray:
    chosen = np.ones(count, np.bool_)
    for first, second in pairs:
        if chosen[first]:
            chosen[second] = False
    return chosen
