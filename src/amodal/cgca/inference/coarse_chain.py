"""The dense half of sampling: one tile's marginal plan, and a layout for each completion.

Each step of the chain raises the state's signal-to-noise ratio by Δs, and adds to the state a noisy
view of the network's posterior mean. That is Euler's method for stochastic localisation, whose
state `layout.py` describes. Early steps settle large parts, and later ones single cells.
"""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from amodal.cgca.inference.noise import Noise, Stream
from amodal.cgca.inference.symmetries import Symmetry
from amodal.cgca.model import Model
from amodal.cgca.networks import octants
from amodal.cgca.networks.layout import Context, log_odds_of
from amodal.cgca.networks.planner import WITHIN_A_VOXEL
from amodal.sparse import pack

TUNE: dict = {
    "first": 0.01,
    "last": 12.0,
    "heat": 1.0,
    "best": "marginal",
    "best_heat": 0.0,
    "best_last": 12.0,
    "bias": 0.0, "bold": 0.0, "win": 11,
}


class CoarseChain:
    """The scan is planned under each symmetry, and the answers are averaged."""

    def __init__(
        self,
        model: Model,
        points: np.ndarray,
        empty: Tensor,
        hints: np.ndarray,
        symmetries: tuple[Symmetry, ...],
    ) -> None:
        assert model.planner
        self._scanned = octants.occupancy(points / 2, tuple(side // 2 for side in empty.shape), 0.0)
        self._network, self._views, plans = model.layout, [], []
        for symmetry in symmetries:
            turned = symmetry.apply(empty)[None]
            moved = symmetry.move(points, tuple(empty.shape))
            scan = octants.voxels_of(moved, tuple(turned.shape[1:]), empty.device)
            plan, features = model.planner(scan, turned)
            if network := model.layout:
                told = torch.from_numpy(hints[None]).to(empty.device)
                context = network.context(plan, features, scan, turned, told)
                first = network.first_step(context)
                plan = network.refine(context, first)
                self._views.append((symmetry, context.with_marginals(first.logits, plan), first))
            plans.append(symmetry.undo(plan[0]))
        self.marginals = _mean(plans)
        """(x, y, z, CHANNELS) logits of each voxel by itself."""

    def _best_plan(self) -> Tensor:
        near = self.marginals[::2, ::2, ::2, WITHIN_A_VOXEL].float().sigmoid().cpu().numpy()
        near *= ~ndimage.maximum_filter(self._scanned, 3)
        mass, sure = (ndimage.uniform_filter(near**power, TUNE["win"]) for power in (1, 2))
        doubt = torch.from_numpy(1 - (sure + 1e-4) / (mass + 1e-4)).to(self.marginals.device)
        doubt = functional.interpolate(doubt[None, None], scale_factor=2)[0, 0, ..., None]
        return self.marginals + TUNE["bold"] * doubt

    def sample(
        self, stream: Stream, variety: float, steps: int, judged: Tensor, corner: np.ndarray
    ) -> Tensor:
        """The plan of one layout. `judged` masks the cells, and `corner` is the tile's voxel."""
        network, views = self._network, self._views
        assert network
        if stream is None:
            return self._best_plan()
        posterior = _mean([symmetry.undo(first.logits[0]) for symmetry, _, first in views])[None]
        noise = _noise(stream, variety, steps, judged, corner)
        last = TUNE["best_last"] if stream is None else TUNE["last"]
        ratios = posterior.new_tensor(np.geomspace(TUNE["first"], last, steps))
        log_odds, gains = torch.zeros_like(posterior), ratios.diff(prepend=ratios.new_zeros(1))
        for step in range(steps):
            mean = (posterior + TUNE["bias"]).sigmoid()
            log_odds += judged * log_odds_of(mean, gains[step, None], noise[step])
            if step < steps - 1:  # the symmetries take turns, which averages them at no cost
                symmetry, context, _ = views[step % len(views)]
                found = network.step(context, symmetry.apply(log_odds[0])[None], ratios[step, None])
                posterior = symmetry.undo(found.logits[0])[None]

        def refined(symmetry: Symmetry, context: Context) -> Tensor:
            last = network.step(context, symmetry.apply(log_odds[0])[None], ratios[-1:])
            return symmetry.undo(network.refine(context, last)[0])

        return _mean([refined(symmetry, context) for symmetry, context, _ in views[:2]])


def _noise(
    stream: Stream, variety: float, steps: int, judged: Tensor, corner: np.ndarray
) -> Tensor:
    """(steps, x, y, z), keyed by each cell's place in the whole scan."""
    cells = judged.nonzero()
    keys = pack(2 * cells + torch.from_numpy(corner).to(cells))
    noise = torch.zeros(*judged.shape, steps, device=judged.device)
    if stream is None:
        noise[judged] = TUNE["best_heat"] * Noise(()).normal(keys, steps)
    else:
        noise[judged] = TUNE["heat"] * variety * Noise(stream).normal(keys, steps)
    return noise.movedim(-1, 0)


def _mean(volumes: list[Tensor]) -> Tensor:
    return volumes[0] if len(volumes) == 1 else torch.stack(volumes).float().mean(0)
