"""Fitting a trained model's confidence, on completions of scenes that it has not met."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn.functional import binary_cross_entropy_with_logits
from trimesh.triangles import closest_point

from amodal.cgca.inference.conditioning import Observation, look
from amodal.cgca.inference.lattice import interpolate
from amodal.cgca.inference.predictor import Predictor
from amodal.cgca.model import Model
from amodal.cgca.networks.calibration import DISTANCES, Calibration
from amodal.cgca.networks.planner import CHANNELS
from amodal.cgca.tiling.runner import Runner
from amodal.geometry.meshes.mesh import face_areas
from amodal.scenes import Scene

_POSITIONS = 2000  # of each kind, from each scene
_NEAR_SCAN = CHANNELS + 2  # the feature that says so
_BATCH, _RATE, _DECAY = 2048, 1e-2, 2.0
_STEPS_A_SCENE, _ENOUGH_SCENES, _MOST_STEPS = 4, 200, 3000
# Most of a room's guesses are floor and wall, which would make it too sure of all else.
_SHELL_WEIGHT = 0.15


class _Rows(NamedTuple):
    """One for each query point."""

    features: np.ndarray
    on_surface: np.ndarray  # of a completion
    distances: np.ndarray  # to the truth, in voxels
    weights: np.ndarray


def calibrate(model: Model, scenes: Iterable[Scene], rng: np.random.Generator) -> None:
    """Fit `model.calibration` in place. Few scenes get few and short steps, so it moves little."""
    with torch.no_grad():
        found = [rows for scene in scenes if (rows := _verdicts(model, scene, rng))]
    if found:
        _fit(model.calibration, found, rng)


def _fit(calibration: Calibration, scenes: list[_Rows], rng: np.random.Generator) -> None:
    *columns, weights = map(np.concatenate, zip(*scenes, strict=True))
    device = next(calibration.parameters()).device
    features, on_surface, distances = (torch.from_numpy(column).to(device) for column in columns)
    right = (distances[:, None] < distances.new_tensor(DISTANCES)).float()
    steps = min(_STEPS_A_SCENE * len(scenes), _MOST_STEPS)
    rate = _RATE * min(len(scenes) / _ENOUGH_SCENES, 1)
    # A scene's points are right or wrong together, so there is far less data than it seems.
    optimiser = torch.optim.AdamW(calibration.parameters(), weight_decay=_DECAY)
    for step, rows in enumerate(rng.choice(len(right), (steps, _BATCH), p=weights / weights.sum())):
        logits = calibration(features[rows])[torch.arange(_BATCH), on_surface[rows].long()]
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits, right[rows]).backward()
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        optimiser.step()


def _verdicts(model: Model, scene: Scene, rng: np.random.Generator) -> _Rows | None:
    sensors = scene.sensors if rng.random() < 0.4 else None
    runner = Runner(model, str(next(model.parameters()).device))
    voxel, has_floor = model.settings.voxel * scene.voxel_scale, not scene.furniture.all()
    observation = Observation(scene.scan, sensors, voxel, has_floor, scene.up_is_known)
    streams = (None,) if rng.random() < 0.7 else (None, (0,))
    predictor = Predictor(model, look(runner, observation, streams))
    growths = [predictor.grow(stream) for stream in streams]
    lattice = predictor.conditioning.lattice
    chosen, features = predictor.features(growths[0].unbiased)
    volume = np.zeros((*lattice.shape, features.shape[1]), np.float32)
    volume.reshape(-1, features.shape[1])[chosen] = features

    vertices, faces = predictor.mesh(growths[-1])
    if not len(faces) or not len(chosen):
        return None
    areas, middles = face_areas(vertices, faces), vertices[faces].mean(1)
    # Most surface was seen and is plainly right, so the positions are drawn mostly from the rest.
    seen = interpolate(volume[..., [_NEAR_SCAN]], middles)[:, 0] > 0.1
    doubt = areas * np.where(seen, 0.05, 1)
    on_surface = middles[rng.choice(len(faces), _POSITIONS, p=doubt / doubt.sum())]
    anywhere = np.stack(np.unravel_index(rng.choice(chosen, _POSITIONS), lattice.shape), 1) + 0.5

    positions = np.concatenate([anywhere, on_surface], dtype=np.float32)
    points = lattice.to_metres(positions)
    gaps, nearest = KDTree(scene.points, balanced_tree=False).query(points)
    on_face = closest_point(scene.triangles[scene.faces[nearest]], points)
    distances = np.fmin(gaps, np.linalg.norm(on_face - points, axis=1)) / lattice.voxel
    is_surface = np.arange(2 * _POSITIONS) >= _POSITIONS
    on_shell = is_surface & ~scene.furniture[nearest] & (distances < 1.5)
    weights = np.where(on_shell, _SHELL_WEIGHT, 1)
    return _Rows(interpolate(volume, positions), is_surface, distances.astype(np.float32), weights)
