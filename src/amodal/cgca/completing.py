"""From a levelled scan to its best guess, samples and chances."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from amodal.cgca.device import choose_device
from amodal.cgca.forecast import Forecast
from amodal.cgca.lattice import interpolate
from amodal.cgca.model import Model
from amodal.cgca.model_file import shipped_model
from amodal.cgca.outlook import look, stride_of
from amodal.cgca.tiles import Tile, cover, join, within
from amodal.result.estimate import Estimate, Mesh, Volume
from amodal.scan import Levelled

_TILE = 288  # voxels
_CELLS_AT_ONCE = 1_000_000  # in all the chains that run side by side, which bounds their memory

# One tile of one sample, in the whole scan's voxels: its mesh, and the centres of its steps' cells.
_Part = tuple[Mesh, list[np.ndarray]]


@torch.no_grad()
def estimate(
    scan: Levelled,
    *,
    samples: int,
    seed: int,
    tolerance: float,
    progress: Callable[[str, float], None],
    model: Model | None = None,
    device: str = "auto",
    keep_steps: bool = False,
) -> Estimate:
    """Complete a scan with a model, or else with the shipped one."""
    place, model = choose_device(device), model or shipped_model()
    if next(model.parameters()).device != place:
        model = deepcopy(model).to(place)  # the caller's model stays where it is
    progress("Planning", 0)
    outlook = look(model, scan.points, scan.sensors, partial(progress, "Planning"))
    lattice = outlook.lattice
    covering = cover(outlook.in_reach, _TILE, stride_of(model))
    tiles = [tile for tile in covering if within(outlook.places, tile.whole).any()]
    surface, inside = (torch.zeros(lattice.shape, dtype=torch.float16) for _ in range(2))
    streams = [None, *((seed, index) for index in range(samples))]  # None is the best guess
    parts: list[list[_Part]] = [[] for _ in streams]
    for tile in tiles:
        forecast = Forecast(model, outlook.crop(tile))
        anywhere, on_surface = forecast.chances(tolerance / lattice.voxel)
        surface[tile.core] = torch.from_numpy(anywhere[tile.inner])
        inside[tile.core] = torch.from_numpy(forecast.solid[tile.inner][..., 0])
        finish = partial(_part, forecast, tile, on_surface, keep_steps)
        with _workers(
            min(len(streams), _CELLS_AT_ONCE // len(forecast.condition.given.grid))
        ) as pool:
            for found, part in zip(parts, pool.map(finish, streams), strict=True):
                found.append(part)
                progress("Sampling", sum(map(len, parts)) / (len(tiles) * len(streams)))

    meshes, steps = [], []
    while parts:  # each sample's parts are freed once they are joined
        pieces, growths = zip(*parts.pop(0), strict=True)
        mesh = join(pieces, tiles)
        meshes.append(replace(mesh, vertices=lattice.to_metres(mesh.vertices)))
        steps.append(
            tuple(lattice.to_metres(np.vstack(step)) for step in zip(*growths, strict=True))
        )
    known = outlook.in_reach if model.planner else surface.numpy() > 0
    origin = (lattice.first + 0.5) * lattice.voxel
    volume = Volume(origin, lattice.voxel, surface.numpy(), inside.numpy(), known)
    cell, kept = lattice.voxel / outlook.parts, tuple(steps) if keep_steps else ()
    return Estimate(meshes[0], tuple(meshes[1:]), volume, cell, steps=kept)


@torch.no_grad()
def _part(
    forecast: Forecast,
    tile: Tile,
    chances: np.ndarray,
    keep_steps: bool,
    stream: tuple[int, ...] | None,
) -> _Part:
    growth = forecast.best_growth if stream is None else forecast.grow(stream)
    places, faces = forecast.mesh(growth[-1])
    confidence = interpolate(chances[..., None], places)[:, 0].clip(0, 1)
    cells = (state.grid.cells.float().cpu().numpy() for state in growth if keep_steps)
    steps = [step[within(step, tile.inner)] + tile.corner + 0.5 for step in cells]
    return Mesh(places + tile.corner, faces, confidence), steps


@contextmanager
def _workers(wanted: int) -> Iterator[ThreadPoolExecutor]:
    """Torch's threads, shared out among whole samples: much of meshing uses only one."""
    threads = torch.get_num_threads()
    count = max(1, min(wanted, threads))
    pool = ThreadPoolExecutor(
        count, initializer=torch.set_num_threads, initargs=(threads // count,)
    )
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
