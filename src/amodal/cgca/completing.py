"""From a levelled scan to its best guess, samples and chances."""

from collections.abc import Callable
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
from amodal.cgca.voxels import Voxels
from amodal.result.estimate import Estimate, Mesh, Volume
from amodal.scan import Levelled
from amodal.sparse import Grid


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

    def mesh(state: Voxels) -> Mesh:
        places, faces = forecast.mesh(state)
        confidence = interpolate(on_surface[..., None], places)[:, 0].clip(0, 1)
        return Mesh(lattice.to_metres(places), faces, confidence)

    def centres(growth: list[Grid]) -> tuple[np.ndarray, ...]:
        return tuple(lattice.to_metres(grid.cells.float().cpu().numpy() + 0.5) for grid in growth)

    best, drawn = mesh(forecast.best), []
    steps = [centres(forecast.best_growth)] if keep_steps else []
    for index in range(samples):
        progress("Sampling", index / samples)
        state, growth = forecast.grow(Noise((seed, index)))
        drawn.append(mesh(state))
        if keep_steps:
            steps.append(centres(growth))
    volume = Volume(
        origin=(lattice.first + 0.5) * lattice.voxel,
        spacing=lattice.voxel,
        surface=anywhere.astype(np.float16),
        inside=forecast.solid[..., 0].astype(np.float16),
        known=anywhere > 0 if outlook.in_reach is None else outlook.in_reach,
    )
    return Estimate(best, tuple(drawn), volume, lattice.voxel / forecast.parts, steps=tuple(steps))
