"""How a room or a lone object is scanned: with what, from where, and what is left out."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from amodal.scenes.choices import log_uniform, weighted
from amodal.scenes.motion import motion, tilt
from amodal.scenes.pieces import DENSITY, Piece
from amodal.scenes.rooms.room import Footprint, Room
from amodal.scenes.scanning.depth_camera import DepthSensor
from amodal.scenes.scanning.faults import keep_part
from amodal.scenes.scanning.scanners import (
    Returns,
    cut_holes,
    merge_returns,
    range_find,
    rays_at,
    scatter,
    sweep_rays,
)

MOST_POINTS = 120_000


def holes(
    furniture: Sequence[Piece],
    shell: Sequence[Piece],
    whole: bool,
    rng: np.random.Generator,
    parts: float = 0.0,
) -> Returns:
    """The cGCA paper's protocol, with its constants varied. `whole` cuts nothing out.

    The share `parts` of the furniture loses a whole part instead.
    """
    pieces = [*furniture, *shell]
    sparse = rng.random() < (0.4 if whole else 0.82)
    density = log_uniform(150, 400, rng) if sparse else log_uniform(400, 3000, rng)
    density = min(density, MOST_POINTS * DENSITY / sum(len(piece.faces) for piece in pieces))
    noise = rng.uniform(0.008, 0.012) if rng.random() < 0.65 else rng.uniform(0, 0.015)
    keep, alike = rng.uniform(0.15, 0.9) if rng.random() < 0.8 else 0.2, rng.random() < 0.7
    scans, first_face = [], 0
    for index, piece in enumerate(pieces):
        scan = scatter(piece, density, noise, rng)
        if parts and index < len(furniture) and rng.random() < parts:
            scan = keep_part(scan, rng)
        elif not whole and index < len(furniture):
            radius = rng.triangular(0.15, 0.25, 0.35) * np.ptp(piece.bounds, axis=0).max()
            scan = cut_holes(scan, radius, keep if alike else rng.uniform(0.15, 0.9), 20, rng)
        elif not whole:
            scan = cut_holes(scan, rng.triangular(0.3, 0.5, 0.8), rng.uniform(0.7, 0.95), 20, rng)
        scans.append(replace(scan, faces=scan.faces + first_face))
        first_face += len(piece.triangles)
    return merge_returns(scans)


def sweeps(room: Room, triangles: np.ndarray, rng: np.random.Generator) -> Returns:
    """One to three laser viewpoints."""
    viewpoints = 1 + weighted([3, 5, 2], rng)
    count = min(int(rng.integers(25_000, 70_000)), int(1.15 * MOST_POINTS / viewpoints))
    noise = rng.triangular(0.002, 0.005, 0.01)
    lines = None if rng.random() < 0.5 else log_uniform(0.2, 6, rng)
    if rng.random() < 0.2:  # a cheap scanner, or the far end of a hall
        viewpoints, count = 1, int(log_uniform(2_000, 30_000, rng))
        noise, lines = log_uniform(0.005, 0.025, rng), log_uniform(0.2, 6, rng)
    low = -rng.uniform(40, 70) if rng.random() < 0.35 else -90
    high = rng.uniform(15, 60) if rng.random() < 0.2 else 90
    lowest, highest = (1.2, 1.8) if rng.random() < 0.8 else (0.4, 1.3)
    scans = []
    for _ in range(viewpoints):
        rays = sweep_rays(count, (math.radians(low), math.radians(high)), lines, rng)
        eye = any_viewpoint(room, rng.uniform(lowest, highest), rng)
        scans.append(range_find(triangles, eye, rays, noise, rng))
    return merge_returns(scans)


def frames(room: Room, triangles: np.ndarray, rng: np.random.Generator) -> Returns:
    """One depth frame, or a hand-held walk of several, aimed at the furniture."""
    count = 1 if rng.random() < 0.5 else int(rng.integers(2, 13))
    pixels = rng.uniform(25_000, 77_000) if count == 1 else rng.uniform(70_000, 120_000) / count
    rows = round(math.sqrt(pixels * 3 / 4))
    shape = (rows, rows * 4 // 3) if rng.random() < 0.8 else (rows * 4 // 3, rows)
    pitch = 2 * math.tan(math.radians(rng.uniform(55, 85)) / 2) / max(shape)
    camera, drift = DepthSensor.draw(rng), rng.uniform(0, 0.005)
    targets = np.array([piece.bounds.mean(axis=0) for piece in room.furniture])
    target = targets[rng.integers(len(targets))]
    height, wanted = rng.uniform(0.8, 1.8), rng.uniform(1.3, 4)
    if room.walls:
        spots = [any_viewpoint(room, height, rng) for _ in range(5)]
    else:
        spots = [_beside(target, wanted, height, rng) for _ in range(5)]
    eye = min(
        spots, key=lambda s: (not _is_clear(room, s), abs(math.dist(s[:2], target[:2]) - wanted))
    )
    scans, error, course = [], np.eye(4), rng.uniform(0, 2 * np.pi)
    for _ in range(count):
        aim = target + rng.normal(0, 0.25, 3)
        if room.walls and rng.random() < 0.3:  # held level, which shows more wall than floor
            aim[2] = eye[2] - rng.uniform(0, 0.4)
        scan = camera.shoot(triangles, eye, aim, shape, pitch, rng)
        scans.append(scan.moved(error))
        slip = tilt(rng.normal(0, drift / 2), rng.uniform(0, np.pi))
        slip = slip @ motion(rng.normal(0, drift / 2), rng.normal(0, drift, 3))
        error = error @ motion(shift=eye) @ slip @ motion(shift=-eye)
        eye, course = _stride(room, eye, course, rng)
        if rng.random() < 0.4:
            target = targets[rng.integers(len(targets))]
    return merge_returns(scans)


def panoramas(room: Room, triangles: np.ndarray, rng: np.random.Generator) -> Returns:
    """A depth camera that turns on the spot, looking a little down, at up to three viewpoints."""
    camera = replace(DepthSensor.draw(rng), step=0.0 if rng.random() < 0.5 else 0.002)
    rows = int(rng.integers(70, 110))
    pitch = 2 * math.tan(math.radians(rng.uniform(60, 80)) / 2) / (rows * 4 // 3)
    scans, bearing = [], rng.uniform(0, 2 * np.pi)
    for _ in range(rng.integers(1, 4)):
        eye = any_viewpoint(room, rng.uniform(1.0, 1.7), rng)
        for _ in range(rng.integers(2, 6)):
            bearing += rng.uniform(1.0, 2.0)
            aim = eye + np.array([math.cos(bearing), math.sin(bearing), rng.uniform(-0.8, 0.1)])
            scans.append(camera.shoot(triangles, eye, aim, (rows, rows * 4 // 3), pitch, rng))
    return merge_returns(scans)


def part(piece: Piece, rng: np.random.Generator) -> Returns:
    """A lone object that lacks a whole part: scanned all round, or seen from one side."""
    if rng.random() < 0.25:
        return keep_part(views(piece, rng), rng, least=0.35)
    noise = log_uniform(0.001, 0.012, rng)
    return keep_part(scatter(piece, log_uniform(300, 3200, rng), noise, rng), rng)


def views(piece: Piece, rng: np.random.Generator) -> Returns:
    """A lone object from one side, or now and then from two or three."""
    bounds = piece.bounds
    centre, size = bounds.mean(axis=0), bounds[1] - bounds[0]
    camera = None
    if rng.random() < 0.5:
        thinnest = rng.uniform(0.01, 0.035) if rng.random() < 0.25 else 0.0
        camera = replace(
            DepthSensor.draw(rng), farthest=math.inf, thinnest=thinnest, ragged=rng.random() < 0.5
        )
    scans, radius = [], math.hypot(*size) / 2
    for _ in range(1 if rng.random() < 0.8 else rng.integers(2, 4)):
        distance = rng.triangular(1, min(1 + size.max(), 3.4), 3.5)
        eye = _beside(centre, max(distance, radius + 0.4), rng.triangular(0.6, 1.5, 1.9), rng)
        if camera is None:
            rays = rays_at(bounds, eye, int(log_uniform(6_000, 45_000, rng)), rng)
            scans.append(range_find(piece.triangles, eye, rays, rng.uniform(0.003, 0.007), rng))
        else:
            width = int(rng.integers(110, 260))
            span = 2 * radius / math.sqrt(math.dist(eye, centre) ** 2 - radius**2)
            shape = width, width
            scans.append(camera.shoot(piece.triangles, eye, centre, shape, span / width, rng))
    scan = merge_returns(scans)
    if camera and rng.random() < 0.5:  # the feet went with the floor
        scan = scan.where(scan.points[:, 2] > rng.uniform(0.01, 0.08))
    if camera and rng.random() < 0.2:  # a part was too dark or shiny
        scan = cut_holes(scan, rng.uniform(0.08, 0.25) * size.max(), 0.7, 2, rng)
    return scan


def _beside(
    target: np.ndarray, distance: float, height: float, rng: np.random.Generator
) -> np.ndarray:
    around = Footprint(target[0], target[1], 0, 0, rng.uniform(0, 2 * np.pi))
    return np.array([*around.at(distance, 0), height])


def _is_clear(room: Room, eye: np.ndarray) -> bool:
    x, y, z = eye.tolist()
    return room.is_free(Footprint(x, y, 0.6, 0.6, top=z + 0.2, bottom=z - 0.2))


def any_viewpoint(room: Room, height: float, rng: np.random.Generator) -> np.ndarray:
    for attempt in range(200):  # in a crammed room the sensor is held ever higher
        eye = np.array([*room.any_spot(rng), min(height + 0.01 * attempt, room.height - 0.1)])
        if _is_clear(room, eye):
            break
    return eye


def _stride(
    room: Room, eye: np.ndarray, course: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """A step too short to cross a wall, turning aside from whatever is in the way."""
    for attempt in range(8):
        course += rng.normal(0, 0.4 + 0.3 * attempt)
        ahead = eye + rng.uniform(0.25, 0.55) * np.array([math.cos(course), math.sin(course), 0])
        ahead[2] = min(max(ahead[2] + rng.normal(0, 0.08), 0.7), 1.9)
        if _is_clear(room, ahead):
            return ahead, course
    return eye, course
