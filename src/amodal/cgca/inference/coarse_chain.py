"""The dense half of sampling: one tile's marginal plan, and a layout for each sample.

Each step of the chain raises the state's signal-to-noise ratio by Δs, and adds to the state a noisy
view of the network's posterior mean. That is Euler's method for stochastic localisation, whose
state `networks/layout.py` describes. Early steps settle large parts, and later ones single cells.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from amodal.cgca.inference.noise import Noise
from amodal.cgca.inference.symmetries import Symmetry
from amodal.cgca.model import Model
from amodal.cgca.networks import octants
from amodal.cgca.networks.layout import Context, Step, log_odds_of
from amodal.cgca.networks.planner import WITHIN_A_VOXEL
from amodal.sparse import pack

_FIRST_SNR = 0.01
_REFINED = 2  # symmetries whose last step is averaged
_BOLDNESS, _WINDOW = 1.4, 11  # logits, and cells


def localise(
    prior: Tensor, posterior: Callable[[int, Tensor, Tensor], Tensor], snr: Tensor, noise: Tensor
) -> Tensor:
    """The state's log-odds after a step for each of the rising ratios `snr`.

    `prior` holds the cells' marginal logits, and `noise` a volume like it for each step.
    `posterior(step, log_odds, snr)` gives the cells' logits in a state.
    """
    logits, log_odds = prior, torch.zeros_like(prior)
    for step, gain in enumerate(snr.diff(prepend=snr.new_zeros(1))):
        log_odds = log_odds + log_odds_of(logits.sigmoid(), gain[None], noise[step])
        if step < len(snr) - 1:
            logits = posterior(step, log_odds, snr[step, None])
    return log_odds


class _View(NamedTuple):
    """The scan as the layout network reads it under one symmetry."""

    symmetry: Symmetry
    context: Context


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
        self._network, self._points = model.layout, points
        self._views: list[_View] = []
        plans, uncorrected = [], []
        for symmetry in symmetries:
            turned = symmetry.apply(empty)[None]
            moved = symmetry.move(points, tuple(empty.shape))
            scan = octants.voxels_of(moved, tuple(turned.shape[1:]), empty.device)
            plan, features = model.planner(scan, turned)
            uncorrected.append(symmetry.undo(plan[0, ..., WITHIN_A_VOXEL, None]))
            if network := model.layout:
                told = torch.from_numpy(hints[None]).to(empty.device)
                context = network.context(plan, features, scan, turned, told)
                first = network.first_step(context)
                plan = network.refine(context, first)
                self._views.append(_View(symmetry, context.with_marginals(first.logits, plan)))
            plans.append(symmetry.undo(plan[0]))
        self.marginals = _mean(plans)
        """(x, y, z, CHANNELS) logits of each voxel by itself."""
        self.uncorrected = _mean(uncorrected)
        """(x, y, z, 1): WITHIN_A_VOXEL by the planner alone. Where the two differ, both doubt."""

    def sample(self, noise: Noise, variety: float, judged: Tensor, corner: np.ndarray) -> Tensor:
        """The plan of one layout. `judged` masks the cells, and `corner` is the tile's voxel."""
        network, views = self._network, self._views
        assert network
        settings = network.settings

        def step_of(view: _View, log_odds: Tensor, snr: Tensor) -> Step:
            return network.step(view.context, view.symmetry.apply(judged * log_odds[0])[None], snr)

        def posterior(step: int, log_odds: Tensor, snr: Tensor) -> Tensor:
            view = views[step % len(views)]  # taking turns averages the symmetries at no cost
            return view.symmetry.undo(step_of(view, log_odds, snr).logits[0])[None]

        prior = _mean([symmetry.undo(context.cells[0]) for symmetry, context in views])[None]
        snr = prior.new_tensor(np.geomspace(_FIRST_SNR, settings.last_snr, settings.steps))
        draws = prior.new_zeros(*judged.shape, len(snr))
        cells = judged.nonzero()  # keyed by their place in the whole scan, so that tiles agree
        draws[judged] = noise.normal(pack(2 * cells + torch.from_numpy(corner).to(cells)), len(snr))
        scale = settings.temperature * variety
        log_odds = localise(prior, posterior, snr, scale * draws.movedim(-1, 0))
        plan = _mean(
            [
                view.symmetry.undo(
                    network.refine(view.context, step_of(view, log_odds, snr[-1:]))[0]
                )
                for view in views[:_REFINED]
            ]
        )
        return self._emboldened(plan)

    def _emboldened(self, plan: Tensor) -> Tensor:
        """A plan, raised where probability is spread thin over unseen space.

        A part that is surely there, but could be in several places, is likely in none of them. The
        threshold that gives the best F-score is half of that score (Lipton et al. 2014), so it
        should fall as doubt grows.
        """
        near = plan[::2, ::2, ::2, WITHIN_A_VOXEL].float().sigmoid().cpu().numpy()
        scanned, beside_scan = self._scanned_cells
        near *= ~beside_scan
        mass, sure = (ndimage.uniform_filter(near**power, _WINDOW) + 1e-4 for power in (1, 2))
        doubt = torch.from_numpy((1 - sure / mass) * ~scanned).to(plan.device)
        doubt = functional.interpolate(doubt[None, None], scale_factor=2)[0, 0, ..., None]
        return plan + _BOLDNESS * doubt

    @cached_property
    def _scanned_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells that the scan touches, and those with their neighbours."""
        shape = tuple(side // 2 for side in self.marginals.shape[:3])
        scanned = octants.occupancy(self._points / 2, shape, 0.25)
        return scanned, ndimage.maximum_filter(scanned, 3)


def _mean(volumes: list[Tensor]) -> Tensor:
    return volumes[0] if len(volumes) == 1 else torch.stack(volumes).float().mean(0)
