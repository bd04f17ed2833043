"""From a scan as it came to clean points in a canonical frame."""

from dataclasses import replace

import numpy as np

from amodal.errors import InputError
from amodal.scan.alignment.anchor import find_shift
from amodal.scan.alignment.floor import find_floor, find_ground
from amodal.scan.alignment.heading import find_rotation
from amodal.scan.alignment.priors import find_prior
from amodal.scan.alignment.surfels import Surfels
from amodal.scan.alignment.up import Upward, find_up
from amodal.scan.crs import Crs, geocentric_up, parse_crs
from amodal.scan.frame import Findings, Frame, Levelled
from amodal.scan.options import Region, Units, Up, parse_region, parse_up
from amodal.scan.preprocess.cleaning import Cleaned, clean
from amodal.scan.preprocess.downsampling import voxel_downsample
from amodal.scan.preprocess.feet import check_not_feet
from amodal.scan.preprocess.normal_check import check_normals
from amodal.scan.preprocess.passes import transform
from amodal.scan.preprocess.precision import check_precision
from amodal.scan.preprocess.quantisation import smooth_quantised_depths
from amodal.scan.preprocess.units import Unit, check_not_degrees, check_size, choose_unit
from amodal.scan.scan import Scan, select

COARSE_SAMPLES = 30_000  # of a mesh: enough to tell its size and up
Z = np.array([0.0, 0.0, 1.0])


def level(
    scan: Scan, units: Units = "auto", up: Up = "auto", region: Region | None = None
) -> Levelled:
    """Clean a scan and bring it into metres, with +Z up and its walls along X and Y.

    The same scan in other units, turned, moved, shuffled or with its points repeated gives the
    same points. `region` is two corners of a box, in the scan's own frame and units.
    """
    crs = parse_crs(scan.source.crs)
    unit, given, box = choose_unit(units, scan.source, crs), parse_up(up), parse_region(region)
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # from outliers near the largest float
            scan, box = _in_one_unit(smooth_quantised_depths(scan, unit.metres), box, unit)
            part = clean(scan, unit.metres, box, COARSE_SAMPLES)
            check_not_degrees(part.cloud.points, part.rows)
            check_precision(scan.points, unit.metres, _spacing(scan, part))
            # A region may hold no floor, so up comes from the whole scan.
            is_whole = box is None and scan.faces is None
            whole = part if is_whole or given is not None else _whole(scan, unit)
            upward = _upward(scan, whole, crs) if given is None else Upward(given, "option")
            if unit.origin == "assumed":
                check_not_feet(whole.surfels, upward.direction, _some_sensors(whole))
            levelled = _levelled(scan, part, unit, upward)
            if scan.faces is not None:  # only now: in the wrong units, millions would be drawn
                levelled = _levelled(scan, clean(scan, unit.metres, box), unit, upward)
    except InputError as error:
        raise InputError(f"{scan.source.name}: {error}") from None
    return voxel_downsample(levelled) if scan.faces is None else levelled


def _in_one_unit(scan: Scan, box: np.ndarray | None, unit: Unit) -> tuple[Scan, np.ndarray | None]:
    """With heights in the unit of x and y."""
    if unit.height_ratio == 1:
        return scan, box
    note = f"Heights were converted from units of {unit.metres * unit.height_ratio:.7g} m."
    sensors = None if scan.sensors is None else scan.sensors * unit.stretch
    points, source = scan.points * unit.stretch, scan.source.noting(note)
    converted = replace(scan, points=points, sensors=sensors, source=source)
    return converted, None if box is None else box * unit.stretch


def _whole(scan: Scan, unit: Unit) -> Cleaned:
    """A mesh is judged by its vertices, as their cloud would be, unless its faces are large."""
    if scan.faces is not None:
        a, b, c = scan.points[scan.faces[:: len(scan.faces) // COARSE_SAMPLES + 1].T]
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
        if areas @ (areas < areas.sum() / 1000) > 0.7 * areas.sum():
            scan = replace(scan, faces=None)
    return clean(scan, unit.metres, None, COARSE_SAMPLES)


def _upward(scan: Scan, whole: Cleaned, crs: Crs) -> Upward:
    if (up := geocentric_up(whole.origin * whole.scale, crs.kind)) is not None:
        return Upward(up, "crs")
    if crs.kind == "projected":  # a map is level, even where its ground slopes
        return Upward(Z, "crs")
    prior = find_prior(scan.source, whole.cloud.points, whole.rows)
    return find_up(whole.surfels, prior, _some_sensors(whole))


def _some_sensors(cleaned: Cleaned) -> np.ndarray:
    sensors = cleaned.cloud.sensors
    sensors = np.empty((0, 3)) if sensors is None else np.atleast_2d(sensors)
    sensors = sensors[:: len(sensors) // 500 + 1]
    return cleaned.centred(sensors[np.isfinite(sensors[:, 0])])


def _spacing(scan: Scan, cleaned: Cleaned) -> float:
    """Of the points or vertices that were measured."""
    measured = len(cleaned.points if scan.faces is None else scan.points)
    return float(np.sqrt(cleaned.surfels.areas.sum() / measured))


def _floor(surfels: Surfels, upward: Upward) -> tuple[float | None, bool, Upward]:
    """Its height or None, and whether it is open ground, which confirms an up that was assumed."""
    floor = find_floor(surfels, upward.direction)
    if floor and (floor.is_ground or upward.origin == "floor"):
        return floor.height, False, upward
    ground = find_ground(surfels, upward.direction)
    if ground is not None and upward.origin == "convention":
        upward = upward._replace(origin="ground")
    return ground, ground is not None, upward


def _levelled(scan: Scan, cleaned: Cleaned, unit: Unit, upward: Upward) -> Levelled:
    cloud, rows, surfels, source = cleaned.cloud, cleaned.rows, cleaned.surfels, scan.source
    rotation = find_rotation(surfels, upward.direction)
    shift = find_shift(surfels, rotation)
    anchor = shift @ rotation
    points, notes = transform(cleaned.points, anchor, rotation), source.notes
    extent = np.array([np.ptp(points[:, axis]) for axis in range(3)])
    is_mesh = scan.faces is not None
    check_size(extent, _spacing(scan, cleaned), unit, surfels, upward.direction, is_mesh)
    if scan.faces is not None:
        notes += (f"The mesh's {len(scan.faces):,} faces were sampled at {len(points):,} points.",)

    normals, sensors = select(cloud.normals, rows), select(cloud.sensors, rows)
    if sensors is not None:
        sensors = np.broadcast_to(cleaned.centred(sensors), points.shape).copy()
    if normals is not None:
        views = None if sensors is None else sensors - cleaned.points
        normals, remarks = check_normals(normals, surfels, views)
        notes += remarks

    floor, open_ground, upward = _floor(surfels, upward)
    findings = Findings(
        name=source.name,
        format=source.format,
        units=unit.name,
        units_from=unit.origin,
        up=tuple(upward.direction.tolist()),
        up_from=upward.origin,
        floor=None if floor is None else floor - float(shift[2]),
        extent=tuple(extent.tolist()),
        spacing=float(np.sqrt(surfels.areas.sum() / len(points))),
        points_read=len(scan.points),
        points_used=len(points),
        non_finite=source.non_finite,
        duplicates=cleaned.duplicates,
        strays=cleaned.outliers,
        frames=source.frames,
        skipped_frames=source.skipped_frames,
        notes=notes,
        open_ground=open_ground,
    )
    origin = (cleaned.origin + anchor / unit.metres) / unit.stretch
    return Levelled(
        points,
        select(cloud.colors, rows),
        None if normals is None else transform(normals, np.zeros(3), rotation),
        None if sensors is None else transform(sensors, anchor, rotation),
        Frame(rotation * unit.stretch, origin, unit.metres),
        findings,
    )
