"""Between surfaces and sparse voxel embeddings.

By default the decoder gives the vector to the nearest surface. Unlike an unsigned distance it
passes smoothly through a surface, and unlike a signed one it needs no inside.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from amodal.cgca.networks import octants
from amodal.cgca.networks.voxels import Voxels
from amodal.cgca.settings import AutoencoderSettings
from amodal.sparse import Down, Grid, Onto, Submanifold, cube, pack

_FREQUENCY = 3.0
# The corners of a tetrahedron, in voxels, at which a distance is compared to find its slope.
_PROBES = 0.05 * torch.tensor([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


class _Sine(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (_FREQUENCY * x).sin()


class Perceptron(nn.Module):
    """A residual MLP."""

    def __init__(
        self, inputs: int, width: int, blocks: int, outputs: int, sine: bool = False
    ) -> None:
        super().__init__()
        bend = _Sine() if sine else nn.ReLU()
        self.first = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(bend, nn.Linear(width, width), bend, nn.Linear(width, width))
            for _ in range(blocks)
        )
        self.last = nn.Linear(width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for block in self.blocks:
            x = x + block(x)
        return self.last(x)


class Encoder(nn.Module):
    """A local PointNet: one latent code from the points of each voxel.

    Points do not say which side is inside. So for a signed field, the truth's octants have a fifth
    byte, which is 1 where their centre is inside. A scan's have none.
    """

    def __init__(self, settings: AutoencoderSettings) -> None:
        super().__init__()
        width = settings.width
        self.each = nn.Sequential(
            nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.pooled = Perceptron(width, width, settings.blocks, settings.code)
        if settings.field == "signed":
            self.sides = nn.Linear(8, width)

    def forward(self, summary: Voxels) -> Voxels:
        points, present = octants.local_points(summary.values[..., :4])
        mean = (self.each(points) * present).sum(1) / present.sum(1).clamp(min=1)
        if summary.values.shape[-1] > 4:
            mean = mean + self.sides(summary.values[..., 4] - 0.5)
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
        """Vectors, in voxels, at positions `within` [0, 1]³ of the cells `rows`."""
        found = self.values(rows, within)
        if found.shape[1] == 3:
            return found
        probes = _PROBES.to(within.device)
        with torch.autocast(within.device.type, enabled=False):  # the differences are small
            slopes = torch.cat([self.values(rows, within + probe) for probe in probes], 1) @ probes
        return -found * functional.normalize(slopes)

    def values(self, rows: Tensor, within: Tensor) -> Tensor:
        """What the decoder itself gives: (n, 3) vectors, or (n, 1) distances of at most a voxel."""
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
        outputs, sine = 3 if settings.field == "vector" else 1, settings.activation == "sine"
        self.head: nn.Module = Perceptron(settings.features, width, settings.blocks, outputs, sine)
        if settings.field != "vector":
            squash = nn.Tanh() if settings.field == "signed" else nn.Sigmoid()
            self.head = nn.Sequential(self.head, squash)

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


class NoCodes(nn.Module):
    """The discrete GCA's encoder."""

    def forward(self, summary: Voxels) -> Voxels:
        return Voxels(summary.grid, torch.empty(len(summary.grid), 0, device=summary.values.device))


class Cubes(nn.Module):
    """The discrete GCA's decoder: all of an occupied cell is surface."""

    def forward(self, embedding: Voxels) -> Field:
        corners = embedding.grid.keys.new_zeros(len(embedding.grid), 8)
        level = _Level(embedding.grid, corners, embedding.values.new_zeros(1, 3))
        return Field([level], nn.Identity())
