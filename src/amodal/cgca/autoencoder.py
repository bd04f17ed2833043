"""Between surfaces and sparse voxel embeddings.

The decoder gives the vector to the nearest surface. Unlike an unsigned distance it passes
smoothly through a surface, and unlike a signed one it needs no watertight meshes.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from amodal.cgca import octants
from amodal.cgca.settings import AutoencoderSettings
from amodal.cgca.voxels import Voxels
from amodal.sparse import Down, Grid, Onto, Submanifold, cube, pack


class Perceptron(nn.Module):
    """A residual MLP."""

    def __init__(self, inputs: int, width: int, blocks: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(blocks)
        )
        self.last = nn.Linear(width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for block in self.blocks:
            x = x + block(x)
        return self.last(x)


class Encoder(nn.Module):
    """A local PointNet: one latent code from the points of each voxel."""

    def __init__(self, settings: AutoencoderSettings) -> None:
        super().__init__()
        width = settings.width
        self.each = nn.Sequential(
            nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.pooled = Perceptron(width, width, settings.blocks, settings.code)

    def forward(self, summary: Voxels) -> Voxels:
        points, present = octants.local_points(summary.values)
        mean = (self.each(points) * present).sum(1) / present.sum(1).clamp(min=1)
        return Voxels(summary.grid, self.pooled(mean).float())


@dataclass(frozen=True)
class _Level:
    grid: Grid
    corners: Tensor  # (n, 8) rows of `features`
    features: Tensor


@dataclass(frozen=True)
class Field:
    """A decoded embedding: the vector to the nearest surface, anywhere in its occupied cells."""

    levels: list[_Level]
    head: nn.Module

    def __call__(self, rows: Tensor, within: Tensor) -> Tensor:
        """Vectors, in voxels, at places `within` [0, 1]³ of the cells `rows`."""
        total = _interpolate(self.levels[0], rows, within)
        for finer, level in zip(self.levels, self.levels[1:], strict=False):
            cells = finer.grid.cells[rows]
            rows = level.grid.find(pack(cells >> 1, finer.grid.scene[rows]))
            within = ((cells & 1) + within) / 2
            total = total + _interpolate(level, rows, within)
        return self.head(total).float()


def _interpolate(level: _Level, rows: Tensor, within: Tensor) -> Tensor:
    x, y, z = torch.stack([1 - within.T, within.T], 1)
    weights = (x[:, None, None] * y[:, None] * z).flatten(0, 2).T
    return functional.embedding_bag(
        level.corners[rows], level.features, per_sample_weights=weights.contiguous(), mode="sum"
    )


class Decoder(nn.Module):
    """Sparse convolutions, trilinear interpolation at each level, and an MLP.

    Features sit on the cells' corners, not their centres: all eight then exist around any query,
    and interpolation is exact for a plane.
    """

    def __init__(self, settings: AutoencoderSettings) -> None:
        super().__init__()
        width, levels = settings.width, settings.levels
        self.context = Submanifold(settings.code, width)
        self.downs = nn.ModuleList(Down(width, width) for _ in range(levels - 1))
        self.spreads = nn.ModuleList(
            Onto(width, settings.features, cube(-1, 0)) for _ in range(levels)
        )
        self.head = Perceptron(settings.features, width, settings.blocks, 3)

    def forward(self, embedding: Voxels) -> Field:
        grid, levels = embedding.grid, []
        x = self.context(embedding.values, grid, relu=True)
        for depth, spread in enumerate(self.spreads):
            if depth:
                x, grid = self.downs[depth - 1](x, grid, relu=True), grid.coarser
            corners = grid.dilate(cube(0, 1))
            features = spread(x, grid, corners).float()
            levels.append(_Level(grid, grid.neighbours(corners, cube(0, 1)), features))
        return Field(levels, self.head)
