"""Where a scan is dense and clean enough to correct a learned mesh, and does differ from it.

The scan is judged at probes, two steps of the fine grid apart, and in patches of them.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from amodal.cgca.postprocess.mls import planes_at
from amodal.cgca.postprocess.rods import SCALE, rods_at
from amodal.geometry.components import clusters
from amodal.geometry.mesh import Mesh, keep_faces, mesh_normals
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.normals import pca_normals
from amodal.geometry.points import dot
from amodal.geometry.voxel_grid import group_cells, group_covariances, group_means

DENSE = 3.0  # weight about a probe: a line of points a step apart gives 2.7, and a sheet 6.5
PATCH = 0.08  # metres
FEWEST = 6  # probes in a patch that can be judged
TURNING = 0.12  # variance of a patch's normals: a right-angled edge has up to 0.5
AROUND = 16  # flat patches whose scatter is the noise of a position
NOISIEST = 0.002  # metres: past this the fine surface is rougher than the learned one is wrong
NOISIEST_ROD = 0.003  # a rod is averaged along its length
CLEARLY = 4.0  # times the noise; half as much will do beside a clear departure
LEAST_GAP = 0.007  # metres
LINK = 0.025  # metres between probes of one departure
AGREEING, AGREEING_SHARE = 16, 0.25  # of the probes of one departure, that have to be clear


class Departures(NamedTuple):
    positions: np.ndarray  # (n, 3) on the scan
    rods: np.ndarray  # (n,) bool: on something too narrow for the model, such as a spindle


def find_departures(points: np.ndarray, step: float, mesh: Mesh, cell: float) -> Departures:
    """`points` are at most one to a cube of side `step`, and `cell` is the mesh's."""
    labels, firsts = group_cells(points, 2 * step)
    planes = planes_at(points.take(firsts[np.bincount(labels) > 1], 0) / step, points / step)
    dense = planes.weight > DENSE
    probes, scatter = step * planes.centres[dense], step * planes.thickness[dense]
    if (scatter < NOISIEST_ROD).sum() < AGREEING:
        return Departures(probes[:0], dense[:0])
    feet, heights, gaps = _against(probes, mesh, cell)

    # Grouped by their feet, a sensor's depth steps before and behind a wall share a patch.
    patch = group_cells(feet, PATCH).labels
    # Each depth step is perfectly clean, but they are all parallel, whereas real things turn.
    turns = _turning(planes.normals[dense], patch)
    noise = _noise(probes, heights, scatter, patch, turns)[patch]
    rods = (noise < NOISIEST_ROD) & (step < SCALE)
    if rods.any():
        rods[rods] = rods_at(probes[rods], points, LINK)[0]

    differs = rods | (gaps > np.maximum(CLEARLY / 2 * noise, LEAST_GAP))
    clear = rods | (
        turns[patch] & (np.maximum(noise, scatter) < NOISIEST) & (gaps > CLEARLY * noise)
    )
    probes, clear, rods = probes[differs], clear[differs], rods[differs]
    component = clusters(probes, max(4 * step, LINK))
    needed = np.maximum(AGREEING, AGREEING_SHARE * np.bincount(component))
    kept = (np.bincount(component, clear) >= needed)[component]
    return Departures(probes[kept], rods[kept])


def _against(
    positions: np.ndarray, mesh: Mesh, cell: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nearest vertex, the height above it, and about how far off the mesh each position is."""
    reach = 2 * cell
    touched = PointGrid(positions, reach).reaches(mesh.vertices)[mesh.faces.T].any(axis=0)
    mesh = keep_faces(mesh, touched) if touched.any() else mesh  # a building's is mostly far off
    nearest = PointGrid(mesh.vertices, reach).nearest(positions)
    feet = np.where(nearest[:, None] < 0, positions, mesh.vertices[nearest])
    heights = dot(positions - feet, mesh_normals(mesh.vertices, mesh.faces)[1][nearest])
    gaps = np.maximum(np.abs(heights), np.linalg.norm(positions - feet, axis=1) - 0.6 * cell)
    return feet, heights, np.where(nearest < 0, reach, gaps)


def _turning(normals: np.ndarray, patch: np.ndarray) -> np.ndarray:
    directions = group_covariances(normals, patch, np.zeros((patch.max() + 1, 3)))
    return 1 - pca_normals(directions)[1][:, 2] > TURNING


def _noise(
    probes: np.ndarray,
    heights: np.ndarray,
    scatter: np.ndarray,
    patch: np.ndarray,
    turns: np.ndarray,
) -> np.ndarray:
    """For each patch, how far the points of the flat patches around scatter about the mesh."""
    sizes = np.bincount(patch)
    offsets = heights - (np.bincount(patch, heights) / sizes)[patch]
    variance = np.bincount(patch, offsets**2 + scatter**2) / sizes
    flat = (sizes >= FEWEST) & ~turns
    if not flat.any():  # the mesh is no guide, so only the scatter about the probes counts
        return np.full(len(sizes), np.median(scatter))
    middles = group_means(probes, patch, len(sizes))
    around = KDTree(middles[flat]).query(middles, range(1, min(AROUND, flat.sum()) + 1))[1]
    return np.sqrt(np.median(variance[flat][around], axis=1))
