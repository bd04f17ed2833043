"""Voxel downsampling of very dense scans, to a spacing that suits their size."""

from dataclasses import replace

import numpy as np

from amodal.geometry.voxel_grid import group_cells, group_means
from amodal.scan import limits
from amodal.scan.frame import Levelled
from amodal.scan.scan import select

ENOUGH = 150_000  # a scan with no more distinct points than this is never downsampled


def voxel_downsample(scan: Levelled) -> Levelled:
    """Replace the points of each voxel by their mean, which lies on their surface."""
    found, count = scan.findings, len(scan.points)
    if count <= ENOUGH:
        return scan
    size = limits.suitable_spacing(max(found.extent))
    while len((cells := group_cells(scan.points, size)).firsts) > limits.USED_POINTS:
        size *= 1.25
    labels, firsts = cells
    colors = scan.colors
    if colors is not None:
        colors = group_means(colors, labels, len(firsts)).round().astype(np.uint8)
    note = f"{count:,} points were downsampled to one for each voxel of {1000 * size:.3g} mm."
    findings = replace(
        found,
        points_used=len(firsts),
        spacing=found.spacing * (count / len(firsts)) ** 0.5,
        notes=(*found.notes, note),
    )
    points = group_means(scan.points, labels, len(firsts))
    normals, sensors = select(scan.normals, firsts), select(scan.sensors, firsts)
    return Levelled(points, colors, normals, sensors, scan.frame, findings)
