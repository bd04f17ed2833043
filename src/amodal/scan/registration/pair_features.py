"""Rough poses from no first guess, by point pair features (Drost et al., "Model Globally, Match
Locally", 2010). Unlike local descriptors, they tell one bare wall from another.
"""

from collections.abc import Iterator

import numpy as np

from amodal.geometry.points import dot
from amodal.scan.registration.sketch import Sketch

TARGET_POINTS, SOURCE_POINTS, REFERENCES = 700, 700, 80
TURNS = 36  # steps round a normal
LENGTH_STEP, NORMAL_STEP = 2.5, 0.3  # in spacings, and in a component of a unit vector
COMMONEST = 400  # pairs: a feature that more of them share tells too little


def rough_poses(target: Sketch, source: Sketch) -> Iterator[np.ndarray]:
    """From source to target: the most voted for by each of some source points."""
    step = LENGTH_STEP * target.spacing
    target, source = target.some(TARGET_POINTS), source.some(SOURCE_POINTS)
    frames = _frames(target.normals)
    tables = [_features(target, *each, step) for each in zip(target.points, frames, strict=True)]
    keys, angles = map(np.concatenate, zip(*tables, strict=True))
    owners = np.repeat(np.arange(len(tables)), [len(own) for own, _ in tables])
    order = np.argsort(keys)
    keys, angles, owners = keys[order], angles[order], owners[order]
    for sign in (1, -1):  # normals have no known side
        references = source.points[:REFERENCES], _frames(sign * source.normals[:REFERENCES])
        for point, frame in zip(*references, strict=True):
            own_keys, own_angles = _features(source, point, frame, step)
            starts, stops = np.searchsorted(keys, [own_keys, own_keys + 1])
            counts = np.where(stops - starts > COMMONEST, 0, stops - starts)
            if not counts.any():
                continue
            rows = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
            turns = angles[rows] - np.repeat(own_angles, counts)
            bins = owners[rows] * TURNS + np.floor(turns * TURNS / (2 * np.pi)).astype(int) % TURNS
            winner = np.bincount(bins, np.repeat(counts, counts) ** -0.5).argmax()
            turn = np.exp(1j * turns[bins == winner]).sum()
            cos, sin = turn.real / abs(turn), turn.imag / abs(turn)
            pose = np.eye(4)
            about_normal = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
            pose[:3, :3] = frames[winner // TURNS].T @ about_normal @ frame
            pose[:3, 3] = target.points[winner // TURNS] - pose[:3, :3] @ point
            yield pose


def _frames(normals: np.ndarray) -> np.ndarray:
    """(n, 3, 3) rotations whose first row is the normal."""
    side = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    side /= np.linalg.norm(side, axis=1, keepdims=True)
    return np.stack([normals, side, np.cross(normals, side)], axis=1)


def _features(
    sketch: Sketch, point: np.ndarray, frame: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of a point's pairs: a key that no turn about its normal changes, and the angle round it."""
    offsets, normals = (sketch.points - point) @ frame.T, sketch.normals @ frame.T
    normals *= np.where(dot(offsets, normals) < 0, -1, 1)[:, None]
    height, round_about = offsets[:, 0], offsets[:, 1] + 1j * offsets[:, 2]
    angles = np.angle(round_about)
    lean = (normals[:, 1] + 1j * normals[:, 2]) * np.exp(-1j * angles)
    parts = [height / step, np.abs(round_about) / step]
    parts += [each / NORMAL_STEP for each in (normals[:, 0], lean.real, lean.imag)]
    keys = np.rint(parts).clip(-500, 500).astype(np.int64).T @ 1024 ** np.arange(5)
    telling = (np.abs(height) > step / 2) | (np.abs(normals[:, 0]) < 0.9)  # not in its own plane
    return keys[telling], angles[telling]
