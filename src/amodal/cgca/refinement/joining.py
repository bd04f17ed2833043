"""Putting a fine level's surface in place of a coarse one's, within a region."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from amodal._util.threads import in_parallel
from amodal.cgca.refinement.regions import Region
from amodal.cgca.surface.meshing import LARGEST_HOLE
from amodal.cgca.surface.scraps import without_scraps
from amodal.cgca.tiling.seams import stitch
from amodal.estimate import Estimate
from amodal.geometry.meshes.boundaries import boundary_edges, make_manifold
from amodal.geometry.meshes.mesh import Mesh, keep_vertices
from amodal.geometry.neighbours import PointGrid

_REACH = 1.0  # coarse voxels, across which the two are stitched


def with_patches(
    coarse: Estimate, patches: Sequence[tuple[Region, Mesh]], points: np.ndarray
) -> Estimate:
    """All samples get the same fine surfaces, which lie where the scan leaves little doubt."""
    if not patches:
        return coarse
    scanned = PointGrid(points, coarse.volume.spacing)

    def patched(mesh: Mesh) -> Mesh:
        for region, fine in patches:
            mesh = _join(mesh, fine, region, scanned)
        return mesh

    best, *samples = in_parallel(patched, (coarse.best, *coarse.samples))
    finest = min(region.fine for region, _ in patches)
    note = f"Where the scan shows finer detail, voxels down to {1000 * finest:g} mm were used."
    return replace(coarse, best=best, samples=tuple(samples), notes=(*coarse.notes, note))


def _join(coarse: Mesh, fine: Mesh, region: Region, scanned: PointGrid) -> Mesh:
    """One manifold mesh, without the scraps that the cuts leave."""
    replaced, reach = region.contains(coarse.vertices), _REACH * region.coarse
    # The fine surface is cut where the coarse one is, even if that runs along the region's side.
    nearest = PointGrid(coarse.vertices, 0.6 * reach).nearest(fine.vertices)
    kept = np.where(nearest < 0, region.contains(fine.vertices), replaced[nearest])
    if not kept[fine.faces].all(axis=1).any():
        return coarse
    parts = [make_manifold(keep_vertices(*cut)) for cut in ((coarse, ~replaced), (fine, kept))]
    seams = [boundary_edges(part.faces)[0] for part in parts]
    mesh = stitch(parts, seams, reach, LARGEST_HOLE * region.coarse**2)
    return without_scraps(mesh, scanned, region.coarse**2 / 2)
