"""Completing a levelled scan: the best surface, samples, and how far to trust them."""

import math
from functools import partial

import numpy as np

from amodal._util.workers import Progress
from amodal.estimate import Estimate
from amodal.geometry.marching_cubes import Field, marching_cubes
from amodal.geometry.mesh import Mesh, keep_vertices
from amodal.gpis.posterior import Draw
from amodal.gpis.surface.free_space import free_space_around
from amodal.gpis.surface.oriented_sites import oriented_sites
from amodal.gpis.surface.probabilities import Probabilities
from amodal.gpis.surface.signed_distance import fit_distance
from amodal.gpis.surface.trimming import supported
from amodal.scan import Levelled

DRAWS_AT_ONCE = 8  # bounds the memory
ACROSS = 400  # the most cells across a scan for a mesh whose area is not known beforehand
MANY_SITES = 30_000  # with fewer, meshes are up to twice as fine as the sites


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
    sites, spacing, notes = oriented_sites(scan.points, scan.normals, scan.sensors)
    progress("Fitting the field", 0.2)
    free = None
    if scan.sensors is not None:
        free = free_space_around(sites.points, spacing, scan.points, scan.sensors)
    distance = fit_distance(sites, spacing, free)
    field, rng = distance.smooth, np.random.default_rng(seed)

    def draw(done: int) -> list[Draw]:
        return list(field.draw(min(DRAWS_AT_ONCE, samples - done), int(rng.integers(2**63))))

    draws = draw(0)  # before any mean is asked for, so that they share their factorisations
    progress("Fitting the field", 0.5)
    probabilities = Probabilities(distance, free, tolerance)
    progress("Fitting the field", 1.0)
    cell = spacing * float(np.clip(math.sqrt(len(sites.points) / MANY_SITES), 0.5, 1))
    if distance.solid:  # all of its back is meshed, however little was seen
        cell = max(cell, distance.size / ACROSS)
    rough_cell = max(3 * cell, distance.size / ACROSS)

    def tempered(draw: Draw) -> Field:
        if variety == 1:
            return draw
        return lambda points: variety * draw(points) + (1 - variety) * field.mean(points)

    def mesh(sample: Field | None) -> Mesh:
        function, nodes = sample or field.mean, probabilities.known
        if not distance.solid:  # most of an open surface is trimmed, so find out cheaply which
            rough = marching_cubes(
                function, rough_cell, sites.points, partial(probabilities.allows, nodes)
            )
            kept = supported(rough, probabilities.deviation(rough.vertices), distance)
            nodes = probabilities.around(rough.vertices[kept], 2 * rough_cell)
        found = marching_cubes(function, cell, sites.points, partial(probabilities.allows, nodes))
        deviation = probabilities.deviation(found.vertices)
        confidence = probabilities.near_surface(
            field.mean(found.vertices) if sample else 0.0, deviation
        )
        whole = Mesh(
            found.vertices.astype(np.float32),
            found.faces.astype(np.int32),
            confidence.astype(np.float32),
        )
        return keep_vertices(whole, supported(found, deviation, distance))

    progress("Meshing", 0.0)
    best, drawn = mesh(None), []
    for done in range(samples):
        progress("Meshing", (done + 1) / (samples + 1))
        draws = draws or draw(done)
        drawn.append(mesh(tempered(draws.pop(0))) if variety else best)
    volume = probabilities.volume()
    progress("Meshing", 1.0)
    return Estimate(best, tuple(drawn), volume, cell, tuple(notes))
