"""Sparse convolutions as torch modules. Each returns relu(convolution + bias + add)."""

import math

import torch
from torch import Tensor, nn

from amodal.sparse.convolution import convolve
from amodal.sparse.grid import Grid
from amodal.sparse.keys import Offsets, cube


class _Layer(nn.Module):
    """`weight` stacks one (c_in, c_out) matrix for each offset, so that Muon can train it."""

    def __init__(self, c_in: int, c_out: int, offsets: Offsets, stride: int = 1) -> None:
        super().__init__()
        self.offsets = offsets
        # A surface fills about one slice of a kernel, and upsampling shares that among children.
        occupied = max(1.0, len(offsets) ** (2 / 3) / stride**2)
        deviation = math.sqrt(2 / (occupied * c_in))
        self.weight = nn.Parameter(deviation * torch.randn(len(offsets) * c_in, c_out))
        self.bias = nn.Parameter(torch.zeros(c_out))

    def extra_repr(self) -> str:
        count = len(self.offsets)
        return f"{len(self.weight) // count}, {len(self.bias)}, offsets={count}"


def _window(size: int) -> Offsets:
    return cube(-((size - 1) // 2), size // 2)


class Submanifold(_Layer):
    """A convolution whose output has the voxels of its input (Graham and van der Maaten 2017)."""

    def __init__(self, c_in: int, c_out: int, size: int = 3) -> None:
        super().__init__(c_in, c_out, _window(size))

    def forward(
        self, x: Tensor, grid: Grid, *, add: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        return convolve(x, self.weight, self.bias, grid.map_from(grid, self.offsets), add, relu)


class Down(_Layer):
    """A convolution of stride 2, from the rows of `grid` to those of `grid.coarser`."""

    def __init__(self, c_in: int, c_out: int, size: int = 2) -> None:
        super().__init__(c_in, c_out, _window(size))

    def forward(
        self, x: Tensor, grid: Grid, *, add: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        return convolve(x, self.weight, self.bias, grid.map_to_coarser(self.offsets), add, relu)


class Up(_Layer):
    """The transpose of `Down`, from the rows of `grid.coarser` to those of `grid`."""

    def __init__(self, c_in: int, c_out: int, size: int = 2) -> None:
        super().__init__(c_in, c_out, _window(size), stride=2)

    def forward(
        self, x: Tensor, grid: Grid, *, add: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        pairs = grid.map_to_coarser(self.offsets).transposed()
        return convolve(x, self.weight, self.bias, pairs, add, relu)


class Onto(_Layer):
    """A convolution between two grids: each target cell sums over `source` at cell + offset."""

    def __init__(self, c_in: int, c_out: int, offsets: Offsets) -> None:
        super().__init__(c_in, c_out, offsets)

    def forward(
        self,
        x: Tensor,
        source: Grid,
        target: Grid,
        *,
        add: Tensor | None = None,
        relu: bool = False,
    ) -> Tensor:
        return convolve(x, self.weight, self.bias, target.map_from(source, self.offsets), add, relu)
