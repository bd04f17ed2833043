"""Completing a levelled scan: the best surface, samples, and how far to trust them."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, sparse, special
from scipy.sparse.csgraph import connected_components

from amodal.gpis.constraints import set_off
from amodal.gpis.contour import Contour, trace
from amodal.gpis.field import GPIS
from amodal.gpis.kernels import ThinPlate
from amodal.gpis.oriented import oriented_sites
from amodal.gpis.sites import merge_flat, tree_of
from amodal.result.estimate import Estimate, Mesh, Volume
from amodal.scan import Levelled


def estimate(
    scan: Levelled,
    *,
    samples: int,
    seed: int,
    tolerance: float,
    progress: Callable[[str, float], None],
) -> Estimate:
    """Fit a signed distance to the scan, and mesh its mean and `samples` draws."""
    progress("Orienting normals", 0.0)
    sites, cell, notes = oriented_sites(scan.points, scan.normals, scan.sensors)
    size = float(np.linalg.norm(np.ptp(sites.points, axis=0)))
    reach = max(0.1 * size, 3 * cell)
    low, high = sites.points.min(0) - reach, sites.points.max(0) + reach
    spacing = float((np.prod(high - low) / 300_000) ** (1 / 3))
    shape = np.ceil((high - low) / spacing).astype(int) + 1
    empty = np.ones(shape, bool)
    empty[tuple(np.rint((sites.points - low) / spacing).astype(int).T)] = False
    known = ndimage.distance_transform_edt(empty) * spacing < reach

    progress("Fitting the field", 0.1)
    few = merge_flat(sites, cell)
    noise = np.tile(0.1 * cell / np.sqrt(few.weights), 2)
    bounds = [low - 2 * cell, high + 2 * cell + spacing]
    field = GPIS(ThinPlate(), noise, "scalable").fit(
        *set_off(few.points, few.normals, cell / 2), bounds=bounds, tune=("noise", "scale")
    )
    draws = field.draw(samples, seed)

    def chance(mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        return special.ndtr((tolerance - mean) / deviation) - special.ndtr(
            (-tolerance - mean) / deviation
        )

    nodes = low + spacing * np.argwhere(known)
    mean, deviation = field.mean(nodes), np.sqrt(field.variance(nodes)).clip(1e-12)
    surface, inside = np.zeros(shape, np.float16), np.zeros(shape, np.float16)
    surface[known], inside[known] = chance(mean, deviation), special.ndtr(-mean / deviation)

    def allowed(places: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(known, (places - low).T / spacing, order=0)

    meshes = []
    for index, function in enumerate([field.mean, *draws]):
        progress("Meshing", 0.3 + 0.7 * index / (samples + 1))
        found = trace(function, min(cell, size / 100), sites.points, allowed)
        spread = np.sqrt(field.variance(found.vertices)).clip(1e-12)
        confidence = chance(field.mean(found.vertices), spread)
        faces = found.faces[(chance(0 * spread, spread) > 0.5)[found.faces].all(1)]
        used, faces = np.unique(faces, return_inverse=True)
        meshes.append(
            Mesh(
                found.vertices[used].astype(np.float32),
                faces.reshape(-1, 3).astype(np.int32),
                confidence[used].astype(np.float32),
            )
        )
    volume = Volume(low, spacing, surface, inside, known)
    return Estimate(meshes[0], tuple(meshes[1:]), volume, cell, tuple(notes))
