"""Scores and a picture of a model in training, always on the same scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from amodal.cgca.model import Model
from amodal.cgca.networks.voxels import Voxels
from amodal.cgca.surface import meshing
from amodal.errors import InputError
from amodal.evaluation.accumulator import Accumulator
from amodal.evaluation.cases import Case
from amodal.evaluation.metrics import Cloud, chamfer
from amodal.evaluation.shapes import Shape, some
from amodal.pipeline.complete import complete
from amodal.result.rendering import Camera, render, render_points
from amodal.result.surface import GUESS_COLOR
from amodal.scenes import Scene
from amodal.scenes.pieces import DENSITY
from amodal.sparse import Grid, pack
from amodal.training.data.examples import make_example

_POINTS = 20_000
_PANEL, _MOST_SHOWN = 360, 6
_WAIST = 1.2  # metres: rooms are cut off at this height, to show what is in them


@dataclass(frozen=True)
class Validation:
    step: int
    figures: dict[str, float]
    picture: Image.Image  # a column for each scene: its scan, the result and the truth


def validate(model: Model, scenes: Sequence[Scene], step: int, autoencoder: bool) -> Validation:
    """Of best guesses, or for an `autoencoder` of its reconstructions of the truth."""
    shapes = [(_reconstruct if autoencoder else _complete)(model, scene) for scene in scenes]
    done = [pair for pair in zip(scenes, shapes, strict=True) if len(pair[1].faces)]
    figures = {"no surface": float(len(scenes) - len(done))} if len(done) < len(scenes) else {}
    if done and autoencoder:
        figures["surface CD"] = float(np.mean([_surface_distance(*pair) for pair in done]))
    elif done:
        scores = Accumulator(objects=False)
        for index, (scene, shape) in enumerate(done):
            case = Case(scene.scan, scene.points, _POINTS, voxel=model.settings.voxel)
            scores.add(str(index), case, [shape], seed=0)
        found = scores.summary()
        named = {"CD": found["cd"], "hidden F": found["hidden_f"]}
        figures |= {name: value for name, value in named.items() if value is not None}
    picture = Image.new("RGB", (min(len(scenes), _MOST_SHOWN) * _PANEL, 3 * _PANEL), "white")
    for column, (scene, shape) in enumerate(zip(scenes[:_MOST_SHOWN], shapes, strict=False)):
        for row, panel in enumerate(_panels(scene, shape)):
            picture.paste(panel, (column * _PANEL, row * _PANEL))
    return Validation(step, figures, picture)


def _complete(model: Model, scene: Scene) -> Shape:
    device = str(next(model.parameters()).device)
    try:
        best = complete(scene.scan, "cgca", 0, units="m", up="+z", model=model, device=device).best
    except InputError:  # early on, a chain may die out
        return Shape(np.empty((0, 3)), np.empty((0, 3), int))
    return Shape(best.vertices, best.faces)


@torch.no_grad()
def _reconstruct(model: Model, scene: Scene) -> Shape:
    voxel, signed = model.settings.voxel, model.settings.autoencoder.field == "signed"
    example = make_example(scene, voxel, np.random.default_rng(0), True, signed)
    device = next(model.parameters()).device
    cells, summary = (torch.from_numpy(part).to(device) for part in example.truth)
    field = model.decoder(model.encoder(Voxels(Grid(pack(cells)), summary)))
    vertices, faces = meshing.extract(
        field, 3, lambda at: np.zeros(len(at), np.float32), lambda at: np.ones(len(at), bool)
    )
    return Shape(example.corner + voxel * vertices, faces)


def _surface_distance(scene: Scene, shape: Shape) -> float:
    """The paper's layer of points is a voxel thick, which would hide an autoencoder's errors."""
    points = shape.surface_points(DENSITY, np.random.default_rng(0)).vertices
    return chamfer(Cloud(scene.points), Cloud(points if len(points) else shape.vertices))


def _panels(scene: Scene, shape: Shape) -> list[Image.Image]:
    top = np.inf if scene.furniture.all() else scene.points[:, 2].min() + _WAIST
    rng = np.random.default_rng(0)
    scan, truth = (some(p[p[:, 2] < top], 5 * _POINTS, rng) for p in (scene.scan, scene.points))
    camera = Camera.framing(truth, elevation=45, size=(_PANEL, _PANEL))

    def dots(points: np.ndarray) -> Image.Image:
        facing = np.broadcast_to(camera.axes[2], points.shape)
        return render_points(points, facing, max(0.015, 2 / camera.zoom), camera=camera)

    faces = shape.faces[(shape.vertices[shape.faces, 2] < top).all(1)]
    return [dots(scan), render(shape.vertices, faces, GUESS_COLOR, camera), dots(truth)]
