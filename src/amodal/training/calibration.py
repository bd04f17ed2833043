"""Fitting a trained model's confidence, on completions of scenes that it has not met."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn.functional import binary_cross_entropy_with_logits
from trimesh.triangles import closest_point

from amodal.cgca.inference.conditioning import Observation, look
from amodal.cgca.inference.lattice import interpolate
from amodal.cgca.inference.predictor import Predictor
from amodal.cgca.model import Model
from amodal.cgca.networks.calibration import DISTANCES
from amodal.cgca.networks.planner import CHANNELS
from amodal.cgca.tiling.runner import Runner
from amodal.geometry.mesh import face_areas
from amodal.scenes import Scene

_POSITIONS = 2000  # of each kind, from each scene
_NEAR_SCAN = CHANNELS + 2  # the feature that says so
_BATCH, _RATE = 4096, 5e-3
_STEPS_A_SCENE, _MOST_STEPS = 10, 3000


def calibrate(model: Model, scenes: Iterable[Scene], rng: np.random.Generator) -> None:
    """Fit `model.calibration` in place. Few scenes get few steps, so that it moves little."""
    with torch.no_grad():
        found = [some for scene in scenes if len(some := _verdicts(model, scene, rng))]
    if not found:
        return
    rows = torch.from_numpy(np.concatenate(found)).to(next(model.parameters()).device)
    steps = min(_STEPS_A_SCENE * len(found), _MOST_STEPS)
    optimiser = torch.optim.Adam(model.calibration.parameters())
    for step in range(steps):
        batch = rows[rng.integers(len(rows), size=_BATCH)]
        features, on_surface, distance = batch[:, :-2], batch[:, -2], batch[:, -1:]
        logits = model.calibration(features)[torch.arange(_BATCH), on_surface.long()]
        right = (distance < distance.new_tensor(DISTANCES)).float()
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits, right).backward()
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        optimiser.step()


def _verdicts(model: Model, scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """One row a query point: features, whether it is on a completion, distance to the truth."""
    sensors = scene.sensors if rng.random() < 0.4 else None
    runner = Runner(model, str(next(model.parameters()).device))
    voxel, has_floor = model.settings.voxel * scene.voxel_scale, not scene.furniture.all()
    observation = Observation(scene.scan, sensors, voxel, has_floor, scene.up_is_known)
    streams = (None,) if rng.random() < 0.7 else (None, (0,))
    predictor = Predictor(model, look(runner, observation, streams))
    growths = [predictor.grow(stream) for stream in streams]
    lattice, (chosen, features) = (
        predictor.conditioning.lattice,
        predictor.features(growths[0].unbiased),
    )
    volume = np.zeros((*lattice.shape, features.shape[1]), np.float32)
    volume.reshape(-1, features.shape[1])[chosen] = features

    vertices, faces = predictor.mesh(growths[-1])
    if not len(faces) or not len(chosen):
        return np.empty((0, features.shape[1] + 2), np.float32)
    areas, middles = face_areas(vertices, faces), vertices[faces].mean(1)
    # Most surface was seen and is plainly right, so the positions are drawn mostly from the rest.
    doubt = areas * np.where(interpolate(volume, middles)[:, _NEAR_SCAN] > 0.1, 0.05, 1).astype(
        float
    )
    on_surface = middles[rng.choice(len(faces), _POSITIONS, p=doubt / doubt.sum())]
    anywhere = np.stack(np.unravel_index(rng.choice(chosen, _POSITIONS), lattice.shape), 1) + 0.5

    positions = np.concatenate([anywhere, on_surface], dtype=np.float32)
    points = lattice.to_metres(positions)
    gaps, nearest = KDTree(scene.points, balanced_tree=False).query(points)
    on_face = closest_point(scene.triangles[scene.faces[nearest]], points)
    distances = np.fmin(gaps, np.linalg.norm(on_face - points, axis=1)) / lattice.voxel
    kinds = np.arange(2 * _POSITIONS) >= _POSITIONS
    return np.column_stack([interpolate(volume, positions), kinds, distances]).astype(np.float32)
