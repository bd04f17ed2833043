"""The CUDA back end: implicit matrix products over the neighbour table, with no host syncs."""

from functools import cache

import torch
from torch import Tensor

from amodal.sparse import triton_kernels as kernels
from amodal.sparse.kernel_map import KernelMap
from amodal.sparse.reference_backend import dilate, unique

__all__ = ["convolve", "dilate", "table", "unique", "weight_gradient"]

SEARCH_ROWS = 512
OUTPUT_ROWS = 128
GRADIENT_ROWS = 64
GRADIENT_PROGRAMS = 1024  # several for each multiprocessor of the largest GPUs
MIN_BLOCKS_PER_SPLIT = 8


def table(pairs: KernelMap) -> Tensor:
    offsets, sources, targets = pairs.steps.shape[0], pairs.source.shape[0], pairs.target.shape[0]
    rows = pairs.target.new_empty((offsets, targets), dtype=torch.int32)
    if sources == 0 or targets == 0:
        return rows.fill_(-1)
    with torch.cuda.device_of(rows):
        kernels.search[_blocks(targets, SEARCH_ROWS), offsets](
            pairs.source, pairs.target, pairs.steps, rows,
            pairs.sign, sources, targets, sources.bit_length(), SEARCH_ROWS,
        )  # fmt: skip
    return rows


def convolve(
    x: Tensor,
    weight: Tensor,
    pairs: KernelMap,
    bias: Tensor | None = None,
    add: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    offsets, c_in, c_out = weight.shape
    targets = pairs.target.shape[0]
    out = x.new_empty(targets, c_out)
    if targets == 0:
        return out
    # Every block reads all the weights, so casting them once halves that traffic.
    weight = weight.to(x.dtype, memory_format=torch.contiguous_format).contiguous()
    bias = _zeros(c_out, x.device) if bias is None else bias.float()
    added = out if add is None else add.to(x.dtype).contiguous()
    width = _width(c_out, x.dtype)
    depth = _width(64 if c_in % 64 == 0 else 32, x.dtype)
    with torch.cuda.device_of(x):
        kernels.convolve[_blocks(targets, OUTPUT_ROWS), _blocks(c_out, width)](
            x.contiguous(), weight, bias, added, out, pairs.layout(table),
            targets, offsets, c_in, c_out, int(add is not None), int(relu),
            OUTPUT_ROWS, depth, width, num_warps=_warps(width),
        )  # fmt: skip
    return out


def weight_gradient(x: Tensor, grad: Tensor, pairs: KernelMap) -> Tensor:
    offsets, c_in, (targets, c_out) = pairs.steps.shape[0], x.shape[1], grad.shape
    if targets == 0:
        return x.new_zeros((offsets, c_in, c_out), dtype=torch.float32)
    width = _width(max(c_in, c_out), x.dtype)
    tiles = _blocks(c_in, width) * _blocks(c_out, width)
    blocks = _blocks(targets, GRADIENT_ROWS)
    per_split = max(MIN_BLOCKS_PER_SPLIT, _blocks(blocks * offsets * tiles, GRADIENT_PROGRAMS))
    splits = _blocks(blocks, per_split)
    # Partial sums instead of atomics keep the result the same from run to run.
    partial = x.new_empty((splits, offsets, c_in, c_out), dtype=torch.float32)
    with torch.cuda.device_of(x):
        kernels.weight_gradient[offsets, tiles, splits](
            x.contiguous(), grad, partial, pairs.layout(table),
            targets, per_split, c_in, c_out, GRADIENT_ROWS, width, num_warps=_warps(width),
        )  # fmt: skip
    return partial.sum(0)


def _width(channels: int, dtype: torch.dtype) -> int:
    """One of three tile widths. Full precision has no tensor cores to feed, so it keeps to one."""
    if channels <= 32 or dtype == torch.float32:
        return 32
    return 64 if channels <= 64 else 128


def _warps(width: int) -> int:
    """Enough warps for the tile of sums to stay in registers."""
    return 8 if width > 64 else 4


def _blocks(count: int, size: int) -> int:
    return -(-count // size)


@cache
def _zeros(count: int, device: torch.device) -> Tensor:
    return torch.zeros(count, dtype=torch.float32, device=device)
