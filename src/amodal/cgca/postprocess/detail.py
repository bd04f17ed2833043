"""Put what a dense scan shows, finer than the model's voxels, in place of the learned surface."""

import math
from dataclasses import replace

import numpy as np

from amodal.cgca.postprocess import mls
from amodal.cgca.postprocess.departures import find_departures
from amodal.cgca.postprocess.rods import rods_at
from amodal.cgca.postprocess.stitching import Stitcher
from amodal.estimate import Estimate
from amodal.geometry.boundaries import boundary_edges, laplacian_smooth
from amodal.geometry.mesh import Mesh, keep_vertices, mesh_normals
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.voxel_grid import group_cells, group_means
from amodal.scan import Levelled

STEPS = (0.005, 0.01)  # metres: the finest grid, and the coarsest that betters the model's
MARGIN = 0.035  # metres round a departure, over which the scan is followed too
ERROR = 0.35  # steps: the fine surface's standard deviation
SUREST = 0.99


def with_detail(estimate: Estimate, scan: Levelled, tolerance: float) -> Estimate:
    """The same fine surface in every mesh, or the estimate itself if the scan shows none."""
    if not len(estimate.best.faces):
        return estimate
    step = float(np.clip(scan.findings.spacing, *STEPS))
    labels, firsts = group_cells(scan.points, step)
    points = group_means(scan.points, labels, len(firsts))
    departures = find_departures(points, step, estimate.best, estimate.cell)
    if not len(departures.positions):
        return estimate

    on_rods = PointGrid(departures.positions[departures.rods], MARGIN).reaches(points)
    rods = rods_at(points[on_rods], points, 1.3 * step)[1]
    seeds = points[PointGrid(departures.positions, MARGIN).reaches(points)]
    vertices, normals, quads = mls.sheet(points / step, seeds / step)
    vertices *= step
    quads = quads[(rods.outside(vertices) > step / 2)[quads].any(axis=1)]
    faces = mls.wound(vertices, normals, quads, _towards_air(vertices, scan, estimate.best))
    laplacian_smooth(vertices, *boundary_edges(faces), np.ones(len(vertices), bool), rounds=2)
    if len(rods.centres):
        corners, triangles = rods.tubes()
        vertices, faces = np.r_[vertices, corners], np.r_[faces, triangles + len(vertices)]
    if not len(faces):
        return estimate
    confidence = np.full(len(vertices), min(math.erf(tolerance / (ERROR * step * 2**0.5)), SUREST))
    fine = Mesh(vertices.astype(np.float32), faces.astype(np.int32), confidence.astype(np.float32))

    stitcher = Stitcher(keep_vertices(fine, np.ones(len(vertices), bool)), step, scan, rods)
    samples = tuple(stitcher.onto(sample) for sample in estimate.samples)
    return replace(estimate, best=stitcher.onto(estimate.best), samples=samples)


def _towards_air(positions: np.ndarray, scan: Levelled, learned: Mesh) -> np.ndarray:
    """To the sensor, or else along the scan's normal, or else along the learned mesh's."""
    nearest = PointGrid(learned.vertices, 2 * MARGIN).nearest(positions)
    hints = mesh_normals(learned.vertices, learned.faces)[1][nearest] * (nearest[:, None] >= 0)
    rows = PointGrid(scan.points, MARGIN).nearest(positions)
    if scan.normals is not None:
        hints = np.where(np.isnan(scan.normals[rows]), hints, scan.normals[rows])
    if scan.sensors is not None:
        views = scan.sensors[rows] - positions
        hints = np.where(np.isnan(views), hints, views / np.linalg.norm(views, axis=1)[:, None])
    return hints
