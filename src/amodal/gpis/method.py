"""Completing a levelled scan: the best surface, samples, and how far to trust them."""

import numpy as np

from amodal._util.workers import Progress
from amodal.estimate import Estimate
from amodal.geometry.meshes.mesh import Mesh
from amodal.gpis.surface import confidence
from amodal.gpis.surface.free_space import free_space_around
from amodal.gpis.surface.meshing import Mesher
from amodal.gpis.surface.oriented_sites import oriented_sites
from amodal.gpis.surface.signed_distance import fit_distance
from amodal.gpis.surface.uncertainty import Uncertainty
from amodal.scan import Levelled


def fit_scan(
    scan: Levelled, tolerance: float, weights: confidence.Weights
) -> tuple[Mesher, list[str]]:
    """A field that is ready to mesh, and notes on what was repaired."""
    sites, spacing, notes = oriented_sites(scan.points, scan.normals, scan.sensors)
    free = None
    if scan.sensors is not None:
        free = free_space_around(sites.points, spacing, scan.points, scan.sensors)
    distance = fit_distance(sites, spacing, free, has_floor=scan.findings.floor is not None)
    uncertainty = Uncertainty(distance, tolerance)
    free = free and free.eroded()  # once more, so that it is empty beyond doubt
    return Mesher(uncertainty, free, weights), notes


def estimate(
    scan: Levelled,
    *,
    samples: int,
    seed: int,
    tolerance: float,
    progress: Progress,
    variety: float = 1.0,
) -> Estimate:
    """Fit a signed distance to the scan, and mesh its mean and `samples` draws.

    `variety` scales how far a draw departs from the mean.
    """
    progress("Fitting the field", 0.0)
    mesher, notes = fit_scan(scan, tolerance, confidence.shipped_weights())
    uncertainty = mesher.uncertainty
    progress("Fitting the field", 0.5)
    volume = confidence.volume(uncertainty, mesher.free, tolerance)
    progress("Fitting the field", 1.0)

    def mesh(draw: np.ndarray | None) -> Mesh:
        found = mesher.mesh(draw)
        at, gaps = found.vertices, mesher.gaps(found.vertices)
        means = 0 * gaps if draw is None else -mesher.departure(draw, at, gaps)
        right = confidence.near_surface(means, mesher.errors(at, gaps), tolerance)
        return Mesh(at.astype(np.float32), found.faces.astype(np.int32), right.astype(np.float32))

    progress("Meshing", 0.0)
    best = mesh(None)
    drawn: list[Mesh] = []
    for draw in uncertainty.draws(samples if variety else 0, np.random.default_rng(seed)):
        progress("Meshing", (len(drawn) + 1) / (samples + 1))
        drawn.append(mesh(variety * draw))
    progress("Meshing", 1.0)
    return Estimate(best, tuple(drawn or [best] * samples), volume, mesher.cell, tuple(notes))
