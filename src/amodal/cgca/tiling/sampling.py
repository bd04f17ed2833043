"""One tile's probabilities, and its share of the best guess and of each sample."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import zstandard
from scipy import special

from amodal._util.workers import Progress
from amodal.cgca.inference.conditioning import Conditioning
from amodal.cgca.inference.lattice import interpolate
from amodal.cgca.inference.noise import Stream
from amodal.cgca.inference.predictor import Predictor
from amodal.cgca.model import Model
from amodal.cgca.surface.fitting import fitted
from amodal.cgca.tiling.runner import Runner
from amodal.cgca.tiling.seams import cut
from amodal.cgca.tiling.tiles import Tile, in_box
from amodal.geometry.meshes.mesh import Mesh

_CELLS_AT_ONCE = 1_000_000  # in all the chains that run side by side, which bounds their memory
_LEAST_PROBABILITY = 5e-4


class Part:
    """One tile of one sample, in the whole scan's voxels: its mesh, and its steps' cell centres.

    A building's parts all wait while the last tile works. So their faces, which are over half of
    a mesh, are held compressed to an eighth.
    """

    def __init__(self, mesh: Mesh, steps: list[np.ndarray], waits: bool) -> None:
        self._mesh, self.steps, self._packed = mesh, steps, b""
        if waits:
            differences = np.diff(mesh.faces, axis=0, prepend=np.int32(0))
            packed = zstandard.compress(differences.tobytes(), 1)
            self._packed = bytes(memoryview(packed))  # the original keeps its worst case's room
            self._mesh = replace(mesh, faces=np.empty((0, 3), np.int32))

    def mesh(self) -> Mesh:
        if not self._packed:
            return self._mesh
        differences = np.frombuffer(zstandard.decompress(self._packed), np.int32).reshape(-1, 3)
        return replace(self._mesh, faces=differences.cumsum(axis=0, dtype=np.int32))


@dataclass(frozen=True)
class Request:
    """What is asked of every tile."""

    streams: tuple[Stream, ...]  # the best guess first
    variety: float
    tolerance: float  # metres
    keep_steps: bool


@dataclass(frozen=True)
class Task:
    tile: Tile
    conditioning: Conditioning  # cropped to the tile
    request: Request


@dataclass(frozen=True)
class Sampled:
    surface: np.ndarray  # float16 probabilities in the core, as in `Volume`
    inside: np.ndarray
    parts: list[Part]  # one for each stream


def sample_tile(runner: Runner, task: Task, progress: Progress) -> list[tuple[Tile, Sampled]]:
    """Of the tile, or of its parts if it is too large. Those that see no scan are left out."""
    answers = runner.run(partial(_sample, task, progress), task.tile)
    return [(tile, found) for tile, found in answers if found]


def _sample(task: Task, progress: Progress, model: Model, tile: Tile) -> Sampled | None:
    conditioning = (
        task.conditioning if tile == task.tile else task.conditioning.crop(tile.inside(task.tile))
    )
    if not len(conditioning.evidence.points):
        return None
    predictor, request = Predictor(model, conditioning), task.request
    at_once = min(len(request.streams), _CELLS_AT_ONCE // predictor.size)
    parts: list[Part] = []
    with _side_by_side(at_once) as each:
        for grown in each(partial(_grow, predictor, request), request.streams):
            if grown.probabilities is not None:
                anywhere, on_surface = grown.probabilities
            parts.append(_part(grown, on_surface, tile))
            if tile == task.tile:  # each half would start again from nothing
                progress("Sampling", len(parts) / len(request.streams))
    fields = anywhere[tile.inner], predictor.solid[tile.inner][..., 0]
    surface, inside = (torch.from_numpy(field).half().numpy() for field in fields)
    return Sampled(surface, inside, parts)


class _Grown(NamedTuple):
    """One stream's answer, in the tile's voxels."""

    positions: np.ndarray
    faces: np.ndarray
    steps: list[np.ndarray]  # the cells after each, if they are asked for
    # The best guess brings them, so that no sample waits to start. Those on a mesh are logits.
    probabilities: np.ndarray | None


@torch.no_grad()
def _grow(predictor: Predictor, request: Request, stream: Stream) -> _Grown:
    growth, probabilities = predictor.grow(stream, request.variety), None
    if stream is None:
        probabilities = predictor.probabilities(
            growth.unbiased, request.tolerance / predictor.conditioning.lattice.voxel
        )
        # Interpolate logits: interpolated probabilities are too low on observed surface.
        torch.from_numpy(probabilities[1]).logit_(_LEAST_PROBABILITY)
    steps = [s.grid.cells.float().cpu().numpy() for s in growth.states if request.keep_steps]
    evidence = predictor.conditioning.evidence
    solid = growth.solid * ~evidence.empty[..., None]  # a mug is hollow if a ray went into it
    vertices, faces = predictor.mesh(growth._replace(solid=solid))
    if predictor.model.settings.autoencoder.code:  # the discrete GCA's cubes stay cubes
        vertices = fitted(vertices, faces, evidence.points)
    return _Grown(vertices, faces, steps, probabilities)


def _part(grown: _Grown, logits: np.ndarray, tile: Tile) -> Part:
    confidence = special.expit(interpolate(logits[..., None], grown.positions)[:, 0])
    mesh = cut(Mesh(grown.positions + tile.corner, grown.faces, confidence), tile)
    steps = [step[in_box(step, tile.inner)] + tile.corner + 0.5 for step in grown.steps]
    return Part(mesh, steps, not tile.alone)


@contextmanager
def _side_by_side(wanted: int) -> Iterator[Callable[..., Iterator[_Grown]]]:
    """A `map` that shares torch's threads out among whole samples: much of meshing uses one."""
    threads = torch.get_num_threads()
    if (count := min(wanted, threads)) <= 1:
        yield map
        return
    pool = ThreadPoolExecutor(
        count, initializer=torch.set_num_threads, initargs=(threads // count,)
    )
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
