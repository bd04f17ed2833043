"""A dense U-Net that sees across gaps and says, in one pass, what each voxel likely holds.

It works at twice the voxel size and coarser: each 2×2×2 block is folded into channels on the way
in and unfolded on the way out. It has no normalisation, so a voxel's plan depends only on what
lies near it.
"""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from amodal.cgca.networks import octants
from amodal.cgca.networks.dense import Block, fold, unfold
from amodal.cgca.networks.voxels import Voxels
from amodal.cgca.settings import REACH_CELL, PlannerSettings

# A plan's channels are logits: the voxel holds surface; a surface lies within each of
# NEAR_DISTANCES (in voxels) of its centre; it is solid, or behind a wall or floor.
NEAR_DISTANCES = (0.5, 1.0, 1.5)
OCCUPIED, NEAR, SOLID = 0, slice(1, 4), 4
WITHIN_A_VOXEL = NEAR.start + NEAR_DISTANCES.index(1.0)
CHANNELS = 5

_SCAN_CHANNELS = 7


class Features(NamedTuple):
    """The U-Net's inner volumes. Lists start with the finest level."""

    skips: list[Tensor]
    bottom: Tensor  # the coarsest level, after its first block
    outputs: list[Tensor]  # of the levels on the way up


class Planner(nn.Module):
    def __init__(self, settings: PlannerSettings) -> None:
        super().__init__()
        widths, blocks = settings.widths, settings.blocks
        self.settings = settings
        self.embed = nn.Sequential(
            nn.Linear(octants.FEATURES, 32), nn.SiLU(), nn.Linear(32, _SCAN_CHANNELS)
        )
        self.downs = nn.ModuleList(
            nn.Linear(8 * fine, coarse)
            for fine, coarse in itertools.pairwise((_SCAN_CHANNELS + 1, *widths))
        )
        self.ups = nn.ModuleList(
            nn.Linear(coarse, 8 * fine) for fine, coarse in itertools.pairwise(widths)
        )
        self.descent = nn.ModuleList(map(_stage, widths, blocks))
        self.ascent = nn.ModuleList(map(_stage, widths[:-1], blocks))
        last = nn.Linear(2 * widths[0], 8 * CHANNELS)
        nn.init.constant_(last.bias, -3.0)  # most of space is empty
        self.head = nn.Sequential(nn.Linear(widths[0], 2 * widths[0]), nn.SiLU(), last)

    def forward(self, scan: Voxels, seen_empty: Tensor) -> tuple[Tensor, Features]:
        """(scenes, x, y, z, CHANNELS) logits, from the scan's octants and a boolean volume."""
        embedded = self.embed(octants.features(scan.values))
        x = embedded.new_zeros(*seen_empty.shape, _SCAN_CHANNELS + 1)
        x[..., -1] = seen_empty
        x[(scan.grid.scene, *scan.grid.cells.T)] = functional.pad(embedded + 1, (0, 1))
        skips: list[Tensor] = []
        outputs: list[Tensor] = []
        for down, stage in zip(self.downs, self.descent, strict=True):
            first, *others = stage.children()
            x = bottom = first(down(fold(x)))
            for block in others:
                x = block(x)
            skips.append(x)
        for level in reversed(range(len(self.ups))):
            x = self.ascent[level](skips[level] + unfold(self.ups[level](x)))
            outputs.insert(0, x)
        return unfold(self.head(x)), Features(skips, bottom, outputs)

    def in_reach(self, scan: Voxels, shape: tuple[int, ...]) -> Tensor:
        """Which voxels of a (scenes, x, y, z) volume are near enough to the scan to be judged."""
        scenes, *sides = shape
        near = torch.zeros(
            scenes, *(side // REACH_CELL for side in sides), device=scan.values.device
        )
        near[(scan.grid.scene, *(scan.grid.cells // REACH_CELL).T)] = near.new_ones(())
        radius = self.settings.reach // REACH_CELL
        for axis in range(3):
            padding = [radius * (axis == other) for other in range(3)]
            widened = functional.pad(near, [side for side in padding[::-1] for _ in range(2)])
            near = functional.max_pool3d(widened, [2 * side + 1 for side in padding], 1)
        return functional.interpolate(near[:, None].byte(), scale_factor=REACH_CELL)[:, 0].bool()


def _stage(width: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(*(Block(width) for _ in range(blocks)))
