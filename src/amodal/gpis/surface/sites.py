"""Evenly spread sites that stand for a scan's points."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from amodal.errors import InputError
from amodal.geometry.points import dot
from amodal.geometry.voxel_grid import group_cells, group_means
from amodal.gpis.compiling import compiled

FEWEST_POINTS = 30
MOST_CELLS = 120_000  # that the scan may fill; bounds the time and the size of the meshes
FLAT = 0.985  # mean cosine between the normals of sites that merge


@dataclass(frozen=True)
class Sites:
    points: np.ndarray  # (m, 3)
    normals: np.ndarray  # (m, 3) unit, towards free space
    weights: np.ndarray  # (m,) how many scan points each stands for
    areas: np.ndarray  # (m,) and how much surface
    errors: np.ndarray  # (m,) how far off the surface a lone site may be; zero for the rest


def tree_of(points: np.ndarray) -> KDTree:
    return KDTree(points, leafsize=24, balanced_tree=False, compact_nodes=False)


def sums(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The sum of `rows` (n, 3) for each label."""
    return np.stack([np.bincount(labels, column) for column in rows.T], axis=1)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors, and zero for those with no direction."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    usable = np.isfinite(lengths) & (lengths > 0)
    return np.divide(vectors, lengths, out=np.zeros(vectors.shape), where=usable)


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


def pool(sites: Sites, labels: np.ndarray) -> Sites:
    """One site for each label. Its normal is their mean, and so is short where they disagree."""
    areas, weighted = np.bincount(labels, sites.areas), sites.areas[:, None]
    return Sites(
        sums(labels, weighted * sites.points) / areas[:, None],
        sums(labels, weighted * sites.normals) / areas[:, None],
        np.bincount(labels, sites.weights),
        areas,
        np.bincount(labels, sites.areas * sites.errors) / areas,
    )


def downsample(sites: Sites, voxel: float) -> Sites:
    return pool(sites, group_cells(sites.points, voxel).labels)


def merge_flat(sites: Sites, cell: float) -> Sites:
    """Stand for each wide, flat group of sites with one, which spares most of a room's."""
    labels = _groups(sites.points, 3 * cell)
    counts, groups = np.bincount(labels), pool(sites, labels)
    normals, offsets = unit(groups.normals), sites.points - groups.points[labels]
    heights = np.bincount(labels, dot(offsets, normals[labels]) ** 2) / counts
    merged = (dot(normals, groups.normals) > FLAT) & (counts >= 4) & (heights < (cell / 3) ** 2)
    # The centre of a curved group lies under the surface by half of this.
    sag = np.bincount(labels, dot(offsets, sites.normals)) / counts
    groups = replace(groups, points=groups.points + sag[:, None] / 2 * normals, normals=normals)
    both, alone = zip(vars(sites).values(), vars(groups).values(), strict=True), ~merged[labels]
    return Sites(*(np.r_[single[alone], group[merged]] for single, group in both))


def _groups(points: np.ndarray, radius: float) -> np.ndarray:
    """Label each point by the nearest of a subset in which no two are within `radius`."""
    pairs = tree_of(points).query_pairs(radius, output_type="ndarray")
    chosen = np.ones(len(points), bool)
    _spread(pairs[np.argsort(pairs[:, 0])], chosen)
    return tree_of(points[chosen]).query(points, workers=-1)[1]


@compiled
def _spread(pairs: np.ndarray, chosen: np.ndarray) -> None:
    for row in range(len(pairs)):
        if chosen[pairs[row, 0]]:
            chosen[pairs[row, 1]] = False
