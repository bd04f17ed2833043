"""Take away guessed surface that a sensor's ray went through.

The model is told which voxels were seen empty, but that is only a hint to it, and a coarse one.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from amodal._util.threads import in_parallel
from amodal.cgca.limits import ROOM_VOXEL
from amodal.cgca.surface.crossings import Crossings, RaySteps
from amodal.cgca.surface.meshing import LARGEST_HOLE
from amodal.cgca.surface.scraps import without_scraps
from amodal.estimate import Estimate
from amodal.geometry.meshes.boundaries import (
    close_holes,
    laplacian_smooth,
    make_manifold,
    smooth_boundary,
)
from amodal.geometry.meshes.mesh import Mesh, keep_vertices, mesh_normals
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.points import edges
from amodal.scan import Levelled

# Metres from a scan point, within which a vertex:
SEEN = 0.01  # stays where it is
OVERSHOOT = 0.06  # is drawn back and not cut, which would leave an outline ragged
NOISE = 0.1  # metres: a depth camera's far points stray this far behind their surface


def carved(
    estimate: Estimate, scan: Levelled, outvoted: np.ndarray | Sequence[int] = ()
) -> Estimate:
    """`outvoted` are the rows of the points that other rays went through, which hold nothing up."""
    if scan.sensors is None:
        return estimate
    # All lengths here suit a room's voxels, so other scans are rescaled.
    volume, scale = estimate.volume, ROOM_VOXEL / estimate.volume.spacing
    volume = replace(volume, origin=scale * volume.origin, spacing=ROOM_VOXEL)
    meshes = [_scaled(mesh, scale) for mesh in (estimate.best, *estimate.samples)]
    standing = scale * np.delete(scan.points, np.array(outvoted, int), axis=0)
    steps = RaySteps(scale * scan.points, scale * scan.sensors, volume, meshes)
    carve = partial(_carve, steps, standing, PointGrid(standing, OVERSHOOT))
    best, *samples = (_scaled(mesh, 1 / scale) for mesh in in_parallel(carve, meshes))
    return replace(estimate, best=best, samples=tuple(samples))


def _scaled(mesh: Mesh, scale: float) -> Mesh:
    return mesh if scale == 1 else replace(mesh, vertices=mesh.vertices * np.float32(scale))


def _carve(steps: RaySteps, points: np.ndarray, near_points: PointGrid, mesh: Mesh) -> Mesh:
    crossings, vertices = Crossings(steps, mesh), mesh.vertices.copy()
    suspects, gone = np.arange(len(vertices)), np.zeros(len(vertices), bool)
    for _ in range(2):
        normals = mesh_normals(vertices, mesh.faces)[1]
        found, aside, behind = crossings.near(vertices[suspects], normals[suspects])
        suspects = suspects[found]
        rows = near_points.nearest(vertices[suspects])
        gone[suspects[(rows < 0) & (behind > NOISE)]] = True
        pulls = points[rows] - vertices[suspects]
        # At an outline, the rays that hit and those that miss share what lies between them.
        wrong = (rows >= 0) & (np.linalg.norm(pulls, axis=1) > np.maximum(SEEN, 1.5 * aside))
        vertices += _moves(mesh, suspects[wrong], pulls[wrong])
    mesh = replace(mesh, vertices=vertices)
    if not gone.any():
        return mesh
    mesh = without_scraps(make_manifold(keep_vertices(mesh, ~gone)), near_points, ROOM_VOXEL**2)
    return smooth_boundary(close_holes(mesh, LARGEST_HOLE * ROOM_VOXEL**2))


def _moves(mesh: Mesh, pulled: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """Of every vertex, when some are pulled and their neighbours give way."""
    moves, free = np.zeros_like(mesh.vertices), np.zeros(len(mesh.vertices), bool)
    moves[pulled], free[pulled] = pulls, True
    free[mesh.faces[free[mesh.faces.T].any(axis=0)]] = True
    laplacian_smooth(moves, *edges(mesh.faces[free[mesh.faces.T].any(axis=0)]), free, rounds=3)
    return moves
