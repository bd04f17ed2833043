"""The layers of the dense networks. Volumes are (scenes, x, y, z, channels)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from amodal.cgca.networks import winograd


class Convolution(nn.Module):
    """3×3×3. The weight is a matrix, as Muon needs."""

    def __init__(self, width: int, gain: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, 27 * width) * gain / (27 * width) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        if winograd.suits(x):
            return winograd.Convolve.apply(x, self.weight.unflatten(1, (27, -1)), self.bias)
        weight = self.weight.view(len(self.weight), 3, 3, 3, -1).movedim(-1, 1)
        return functional.conv3d(x.movedim(-1, 1), weight, self.bias, padding=1).movedim(1, -1)


class Block(nn.Module):
    """A residual block. It starts near the identity, which stands in for normalisation."""

    def __init__(self, width: int, conditions: int = 0) -> None:
        super().__init__()
        self.first, self.second = Convolution(width, 1.5), Convolution(width, 0.2)
        if conditions:
            self.modulation = zeroed(nn.Linear(conditions, 2 * width))

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        """A vector for each scene scales and shifts the channels (FiLM, Perez et al. 2018)."""
        inner = self.first(functional.silu(x))
        if condition is not None:
            gain, shift = self.modulation(condition)[:, None, None, None].chunk(2, -1)
            inner = torch.addcmul(shift, inner, 1 + gain)
        return x + self.second(functional.silu(inner))


def zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def fold(x: Tensor) -> Tensor:
    """Space to depth: each 2×2×2 block becomes one cell with eight times the channels."""
    n, a, b, c, width = x.shape
    blocks = x.reshape(n, a // 2, 2, b // 2, 2, c // 2, 2 * width)
    return blocks.permute(0, 1, 3, 5, 2, 4, 6).flatten(4)


def unfold(x: Tensor) -> Tensor:
    n, a, b, c, width = x.shape
    blocks = x.reshape(n, a, b, c, 2, 2, width // 4)
    return blocks.permute(0, 1, 4, 2, 5, 3, 6).reshape(n, 2 * a, 2 * b, 2 * c, width // 8)
