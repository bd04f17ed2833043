"""Two sparse U-Nets for the transition kernel: a light one, and that of the paper's figure 8."""

import itertools

import torch
from torch import Tensor, nn

from amodal.cgca.settings import UNetSettings
from amodal.sparse import Down, Grid, Submanifold, Up

# For each level of the published network, finest first: the size of its strided kernel, its
# channels and its residual blocks.
_DESCENT = ((5, 32, 2), (5, 64, 3), (3, 128, 4), (3, 256, 6))
_ASCENT = ((5, 96, 2), (3, 96, 2), (3, 128, 2), (3, 256, 2))
_STEM = 32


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


class LightUNet(nn.Module):
    """Its strided kernels are 2×2×2, and its skips are added."""

    def __init__(self, settings: UNetSettings) -> None:
        super().__init__()
        widths, blocks = settings.widths, settings.blocks
        steps = list(itertools.pairwise(widths))
        self.outputs = widths[0]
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


class _Resizing(nn.Module):
    """A stage whose first block changes the number of channels."""

    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        super().__init__()
        self.first, self.second = Submanifold(inputs, width), Submanifold(width, width)
        self.second.weight.data *= 0.1
        self.shortcut = nn.Linear(inputs, width)
        self.rest = _Stage(width, blocks - 1)

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        x = self.second(self.first(x, grid, relu=True), grid, add=self.shortcut(x), relu=True)
        return self.rest(x, grid)


class PublishedUNet(nn.Module):
    """Its skips are concatenated. It leaves out the paper's batch normalisation."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.outputs = _ASCENT[0][1]
        self.stem = Submanifold(inputs, _STEM, 7)
        self.downs, self.descent, self.ups, self.ascent = (nn.ModuleList() for _ in range(4))
        skips = [_STEM, *(width for _, width, _ in _DESCENT)]
        for skip, (size, width, blocks) in zip(skips, _DESCENT, strict=False):
            self.downs.append(Down(skip, skip, size))
            self.descent.append(_Resizing(skip, width, blocks))
        below = [*(width for _, width, _ in _ASCENT[1:]), skips[-1]]
        for skip, coarse, (size, width, blocks) in zip(skips, below, _ASCENT, strict=False):
            self.ups.append(Up(coarse, width, size))
            self.ascent.append(_Resizing(width + skip, width, blocks))

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        x, skips = self.stem(x, grid, relu=True), []
        for down, stage in zip(self.downs, self.descent, strict=True):
            skips.append((x, grid))
            x, grid = stage(down(x, grid, relu=True), grid.coarser), grid.coarser
        for level, (skip, grid) in reversed(list(enumerate(skips))):
            x = self.ascent[level](torch.cat([self.ups[level](x, grid, relu=True), skip], 1), grid)
        return x
