"""Muon (Jordan et al. 2024), with all matrices of one height orthogonalised together.

torch.optim.Muon takes them one by one, and on a GPU its launches cost as much as the whole model.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from amodal.cgca.device import has_bfloat16

_MOMENTUM = 0.95
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with updates scaled to the size of AdamW's so that one rate suits both."""

    def __init__(self, matrices: list[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_height = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_height[min(weight.shape)].append(weight)
        for weights in by_height.values():
            self._step(weights, group["lr"], group["weight_decay"])

    def _step(self, weights: list[Any], rate: float, decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        directions = torch._foreach_lerp(gradients, momenta, _MOMENTUM)
        # Columns of zeros stay zero and change nothing, so narrower matrices are padded.
        tall = [matrix if len(matrix) > matrix.shape[1] else matrix.T for matrix in directions]
        stack = torch.nn.utils.rnn.pad_sequence(tall, batch_first=True).mT
        torch._foreach_mul_(weights, 1 - rate * decay)
        for weight, update in zip(weights, _orthogonalise(stack), strict=True):
            length = max(weight.shape)
            update = update[:, :length].T if length > weight.shape[1] else update[:, :length]
            weight.add_(update, alpha=-0.2 * rate * length**0.5)


def _orthogonalise(stack: Tensor) -> Tensor:
    """Newton–Schulz iterations, which bring every singular value near 1."""
    a, b, c = _QUINTIC
    x = stack / stack.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    x = x.bfloat16() if has_bfloat16(x.device) else x
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
