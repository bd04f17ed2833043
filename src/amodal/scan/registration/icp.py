"""Refining a pose by point-to-plane ICP (Chen and Medioni 1992), and judging it."""

import numpy as np
from scipy.spatial.transform import Rotation

from amodal.geometry.points import dot
from amodal.scan.registration.sketch import Sketch

ALIKE = 0.85  # the cosine between the normals of one surface
NEAR, ON = 1.5, 0.3  # in spacings: from a point that it matches, and from that point's plane


def refined(
    target: Sketch, source: Sketch, pose: np.ndarray, reaches: np.ndarray | list[float]
) -> np.ndarray:
    """A Gauss-Newton step for each reach, in spacings, with Geman-McClure weights."""
    for reach in target.spacing * np.array(reaches):
        searched = max(reach, NEAR * target.spacing)
        points, _, normals, errors = _pairs(target, source.moved(pose), searched)
        if len(points) < 6:
            break
        centre, weights = points.mean(axis=0), 1 / (1 + (3 * errors / reach) ** 2)
        levers = np.cross(points - centre, normals)
        size = np.sqrt(dot(levers, levers).mean()) + target.spacing
        # A motion that the surfaces leave free, as along a corridor, is not made.
        system = np.c_[levers / size, normals] * weights[:, None]
        turn, shift = np.linalg.lstsq(system, -errors * weights, rcond=0.02)[0].reshape(2, 3)
        step = np.eye(4)
        step[:3, :3] = Rotation.from_rotvec(turn / size).as_matrix()
        step[:3, 3] = centre + shift - step[:3, :3] @ centre
        pose = step @ pose
    return pose


def matches(target: Sketch, source: Sketch, slack: float = 1.0) -> np.ndarray:
    """Which of the source's points lie on the target's surface."""
    _, rows, _, errors = _pairs(target, source, slack * NEAR * target.spacing)
    found = np.zeros(len(source.points), bool)
    found[rows] = np.abs(errors) < slack * ON * target.spacing
    return found


def _pairs(target: Sketch, source: Sketch, reach: float) -> tuple[np.ndarray, ...]:
    """The source's points with a like one in reach, their rows, its normal and their offsets."""
    gaps, nearest = target.tree.query(source.points, distance_upper_bound=reach)
    rows = np.flatnonzero(np.isfinite(gaps))
    rows = rows[np.abs(dot(source.normals[rows], target.normals[nearest[rows]])) > ALIKE]
    points, normals = source.points[rows], target.normals[nearest[rows]]
    return points, rows, normals, dot(points - target.points[nearest[rows]], normals)
