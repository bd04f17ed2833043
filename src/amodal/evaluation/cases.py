"""Partial scans made as the paper makes them (its appendices A.4, F and G)."""

from dataclasses import dataclass

import numpy as np

from amodal.evaluation.shapes import some
from amodal.scenes import Truth
from amodal.scenes.datasets.synthetic_rooms import METRES
from amodal.scenes.pieces import DENSITY, Piece, concatenate, exterior
from amodal.scenes.scanning.scanners import Returns, cut_holes

VOXEL = 0.05  # metres
BALLS = 20
SHELL_RATE = 0.8
OBJECT_POINTS = 50_000  # on a whole object, so that the ball holds enough to choose from
SCAN_POINTS = 1024


@dataclass(frozen=True)
class Case:
    """Points and lengths are in metres."""

    scan: np.ndarray
    truth: np.ndarray | None
    """Dense points on the true surface, where it is known."""
    count: int
    """How many points of each surface the paper compares."""
    unit: float = 1.0
    """The length that the paper counts as one."""
    voxel: float = VOXEL
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)


def room_case(
    room: Truth, rate: float, points: int | None, synthetic: bool, rng: np.random.Generator
) -> Case:
    """Cut balls out of each piece, leaving at least the share `rate` of it.

    The constants are the paper's for 3D-FRONT, or for the `synthetic` rooms of unit length.
    """
    left = []
    for index, piece in enumerate([*room.furniture, *room.shell]):
        is_shell = index >= len(room.furniture)
        radius = 0.5 if is_shell else 0.25 * np.ptp(piece.bounds, axis=0).max()
        least = max(rate, SHELL_RATE) if is_shell else rate
        surface = Returns(piece.points, piece.faces)
        left.append(cut_holes(surface, 0.1 * METRES if synthetic else radius, least, BALLS, rng))
    scan = np.concatenate([part.points for part in left])
    truth = concatenate([*room.furniture, *room.shell]).points
    if synthetic:
        scan = some(scan, points or 10_000, rng)
        return Case(scan + rng.normal(0, 0.005 * METRES, scan.shape), truth, 100_000, METRES)
    scan = some(scan, points or _at_density(scan, 219), rng)
    return Case(scan + rng.normal(0, 0.01, scan.shape), truth, _at_density(truth, 875))


def object_case(piece: Piece, rng: np.random.Generator, points: int = SCAN_POINTS) -> Case:
    """With the object scaled to [-1, 1]³: points within 0.5 of a point on it."""
    bounds = piece.bounds
    unit = float(np.ptp(bounds, axis=0).max() / 2)
    finer = max(1.0, (OBJECT_POINTS / len(piece.faces)) ** 0.5)
    dense = exterior(piece.triangles * finer, rng).points / finer
    scan = dense[object_scan(dense, unit, rng, points)]
    return Case(scan, dense, 2048, unit, unit / 32, (*bounds.mean(axis=0),))


def object_scan(
    dense: np.ndarray, unit: float, rng: np.random.Generator, points: int = SCAN_POINTS
) -> np.ndarray:
    """The rows of `dense` that are scanned."""
    near = np.linalg.norm(dense - rng.choice(dense), axis=1) < unit / 2
    return some(np.flatnonzero(near), points, rng)


def real_case(scan: Truth, rng: np.random.Generator) -> Case:
    points = concatenate(scan.shell).points
    return Case(some(points, _at_density(points, 500), rng), None, _at_density(points, 875))


def _at_density(points: np.ndarray, density: float) -> int:
    return round(len(points) * density / DENSITY)
