"""The CPU back end. It sums in float32, and its results do not depend on the thread count."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from amodal.sparse import numba_products as products
from amodal.sparse import numba_walks as walks
from amodal.sparse.kernel_map import KernelMap
from amodal.sparse.threads import share

BLOCK_ROWS = 256  # a block's sums and inputs stay in the second-level cache
BLOCKS_PER_SPLIT = 16
MAX_SPLITS = 16


class _PairLists(NamedTuple):
    """The rows of each pair, grouped by block of target rows and then by offset."""

    sources: NDArray[np.int32]
    targets: NDArray[np.int32]
    spans: NDArray[np.int64]  # (blocks, k, 2): where each group starts and stops


def unique(keys: Tensor) -> Tensor:
    return torch.unique_consecutive(torch.from_numpy(np.sort(keys.numpy())))


def dilate(keys: Tensor, steps: Tensor) -> Tensor:
    if len(keys) == 0 or len(steps) == 0:
        return keys[:0]
    columns, step_runs = walks.runs_of(keys.numpy()), walks.runs_of(np.sort(steps.numpy()))
    return torch.from_numpy(walks.dilate_runs(columns, step_runs))


def table(pairs: KernelMap) -> Tensor:
    rows = np.full((len(pairs.steps), len(pairs.target)), -1, np.int32)
    walks.fill_table(rows, *pairs.layout(_pair_lists))
    return torch.from_numpy(rows)


def convolve(
    x: Tensor,
    weight: Tensor,
    pairs: KernelMap,
    bias: Tensor | None = None,
    add: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    lists, c_out = pairs.layout(_pair_lists), weight.shape[2]
    columns, width = _columns_and_width(c_out)
    panels = _padded(weight, columns).unflatten(2, (-1, width)).transpose(1, 2)
    if x.dtype == torch.bfloat16 and products.MULTIPLIES_PAIRS and x.shape[1] % 2 == 0:
        factors = _paired(x, axis=1), _paired(panels, axis=2)
    else:
        factors = _array(x), _array(panels)
    biases = np.zeros((BLOCK_ROWS, columns), np.float32)
    if bias is not None:
        biases[:, :c_out] = _array(bias)
    added = np.empty(0, np.float32) if add is None else _array(_padded(add, columns)).ravel()
    out = torch.empty(len(pairs.target), columns, dtype=torch.float32)
    share(
        products.convolve, len(lists.spans), out.numpy(), *factors,
        biases.ravel(), added, bool(relu), *lists, products.TILE_ROWS[width],
    )  # fmt: skip
    # Autograd forbids changing an output in place if it is a view, even of a whole tensor.
    return out.to(x.dtype) if columns == c_out else out[:, :c_out].to(x.dtype, copy=True)


def weight_gradient(x: Tensor, grad: Tensor, pairs: KernelMap) -> Tensor:
    lists, offsets, c_out = pairs.layout(_pair_lists), len(pairs.steps), grad.shape[1]
    columns, width = _columns_and_width(c_out)
    splits = min(MAX_SPLITS, 1 + len(lists.spans) // BLOCKS_PER_SPLIT)
    partial = torch.empty(splits, offsets, x.shape[1], columns, dtype=torch.float32)
    share(
        products.weight_gradient, splits * offsets, partial.numpy(), _array(x),
        _array(_padded(grad, columns)), *lists, width, products.TILE_ROWS[width],
    )  # fmt: skip
    return torch.from_numpy(partial.numpy().sum(0))[:, :, :c_out]


def _pair_lists(pairs: KernelMap) -> _PairLists:
    source = np.append(pairs.source.numpy(), [walks.END] * walks.LOOKAHEAD)
    target, steps = pairs.target.numpy(), pairs.sign * pairs.steps.numpy()
    # Room for every possible pair costs nothing, as pages that stay untouched are never mapped.
    sources, targets = np.empty((2, len(steps) * len(target)), np.int32)
    spans = np.empty((-(-len(target) // BLOCK_ROWS), len(steps), 2), np.int64)
    walks.list_pairs(source, target, steps, steps.argsort(), BLOCK_ROWS, sources, targets, spans)
    return _PairLists(sources, targets, spans)


def _columns_and_width(channels: int) -> tuple[int, int]:
    """`channels` rounded up to whole vectors, and the widest tile that divides that."""
    columns = channels + -channels % products.LANES
    return columns, max(width for width in products.TILE_ROWS if columns % width == 0)


def _padded(values: Tensor, columns: int) -> Tensor:
    missing = columns - values.shape[-1]
    return functional.pad(values, (0, missing)) if missing else values


def _paired(values: Tensor, axis: int) -> NDArray:
    """`values` in bfloat16, with each two neighbours along `axis` in one int32."""
    pairs = values.detach().unflatten(axis, (-1, 2)).movedim(axis + 1, -1)
    return pairs.bfloat16().contiguous().view(torch.int32).numpy()[..., 0]


def _array(values: Tensor) -> NDArray:
    return values.detach().float().contiguous().numpy()
