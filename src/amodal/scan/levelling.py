"""From a scan as it came to clean points in a canonical frame."""

import numpy as np

from amodal.errors import InputError
from amodal.scan.anchor import find_shift
from amodal.scan.cleaning import Cleaned, clean
from amodal.scan.floor import find_floor
from amodal.scan.frame import Findings, Frame, Levelled
from amodal.scan.heading import find_rotation
from amodal.scan.options import Region, Units, Up, parse_region, parse_up
from amodal.scan.orientation import check_normals
from amodal.scan.passes import transform
from amodal.scan.priors import find_prior
from amodal.scan.scan import Scan, select
from amodal.scan.terraces import smooth_terraces
from amodal.scan.thinning import thin
from amodal.scan.units import Unit, check_not_degrees, check_size, choose_unit
from amodal.scan.up import Upward, find_up

ROUGH = 5000  # samples that tell a mesh's size
Z = np.array([0.0, 0.0, 1.0])


def level(
    scan: Scan, units: Units = "auto", up: Up = "auto", region: Region | None = None
) -> Levelled:
    """Clean a scan and bring it into metres, with +Z up and its walls along X and Y.

    The same scan in other units, turned, moved, shuffled or with its points repeated gives the
    same points. `region` is two corners of a box, in the scan's own frame and units.
    """
    unit, given, box = choose_unit(units, scan.source), parse_up(up), parse_region(region)
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # from strays near the largest float
            scan = smooth_terraces(scan, unit.metres)
            if scan.faces is not None:  # in the wrong units, millions of samples would be drawn
                _levelled(scan, clean(scan, unit.metres, box, ROUGH), unit, Upward(Z, "option"))
            cleaned = clean(scan, unit.metres, box)
            check_not_degrees(cleaned.cloud.points, cleaned.rows)
            if given is not None:
                upward = Upward(given, "option")
            else:  # from the whole scan: a region may hold no floor
                upward = _upward(cleaned if box is None else clean(scan, unit.metres))
            levelled = _levelled(scan, cleaned, unit, upward)
    except InputError as error:
        raise InputError(f"{scan.source.name}: {error}") from None
    return thin(levelled) if scan.faces is None else levelled


def _upward(cleaned: Cleaned) -> Upward:
    cloud = cleaned.cloud
    prior = find_prior(cloud.source, cloud.points, cleaned.rows)
    if cloud.source.crs:  # a map is level, even where its ground slopes
        return Upward(prior.up, "convention")
    sensors = np.empty((0, 3)) if cloud.sensors is None else np.atleast_2d(cloud.sensors)
    sensors = sensors[:: len(sensors) // 500 + 1]
    return find_up(cleaned.patches, prior, cleaned.centred(sensors[np.isfinite(sensors[:, 0])]))


def _levelled(scan: Scan, cleaned: Cleaned, unit: Unit, upward: Upward) -> Levelled:
    cloud, rows, patches, source = cleaned.cloud, cleaned.rows, cleaned.patches, scan.source
    rotation = find_rotation(patches, upward.direction)
    shift = find_shift(patches, rotation)
    anchor = shift @ rotation
    points, notes = transform(cleaned.points, anchor, rotation), source.notes
    extent = np.array([np.ptp(points[:, axis]) for axis in range(3)])
    measured = len(points if scan.faces is None else scan.points)
    check_size(extent, np.sqrt(patches.areas.sum() / measured), unit)
    if scan.faces is not None:
        notes += (f"The mesh's {len(scan.faces):,} faces were sampled at {len(points):,} points.",)

    normals, sensors = select(cloud.normals, rows), select(cloud.sensors, rows)
    if sensors is not None:
        sensors = np.broadcast_to(cleaned.centred(sensors), points.shape).copy()
    if normals is not None:
        views = None if sensors is None else sensors - cleaned.points
        normals, remarks = check_normals(normals, patches, views)
        notes += remarks

    floor = find_floor(patches, upward.direction)
    findings = Findings(
        name=source.name,
        format=source.format,
        units=unit.name,
        units_from=unit.origin,
        up=tuple(upward.direction.tolist()),
        up_from=upward.origin,
        floor=floor.height - float(shift[2])
        if floor and (floor.is_ground or upward.origin == "floor")
        else None,
        extent=tuple(extent.tolist()),
        spacing=float(np.sqrt(patches.areas.sum() / len(points))),
        points_read=len(scan.points),
        points_used=len(points),
        non_finite=source.non_finite,
        duplicates=cleaned.duplicates,
        strays=cleaned.strays,
        frames=source.frames,
        skipped_frames=source.skipped_frames,
        notes=notes,
    )
    return Levelled(
        points,
        select(cloud.colors, rows),
        None if normals is None else transform(normals, np.zeros(3), rotation),
        None if sensors is None else transform(sensors, anchor, rotation),
        Frame(rotation, cleaned.origin + anchor / unit.metres, unit.metres),
        findings,
    )
