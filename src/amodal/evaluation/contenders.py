"""Whatever completes cases: one of our methods, or the files that another tool wrote."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import trimesh

from amodal.errors import InputError
from amodal.evaluation.shapes import Shape
from amodal.pipeline.complete import complete
from amodal.scenes.library import MESH_SUFFIXES

if TYPE_CHECKING:
    from amodal.cgca import Model

TOLERANCE = 0.05  # metres from the truth that count as right


@dataclass(frozen=True)
class Attempt:
    """What is asked of a method."""

    name: str
    scan: np.ndarray
    samples: int
    seed: int
    chain: Mapping[str, int]
    side: float | None = None
    """The length of a lone object, which the paper's models of objects are told."""


@dataclass(frozen=True)
class Method:
    name: str
    method: Literal["cgca", "gpis"]
    file: Path | None = None
    device: str = "auto"

    def model(self, chain: Mapping[str, int]) -> "Model | None":
        """A model of its own, so that changing its chain changes nobody else's."""
        if self.method == "gpis":
            return None
        from amodal.cgca.model_file import SHIPPED, load_model

        model = load_model(self.file or SHIPPED)
        changed = model.settings.chain.model_copy(update=chain)
        model.settings = model.settings.model_copy(update={"chain": changed})
        return model

    def complete(self, attempt: Attempt) -> list[Shape]:
        """The best guess, then the samples."""
        model, scale = self.model(attempt.chain), 1.0
        if model and model.settings.object_side and attempt.side:
            scale = model.settings.object_side / attempt.side
        result = complete(
            attempt.scan,
            self.method,
            attempt.samples,
            attempt.seed,
            units=scale,
            up="+z",
            model=model,
            device=self.device,
            tolerance=TOLERANCE * scale,
        )
        return [Shape(s.vertices, s.faces, s.confidence) for s in (result.best, *result.samples)]


@dataclass(frozen=True)
class Folder:
    """Holds CASE/completed.ply and any CASE/sample_N.ply, or else CASE.ply alone."""

    name: str
    folder: Path

    def complete(self, attempt: Attempt) -> list[Shape]:
        stem = self.folder / attempt.name
        best = _find(stem / "completed") or _find(stem)
        if best is None:
            raise InputError(
                f"{stem / 'completed.ply'}: no such result; give the same data and options "
                "as when the cases were written"
            )
        samples = [_find(stem / f"sample_{number}") for number in range(attempt.samples)]
        if any(samples) and not all(samples):
            raise InputError(f"{stem}: give samples 0 to {attempt.samples - 1}, or none")
        return [_read(path) for path in [best, *samples] if path]


def _find(stem: Path) -> Path | None:
    paths = (stem.with_name(stem.name + suffix) for suffix in MESH_SUFFIXES)
    return next((path for path in paths if path.is_file()), None)


def _read(path: Path) -> Shape:
    try:
        found = trimesh.load_scene(path, process=False)
        parts = list(found.geometry.values())
        mesh: Any = parts[0] if path.suffix == ".ply" else found.to_geometry()
        vertices = np.asarray(mesh.vertices, float)
        faces = np.asarray(getattr(mesh, "faces", np.empty((0, 3))), int)
        corners = vertices[faces] if len(faces) else vertices
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise InputError(f"{path}: not a readable mesh or cloud ({error})") from error
    if not len(corners) or not np.isfinite(vertices).all():
        raise InputError(f"{path}: it is empty, or some of its vertices are not finite")
    try:
        confidence = np.ravel(mesh.metadata["_ply_raw"]["vertex"]["data"]["confidence"])
    except (KeyError, ValueError):
        return Shape(vertices, faces)
    if not ((confidence >= 0) & (confidence <= 1)).all():
        raise InputError(f"{path}: its confidence must run from 0 to 1")
    return Shape(vertices, faces, confidence)
