"""The plain torch back end, for any device. It gathers one offset at a time to bound memory."""

import torch
from torch import Tensor

from amodal.sparse.kernel_map import KernelMap
from amodal.sparse.keys import find


def unique(keys: Tensor) -> Tensor:
    return torch.unique(keys)


def dilate(keys: Tensor, steps: Tensor) -> Tensor:
    return torch.unique(steps[:, None] + keys)


def table(pairs: KernelMap) -> Tensor:
    rows = pairs.target.new_empty((len(pairs.steps), len(pairs.target)), dtype=torch.int32)
    for offset, step in enumerate(pairs.steps):
        rows[offset] = find(pairs.source, pairs.target + pairs.sign * step)
    return rows


def convolve(
    x: Tensor,
    weight: Tensor,
    pairs: KernelMap,
    bias: Tensor | None = None,
    add: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    out = weight.new_zeros(len(pairs.target), weight.shape[2])
    with torch.autocast(x.device.type, enabled=False):
        for matrix, (source, target) in zip(weight, pairs.layout(_pair_lists), strict=True):
            out.index_add_(0, target, x[source].to(weight.dtype) @ matrix)
    if bias is not None:
        out += bias
    if add is not None:
        out += add
    return (out.relu_() if relu else out).to(x.dtype)


def weight_gradient(x: Tensor, grad: Tensor, pairs: KernelMap) -> Tensor:
    precise = torch.promote_types(x.dtype, torch.float32)
    return torch.stack(
        [
            x[source].T.to(precise) @ grad[target].to(precise)
            for source, target in pairs.layout(_pair_lists)
        ]
    )


def _pair_lists(pairs: KernelMap) -> list[tuple[Tensor, Tensor]]:
    """For each offset, the source and target rows of its pairs."""
    sources = table(pairs)
    targets = [torch.nonzero(rows >= 0)[:, 0] for rows in sources]
    return [(rows[target], target) for rows, target in zip(sources, targets, strict=True)]
