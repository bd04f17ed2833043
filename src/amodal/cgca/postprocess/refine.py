"""The steps after the chains. Their lengths suit a room's voxels, so other scans are rescaled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from amodal.cgca.limits import ROOM_VOXEL
from amodal.cgca.postprocess.carving import carved
from amodal.cgca.postprocess.detail import with_detail
from amodal.estimate import Estimate
from amodal.geometry.mesh import Mesh
from amodal.scan import Levelled


def refined(
    estimate: Estimate, scan: Levelled, outvoted: np.ndarray | Sequence[int], tolerance: float
) -> Estimate:
    """Carve what rays went through, then put in the scan's finer detail."""
    volume, scale = estimate.volume, ROOM_VOXEL / estimate.volume.spacing
    scaled = replace(
        _with_meshes(estimate, estimate, scale),
        volume=replace(volume, origin=scale * volume.origin, spacing=ROOM_VOXEL),
        cell=scale * estimate.cell,
    )
    if scale != 1:
        sensors = None if scan.sensors is None else scale * scan.sensors
        findings = replace(scan.findings, spacing=scale * scan.findings.spacing)
        scan = replace(scan, points=scale * scan.points, sensors=sensors, findings=findings)
    scaled = with_detail(carved(scaled, scan, outvoted), scan, scale * tolerance)
    return _with_meshes(estimate, scaled, 1 / scale)


def _with_meshes(estimate: Estimate, source: Estimate, scale: float) -> Estimate:
    def scaled(mesh: Mesh) -> Mesh:
        return mesh if scale == 1 else replace(mesh, vertices=mesh.vertices * np.float32(scale))

    return replace(estimate, best=scaled(source.best), samples=tuple(map(scaled, source.samples)))
