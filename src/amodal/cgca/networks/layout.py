"""The network of the coarse chain, which decides a sample's layout: the cells that hold surface.

A cell is 2×2×2 voxels. The state is a noisy view of the layout x, y = s·x + √s·ε, whose
signal-to-noise ratio s grows along the chain (stochastic localisation: Montanari, "Sampling,
Diffusions, and Stochastic Localization", 2023). It is held as the log-odds that it lends to each
cell, y − s/2. From a state and the planner's features, the network gives each cell's posterior. It
corrects the planner's own logits, so untrained it says what the planner does.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from amodal.cgca.networks.dense import Block, fold, unfold, zeroed
from amodal.cgca.networks.planner import CHANNELS, OCCUPIED, Features, Planner
from amodal.cgca.networks.voxels import Voxels
from amodal.cgca.settings import LayoutSettings, PlannerSettings

_HINTS, _FREQUENCIES, _CONDITIONS = 3, 4, 64
_STATE_CHANNELS = 3
_SUREST = 10.0  # logits: a surer planner would take too large a correction to overrule
_SETTLED = 6.0  # logits beyond this all look alike as inputs
_GAIN = 3.0  # of the heads, whose corrections span several logits


def hints_of(voxel_scale: float, up_is_known: bool) -> np.ndarray:
    """What the network is told besides the scan. `voxel_scale` is 1 at the model's own voxel."""
    octaves = math.log2(voxel_scale)
    return np.array([octaves / 2, math.tanh(2 * abs(octaves)), not up_is_known], np.float32)


def log_odds_of(layout: Tensor, snr: Tensor, noise: Tensor) -> Tensor:
    """What one view of (scenes, x, y, z) cells adds to a state, given unit Gaussian noise."""
    snr = snr[:, None, None, None]
    return snr * (layout - 0.5) + snr.sqrt() * noise


@dataclass(frozen=True)
class Context:
    """What every step reads, and all samples share."""

    fine: Tensor  # features of the cells
    middle: Tensor  # and of blocks of 2×2×2 cells
    planner: Features
    hints: Tensor
    probe: Tensor  # what the cell head makes of the planner's own features
    offset: Tensor  # the planner's logits of the cells, less that
    cells: Tensor  # prior logits of the layout
    plan: Tensor  # and of the voxels

    def with_marginals(self, cells: Tensor, plan: Tensor) -> "Context":
        """The first step's answers are the priors of all later ones."""
        return replace(self, cells=cells, plan=plan)


class Step(NamedTuple):
    logits: Tensor  # (scenes, x, y, z) posterior of the cells
    features: Tensor
    condition: Tensor


class LayoutNetwork(nn.Module):
    """A trainable copy of the planner's coarser half that also reads a state, as in ControlNet
    (Zhang et al. 2023). The planner itself can stay frozen, and runs once for all samples."""

    def __init__(self, settings: LayoutSettings, planner: PlannerSettings) -> None:
        super().__init__()
        self.settings = settings
        own, (fine, middle, coarse) = settings.width, planner.widths

        def blocks(width: int, count: int) -> nn.ModuleList:
            return nn.ModuleList(Block(width, _CONDITIONS) for _ in range(count))

        self.embed = nn.Sequential(
            nn.Linear(_HINTS + 2 + 2 * _FREQUENCIES, _CONDITIONS),
            nn.SiLU(),
            nn.Linear(_CONDITIONS, _CONDITIONS),
            nn.SiLU(),
        )
        self.read_planner, self.read_voxels = nn.Linear(fine, own), nn.Linear(8 * 3, own)
        self.read_cells = nn.Linear(8 * own, own)
        self.read_state = nn.Linear(8 * _STATE_CHANNELS, own)
        self.stem = blocks(own, 1)
        self.into_middle = zeroed(nn.Linear(own, middle))
        self.into_bottom = nn.Sequential(nn.Linear(8 * own, own), zeroed(nn.Linear(own, coarse)))
        self.bottom = blocks(coarse, planner.blocks[2] - 1)
        self.up = nn.Linear(coarse, 8 * middle)
        self.ascent = blocks(middle, planner.blocks[1])
        self.cell_head = nn.Sequential(nn.LayerNorm(middle), _head(middle, 8))
        self.to_cells = nn.Sequential(nn.LayerNorm(middle), nn.Linear(middle, 8 * own))
        self.read_layout = nn.Linear(3, own)
        self.refinement = blocks(own, 1)
        self.voxel_head = _head(own, 8 * CHANNELS)

    def copy_from(self, planner: Planner) -> None:
        """Start from what a trained planner knows of shapes."""
        originals = [*list(planner.descent[2].children())[1:], *planner.ascent[1].children()]
        for own, original in zip([*self.bottom, *self.ascent], originals, strict=True):
            own.load_state_dict(own.state_dict() | original.state_dict())
        self.up.load_state_dict(planner.ups[1].state_dict())

    def context(
        self, plan: Tensor, features: Features, scan: Voxels, seen_empty: Tensor, hints: Tensor
    ) -> Context:
        """From the planner's answer and its inputs, and (scenes, _HINTS) hints."""
        plan = _SUREST * (plan / _SUREST).tanh()
        scanned = plan.new_zeros(seen_empty.shape)
        scanned[(scan.grid.scene, *scan.grid.cells.T)] = plan.new_ones(())
        occupied = fold(plan[..., OCCUPIED, None])
        evidence = [fold(scanned[..., None]), fold(seen_empty[..., None]), occupied.sigmoid()]
        finest = features.outputs[0]
        # Normalised within a cell, so that tiles agree.
        fine = self.read_planner(functional.layer_norm(finest, finest.shape[-1:]))
        fine = fine + self.read_voxels(2 * torch.cat(evidence, -1))
        cells, probe = occupied.amax(-1).float(), self._cell_logits(features.outputs[1])
        middle = self.read_cells(fold(fine))
        return Context(fine, middle, features, hints, probe, cells - probe, cells, plan)

    def first_step(self, context: Context) -> Step:
        """With an empty state, which gives each cell's marginal probability."""
        return self.step(context, torch.zeros_like(context.cells), context.hints.new_zeros(1))

    def step(self, context: Context, log_odds: Tensor, snr: Tensor) -> Step:
        """`log_odds` is the state, and `snr` has a value for each scene, or one for all."""
        condition = self._condition(context.hints, snr)
        state = self.read_state(fold(_innovations(context.cells, log_odds, snr)))
        state = _through(self.stem, context.middle + state, condition)
        x = context.planner.bottom + _GAIN * self.into_bottom(fold(state))
        x = unfold(self.up(_through(self.bottom, x, condition)))
        x = x + context.planner.skips[1] + _GAIN * self.into_middle(state)
        x = _through(self.ascent, x, condition)
        return Step(context.offset + log_odds + self._cell_logits(x), x, condition)

    def _cell_logits(self, features: Tensor) -> Tensor:
        return _GAIN * unfold(self.cell_head(features))[..., 0].float()

    def refine(self, context: Context, step: Step) -> Tensor:
        """The (scenes, x, y, z, CHANNELS) plan of the voxels, given a step's layout."""
        logits, prior = (
            x.detach().clamp(-_SETTLED, _SETTLED) for x in (step.logits, context.cells)
        )
        layout = [logits / 3, 4 * logits.sigmoid(), (logits - prior) / 2]
        x = context.fine + unfold(self.to_cells(step.features))
        x = _through(self.refinement, x + self.read_layout(torch.stack(layout, -1)), step.condition)
        return torch.add(context.plan, unfold(self.voxel_head(x)), alpha=_GAIN)

    def _condition(self, hints: Tensor, snr: Tensor) -> Tensor:
        snr = snr.expand(len(hints))[:, None]
        level = snr.clamp(min=self.settings.least_snr / 2).log() / 4
        angles = level * torch.arange(1, _FREQUENCIES + 1, device=snr.device)
        return self.embed(torch.cat([2 * hints, snr == 0, level, angles.sin(), angles.cos()], 1))


def _innovations(prior: Tensor, log_odds: Tensor, snr: Tensor) -> Tensor:
    """How a state departs from the prior, at about unit size for any signal-to-noise ratio.

    Noise in cells that are settled anyway is muted, or it would drown the few that are not.
    """
    snr, before = snr[:, None, None, None], prior.detach().sigmoid()
    surprise = (log_odds - snr * (before - 0.5)) * (snr * (1 + snr / 4) + 1e-9).rsqrt()
    doubt = (before * (1 - before)).sqrt()
    change = (prior.detach() + log_odds).sigmoid() - before
    return torch.stack([4 * doubt * surprise, 4 * change, 2 * before], -1)


def _head(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(width, 2 * width), nn.SiLU(), zeroed(nn.Linear(2 * width, outputs))
    )


def _through(blocks: nn.ModuleList, x: Tensor, condition: Tensor) -> Tensor:
    for block in blocks:
        x = block(x, condition)
    return x
