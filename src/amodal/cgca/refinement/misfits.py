"""Where a scan is dense and clean enough to show more than a mesh holds. Lengths are in voxels.

The scan is judged in patches, by the distance from its points to the mesh against their noise.
Noise is measured twice, since either measure alone is fooled: by how thick the scan is round a
point, which misses a depth camera's steps, and by the scatter about the mesh's flat parts nearby.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.components import clusters
from amodal.geometry.meshes.mesh import Mesh, mesh_normals
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.normals import fit_planes, pca_normals
from amodal.geometry.points import dot
from amodal.geometry.voxel_grid import group_cells, group_covariances, group_means

_FINEST = 0.1  # points nearer than this to each other tell nothing more
_PATCH = 2.0
_FEWEST = 16  # points in a patch that can be judged
_FLAT = 0.997  # the length of the mean of the mesh's normals in a flat patch
_AROUND = 32  # flat patches whose scatter is the noise of a patch
_NEIGHBOURS, _PROBES = 10, 5  # points to which a plane is fitted, and such planes in a patch
_LEAST = 0.06  # the root mean square distance from the mesh, in a patch that does not fit
_SPARSEST_PATCH = 0.36  # its spacing
# Patches that touch are judged together, by their medians.
_SMALLEST = 3  # patches
_SPARSEST, _NOISIEST = 0.28, 0.052
_TURNING = 0.2  # the variance of their normals: a right-angled edge has up to 0.5
_CLEARLY, _LIKELY = 1.9, 1.5  # times the noise; the second will do in a scan that has the first
_BY_CHANCE = 0.5  # in a noisy scan, up to this many patches seem clear for each that does not


class Misfits(NamedTuple):
    """The points of the patches that do not fit, and their median figures."""

    points: np.ndarray
    spacing: float
    thickness: float


def find_misfits(points: np.ndarray, mesh: Mesh) -> Misfits | None:
    points = points.take(group_cells(points, _FINEST).firsts, axis=0)
    patch, middles, distance, scatter, flat = _against(points, mesh)
    suspects = np.flatnonzero((np.bincount(patch) >= _FEWEST) & (distance > _LEAST))
    if len(suspects) < _SMALLEST:
        return None
    spacing, thickness = np.full((2, len(middles)), np.inf)
    spacing[suspects], thickness[suspects], normals = _probe(points, patch, suspects)
    judged = spacing[suspects] < _SPARSEST_PATCH
    suspects, normals = suspects[judged], normals[judged]
    if len(suspects) < _SMALLEST:
        return None
    group = clusters(middles[suspects], 1.5 * _PATCH)
    sizes = np.bincount(group)

    def medians(values: np.ndarray) -> np.ndarray:
        return values[np.lexsort((values, group))][sizes.cumsum() - (sizes + 1) // 2]

    noise = medians(thickness[suspects])
    if flat.any():
        ranks = range(1, min(_AROUND, flat.sum()) + 1)
        around = KDTree(middles[flat]).query(middles[suspects], ranks)[1]
        noise = (noise + medians(np.median(scatter[flat][around], axis=1))) / 2
    # Each of a camera's depth steps is clean, but they are all parallel, whereas real things turn.
    origin = np.zeros((len(sizes), 3))
    directions = group_covariances(normals.reshape(-1, 3), group.repeat(_PROBES), origin)
    turns = 1 - pca_normals(directions)[1][:, 2] > _TURNING
    ratio = medians(distance[suspects]) / (noise + 1e-9) * (sizes >= _SMALLEST)
    dense = medians(spacing[suspects]) < _SPARSEST
    clear = dense & turns & (noise < _NOISIEST) & (ratio > _CLEARLY)
    against = ~clear & (dense | (noise >= _NOISIEST))
    if sizes[clear].sum() <= _BY_CHANCE * sizes[against].sum():
        return None
    kept = np.isin(patch, suspects[(ratio > _LIKELY)[group]])
    return Misfits(points[kept], *np.median([spacing[patch[kept]], thickness[patch[kept]]], 1))


def _against(points: np.ndarray, mesh: Mesh) -> tuple[np.ndarray, ...]:
    """Each point's patch. Each patch's middle, distance, scatter and whether the mesh is flat."""
    nearest = PointGrid(mesh.vertices, 1.0).nearest(points)
    feet = np.where(nearest[:, None] < 0, points, mesh.vertices.take(nearest, axis=0))
    normals = mesh_normals(mesh.vertices, mesh.faces)[1].take(nearest, axis=0)
    offsets = points - feet
    heights = dot(offsets, normals)
    gaps = np.maximum(np.abs(heights), np.sqrt(dot(offsets, offsets)) - 0.5)
    # Grouped by their feet, a sensor's depth steps before and behind a wall share a patch.
    patch = group_cells(feet, _PATCH).labels
    sizes = np.bincount(patch)
    squares = np.c_[np.where(nearest < 0, 1, gaps) ** 2, heights**2, heights]
    gap, height, mean = group_means(squares, patch, len(sizes)).T
    flat = np.linalg.norm(group_means(normals, patch, len(sizes)), axis=1) > _FLAT
    flat &= (sizes >= _FEWEST) & (np.bincount(patch, nearest < 0) == 0)
    middles = group_means(points, patch, len(sizes))
    return patch, middles, np.sqrt(gap), np.sqrt((height - mean**2).clip(0)), flat


def _probe(points: np.ndarray, patch: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each wanted patch's median spacing and thickness round a few points, and their normals."""
    rows = np.flatnonzero(np.isin(patch, wanted))
    points = points.take(rows[np.argsort(patch[rows], kind="stable")], axis=0)
    sizes = np.bincount(patch)[wanted, None]
    probes = sizes.cumsum(axis=0) - sizes + sizes * np.arange(_PROBES) // _PROBES
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    distances, nearest = tree.query(points[probes.ravel()], _NEIGHBOURS)
    normals, variances = fit_planes(points, nearest)
    variances = variances[:, 0] * _NEIGHBOURS / (_NEIGHBOURS - 3)
    radius, variance = (
        np.median(values.reshape(probes.shape), axis=1) for values in (distances[:, -1], variances)
    )
    return radius * np.sqrt(np.pi / _NEIGHBOURS), np.sqrt(variance), normals.reshape(-1, _PROBES, 3)
