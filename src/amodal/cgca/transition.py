"""The transition kernel: a sparse U-Net from one state to the distribution of the next."""

import itertools
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from amodal.cgca import octants, planner
from amodal.cgca.settings import ModelSettings, UNetSettings
from amodal.cgca.voxels import Voxels
from amodal.sparse import Down, Grid, Onto, Submanifold, Up, ball

# The plan enters as features, and this share of its logit is added to the kernel's own.
PLAN_SHARE = 0.7


@dataclass(frozen=True)
class Condition:
    """What stays the same along a chain."""

    scan: Voxels  # the scan's latent codes
    given: Voxels  # features that every step reads, on the scan's cells or the plan's
    prior: Tensor | None = None  # the plan's logits for the cells of `given`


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
        self.unet = _UNet(self.settings)
        if not settings.planner:
            self.spread = Onto(width, width, ball(self.settings.radius))
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1 + code))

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


class _Stage(nn.Module):
    """Residual blocks. Each starts near the identity, which stands in for normalisation."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        seconds = [Submanifold(width, width) for _ in range(blocks)]
        for second in seconds:
            second.weight.data *= 0.1
        self.firsts = nn.ModuleList(Submanifold(width, width) for _ in range(blocks))
        self.seconds = nn.ModuleList(seconds)

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        for first, second in zip(self.firsts, self.seconds, strict=True):
            x = second(first(x, grid, relu=True), grid, add=x, relu=True)
        return x


class _UNet(nn.Module):
    def __init__(self, settings: UNetSettings) -> None:
        super().__init__()
        widths, blocks = settings.widths, settings.blocks
        steps = list(itertools.pairwise(widths))
        self.descent = nn.ModuleList(map(_Stage, widths, blocks))
        self.ascent = nn.ModuleList(map(_Stage, widths[:-1], blocks))
        self.downs = nn.ModuleList(Down(fine, coarse) for fine, coarse in steps)
        self.ups = nn.ModuleList(Up(coarse, fine) for fine, coarse in steps)

    def forward(self, x: Tensor, grid: Grid, level: int = 0) -> Tensor:
        x = self.descent[level](x, grid)
        if level == len(self.downs):
            return x
        coarse = self(self.downs[level](x, grid, relu=True), grid.coarser, level + 1)
        return self.ascent[level](self.ups[level](coarse, grid, add=x), grid)
