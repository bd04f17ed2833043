"""The one autograd function behind every layer and back end."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from amodal.sparse.backends import backend_for
from amodal.sparse.kernel_map import KernelMap


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor, pairs: KernelMap, add: Tensor | None, relu: bool
) -> Tensor:
    """relu(convolution + bias + add), for a `weight` of shape (k * c_in, c_out)."""
    # The kernels trust these shapes and would read out of bounds.
    _check("x", x, (len(pairs.source), len(weight) // len(pairs.steps)), weight.device)
    if add is not None:
        _check("add", add, (len(pairs.target), len(bias)), weight.device)
    if not pairs.source.device == pairs.target.device == x.device:
        raise ValueError(f"x is on {x.device}, but its grid is not")
    device_type = x.device.type
    if torch.is_autocast_enabled(device_type):
        dtype = torch.get_autocast_dtype(device_type)
        x, add = x.to(dtype), None if add is None else add.to(dtype)
    return _Convolution.apply(x, weight, bias, add, pairs, relu)


def _check(name: str, rows: Tensor, shape: tuple[int, int], device: torch.device) -> None:
    if rows.shape != shape or rows.device != device:
        found = f"{tuple(rows.shape)} on {rows.device}"
        raise ValueError(f"{name} must be {shape} on {device}, not {found}")


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        add: Tensor | None,
        pairs: KernelMap,
        relu: bool,
    ) -> Tensor:
        ctx.backend, ctx.pairs = backend_for(x), pairs
        matrices = weight.unflatten(0, (-1, x.shape[1]))
        out = ctx.backend.convolve(x, matrices, pairs, bias, add, relu)
        ctx.save_for_backward(x, weight, out if relu else None)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, rectified = ctx.saved_tensors
        needs_x, needs_weight, needs_bias, needs_add = ctx.needs_input_grad[:4]
        if rectified is not None:
            grad = torch.ops.aten.threshold_backward(grad, rectified, 0)
        grad = grad.contiguous()
        matrices = weight.unflatten(0, (-1, x.shape[1]))
        return (
            ctx.backend.convolve(grad, matrices.mT, ctx.pairs.transposed()) if needs_x else None,
            ctx.backend.weight_gradient(x, grad, ctx.pairs).flatten(0, 1) if needs_weight else None,
            grad.sum(0, dtype=weight.dtype) if needs_bias else None,
            grad if needs_add else None,
            None,
            None,
        )
