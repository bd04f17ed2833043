"""From a scan as it came to clean points in a canonical frame."""

import numpy as np

from amodal.scan.cells import group_cells, group_equal
from amodal.scan.frame import Findings, Frame, Levelled
from amodal.scan.options import Region, Units, Up, parse_region, parse_units, parse_up, within
from amodal.scan.scan import Z_UP, Scan, select


def level(
    scan: Scan, units: Units = "auto", up: Up = "auto", region: Region | None = None
) -> Levelled:
    source, box = scan.source, parse_region(region)
    scale = parse_units(units) or source.units or 1.0
    z = parse_up(up)
    z = np.array(source.up or Z_UP) if z is None else z
    rows = group_equal(scan.points).firsts
    duplicates = len(scan.points) - len(rows)
    if box is not None:
        rows = rows[within(scan.points[rows], box)]
    if len(rows) > 150_000:
        rows = rows[group_cells(scan.points[rows], 0.01 / scale).firsts]
    x = np.cross(np.roll(np.eye(3)[np.abs(z).argmax()], 2), z)
    x /= np.linalg.norm(x)
    frame = Frame(np.array([x, np.cross(z, x), z]), scan.points[rows].mean(axis=0), scale)
    points = frame.to_level(scan.points[rows])
    normals, sensors = select(scan.normals, rows), select(scan.sensors, rows)
    extent = np.ptp(points, axis=0)
    cell = extent.max() / 20
    findings = Findings(
        source.name, source.format, f"{scale:g} m", "assumed", tuple(z.tolist()), "convention",
        None, tuple(extent.tolist()),
        float(cell * np.sqrt(len(group_cells(points, cell).firsts) / len(points))),
        len(scan.points), len(points), source.non_finite, duplicates, 0, 0, 0, source.notes,
    )  # fmt: skip
    return Levelled(
        points,
        select(scan.colors, rows),
        None if normals is None else frame.directions_to_level(normals),
        None if sensors is None else frame.to_level(np.broadcast_to(sensors, points.shape)),
        frame,
        findings,
    )
