"""The transition kernel: a sparse U-Net from one state to the distribution of the next."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from amodal.cgca.networks import octants, planner
from amodal.cgca.networks.unet import LightUNet, PublishedUNet
from amodal.cgca.networks.voxels import Voxels
from amodal.cgca.settings import ModelSettings
from amodal.sparse import Grid, Onto, ball

# The plan enters as features, and this share of its logit is added to the kernel's own.
PLAN_SHARE = 0.7
_UNTRAINED_LOGIT = -4.0  # with no plan to bound it, an untrained chain must not fill all space


@dataclass(frozen=True)
class Condition:
    """What stays the same along a chain."""

    scan: Voxels  # the scan's latent codes
    given: Voxels  # features that every step reads, on the scan's cells or the plan's
    prior: Tensor | None = None  # the plan's logits for the cells of `given`
    nearby: Tensor | None = None  # its probabilities of surface within a voxel, for sampling


@dataclass(frozen=True)
class Proposal:
    """For each cell of the neighbourhood: the logit of its occupancy and the mean of its code."""

    grid: Grid
    logits: Tensor
    means: Tensor


class Transition(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings.transition
        code, width = settings.autoencoder.code, self.settings.widths[0]
        self.read_state = nn.Linear(1 + code + 2 * self.settings.reads_infusion, width)
        if self.settings.conditioned:
            # Two flags, the scan's code and octants, the space seen empty, and the plan.
            given = 3 + code + octants.FEATURES + (planner.CHANNELS + 1) * bool(settings.planner)
            self.read_given = nn.Linear(given, width)
        published = self.settings.network == "published"
        self.unet = PublishedUNet(width) if published else LightUNet(self.settings)
        if not settings.planner:
            self.spread = Onto(self.unet.outputs, width, ball(self.settings.radius))
        first = nn.Linear(self.unet.outputs if settings.planner else width, width)
        last = nn.Linear(width, 1 + code)
        if not settings.planner:
            last.weight.data *= 0.1
            last.bias.data[0] = _UNTRAINED_LOGIT
        self.head = nn.Sequential(first, nn.ReLU(), last)

    def forward(self, state: Voxels, condition: Condition, infusion: Tensor) -> Proposal:
        """`infusion` is, for each scene, the α with which its state was drawn."""
        if condition.prior is not None:
            grid = condition.given.grid  # holds every state, so its kernel maps serve all steps
        elif self.settings.conditioned:
            grid = state.grid.union(condition.given.grid)
        else:
            grid = state.grid
        inputs = state.on(grid)
        if self.settings.reads_infusion:
            rate = infusion[grid.scene, None]
            inputs = torch.cat([inputs, 2 * rate, 4 * rate * (inputs[:, :1] - 0.5)], 1)
        x = self.read_state(inputs)
        if self.settings.conditioned:
            x = x + self.read_given(condition.given.on(grid))
        x = self.unet(x, grid)
        if condition.prior is None:
            source, grid = grid, state.grid.dilate(ball(self.settings.radius))
            x = self.spread(x, source, grid, relu=True)
        out = self.head(x).float()
        logits = out[:, 0] if condition.prior is None else out[:, 0] + PLAN_SHARE * condition.prior
        return Proposal(grid, logits, out[:, 1:])
