"""From a levelled scan to its best guess, samples and chances."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from functools import partial

import numpy as np
import torch

from amodal.cgca.device import choose_device
from amodal.cgca.forecast import Forecast
from amodal.cgca.lattice import interpolate
from amodal.cgca.model import Model
from amodal.cgca.model_file import shipped_model
from amodal.cgca.noise import Noise
from amodal.cgca.outlook import look
from amodal.result.estimate import Estimate, Mesh, Volume
from amodal.scan import Levelled

_CELLS_AT_ONCE = 1_000_000  # in all the chains that run side by side, which bounds their memory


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
    forecast, lattice = Forecast(model, outlook), outlook.lattice
    anywhere, on_surface = forecast.chances(tolerance / lattice.voxel)

    @torch.no_grad()
    def finish(index: int | None) -> tuple[Mesh, tuple[np.ndarray, ...]]:
        """A sample, or the best guess, and the voxel centres of its steps if they are wanted."""
        growth = forecast.best_growth if index is None else forecast.grow(Noise((seed, index)))
        places, faces = forecast.mesh(growth[-1])
        confidence = interpolate(on_surface[..., None], places)[:, 0].clip(0, 1)
        cells = (state.grid.cells.cpu().numpy() for state in growth if keep_steps)
        steps = tuple(lattice.to_metres(step.astype(np.float32) + 0.5) for step in cells)
        return Mesh(lattice.to_metres(places), faces, confidence), steps

    finished = []
    with _workers(min(samples + 1, _CELLS_AT_ONCE // len(outlook.condition.given.grid))) as pool:
        for done in pool.map(finish, [None, *range(samples)]):
            finished.append(done)
            progress("Sampling", len(finished) / (samples + 1))
    (best, *drawn), steps = zip(*finished, strict=True)
    volume = Volume(
        origin=(lattice.first + 0.5) * lattice.voxel,
        spacing=lattice.voxel,
        surface=anywhere.astype(np.float16),
        inside=forecast.solid[..., 0].astype(np.float16),
        known=anywhere > 0 if outlook.in_reach is None else outlook.in_reach,
    )
    cell = lattice.voxel / forecast.parts
    return Estimate(best, tuple(drawn), volume, cell, steps=steps if keep_steps else ())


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
