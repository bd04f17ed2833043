"""Infusion training: draws biased towards the truth, and the closed-form loss.

These are equations 7 to 12 of Zhang et al., "Probabilistic Implicit Scene Completion", 2022.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import logsigmoid

from amodal.cgca.networks.transition import Proposal
from amodal.sparse import Grid

_SCENES_APART = 1e6


@dataclass(frozen=True)
class Target:
    """For each cell of a proposal: whether it should be occupied (0 or 1), and its true code."""

    occupied: Tensor
    codes: Tensor


def nearest_cells(neighbourhood: Grid, truth: Grid) -> Tensor:
    """The paper's G_x, as a mask: the neighbourhood's nearest cell, in L1, to each true cell."""
    chosen = truth.find(neighbourhood.keys) >= 0
    beyond = truth.select(neighbourhood.find(truth.keys) < 0)
    if len(beyond) and len(neighbourhood):
        tree = KDTree(_positions(neighbourhood))
        distances, rows = tree.query(_positions(beyond), p=1)
        # A chain that has died out has no cell of its own, and must not pick another scene's.
        chosen[torch.from_numpy(rows[distances < _SCENES_APART])] = True
    return chosen


def _positions(grid: Grid) -> np.ndarray:
    return np.c_[grid.cells.cpu().numpy(), _SCENES_APART * grid.scene.cpu().numpy()]


def infuse(proposal: Proposal, target: Target, rate: Tensor, code_rate: Tensor) -> Proposal:
    """The infusion kernel q, for each cell's α of occupancy and of code."""
    probability = torch.lerp(proposal.logits.sigmoid(), target.occupied, rate)
    means = torch.lerp(proposal.means, target.codes, code_rate[:, None])
    return Proposal(proposal.grid, probability.logit(), means)


def divergence(
    proposal: Proposal, target: Target, rate: Tensor, sigma: float
) -> tuple[Tensor, Tensor]:
    """KL(q ‖ p) for each cell: its Bernoulli part, and its Gaussian part times q(occupied).

    At α = 1 they are the cross-entropy, and the squared error of the target cells' codes.
    """
    logits = proposal.logits
    probability = torch.lerp(logits.sigmoid(), target.occupied, rate)
    safe = probability.clamp(1e-7, 1 - 1e-7)  # 0 log 0 is 0, and its gradient must stay finite
    occupancy = probability * (safe.log() - logsigmoid(logits)) + (1 - probability) * (
        (-safe).log1p() - logsigmoid(-logits)
    )
    code = (rate / sigma) ** 2 * (target.codes - proposal.means).square().sum(1) / 2
    return occupancy, probability * code
