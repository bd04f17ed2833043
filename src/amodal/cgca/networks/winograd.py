# mypy: allow-untyped-defs
"""Dense 3×3×3 convolution by Winograd's minimal filtering, F(4×4×4, 3×3×3), on a CPU.

A tile of 4³ outputs takes 6³ products for each pair of channels in place of 4³ × 27: an eighth
(Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016). Along one axis,
y = Aᵀ[(G w) ⊙ (Bᵀ x)]. Volumes are (scenes, x, y, z, channels), in float32.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from amodal.sparse.numba_products import claim
from amodal.sparse.threads import share

_LANES = 16  # channels that are transformed together
_CHUNK = 4096  # tiles times channels in one product, which then stays in cache
_POINTS = (0, 0.625, -0.625, 1.5, -1.5)  # with infinity; they round less than 0, ±1 and ±2


def _vandermonde(columns: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, columns, increasing=True), np.eye(columns)[-1]])


_BT = np.linalg.inv(_vandermonde(6)).T.astype(np.float32, order="C")
_AT = _vandermonde(4).T.astype(np.float32, order="C")
_A = np.pad(_AT.T, [(0, 0), (1, 1)]).copy()  # reads a tile's outputs out of its 6³ window
_G = torch.from_numpy(np.kron(np.kron(*[_vandermonde(3)] * 2), _vandermonde(3))).float()


def suits(x: Tensor) -> bool:
    """Whether it beats the direct convolution. Transforming the weights costs about 40 tiles."""
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    cheap = 16 * (_count_tiles(x) + 40) < x[..., 0].numel()
    return plain and cheap and x.shape[-1] % _LANES == 0


class Convolve(torch.autograd.Function):
    """Of a volume, (channels, 27, channels) weights with the outputs first, and a bias."""

    @staticmethod
    def forward(context, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x := x.contiguous(), weight)
        return _convolve(x, weight.permute(1, 2, 0)).add_(bias)

    @staticmethod
    def backward(context, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (x, weight), gradient = context.saved_tensors, gradient.contiguous()
        width = x.shape[-1]
        sums = x.new_zeros(216, width, width)
        for first, inputs, outputs in _chunks(x):
            _to_tiles(x, _BT, first, inputs)
            _to_tiles(gradient, _A, first, outputs)
            sums.baddbmm_(outputs.mT, inputs)
        of_weight = (_G.T @ sums.flatten(1)).view(27, width, width).transpose(0, 1)
        of_x = _convolve(gradient, weight.transpose(0, 1).flip(0))
        return of_x, of_weight, gradient.sum((0, 1, 2, 3))


def _convolve(x: Tensor, weight: Tensor) -> Tensor:
    """`weight` is (27, inputs, outputs)."""
    transformed, y = (_G @ weight.flatten(1)).unflatten(1, weight.shape[1:]), torch.empty_like(x)
    for first, inputs, outputs in _chunks(x):
        _to_tiles(x, _BT, first, inputs)
        torch.bmm(inputs, transformed, out=outputs)
        share(_untile, outputs.shape[1], outputs.numpy(), _AT, first, y.numpy())
    return y


def _to_tiles(x: Tensor, matrix: np.ndarray, first: int, tiles: Tensor) -> None:
    share(_tile, tiles.shape[1], x.detach().numpy(), matrix, first, tiles.numpy())


def _count_tiles(x: Tensor) -> int:
    return len(x) * math.prod((side + 3) // 4 for side in x.shape[1:4])


def _chunks(x: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
    """The first tile of each run of tiles, and two (216, tiles, channels) buffers."""
    tiles, width = _count_tiles(x), x.shape[-1]
    # An odd count keeps a tile's 216 rows from falling into the same few lines of the cache.
    step = math.ceil(tiles / math.ceil(tiles * width / _CHUNK)) | 1
    buffers = x.new_empty(2, 216 * step * width)
    for first in range(0, tiles, step):
        count = min(step, tiles - first)
        inputs, outputs = buffers[:, : 216 * count * width].unflatten(1, (216, count, width))
        yield first, inputs, outputs


@intrinsic
def _transform(typing, matrix, source, start, stride, target, to, step):
    """target[to + r·step] = Σ matrix[r, c] · source[start + c·stride], for _LANES floats at once.

    Offsets are in floats, and the matrix has six columns. Source and target may be the same.
    """

    def generate(context, builder, signature, values):
        matrix, source, target = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1, 4)
        )
        start, stride, to, step = (values[i] for i in (2, 3, 5, 6))
        vector, index = ir.VectorType(ir.FloatType(), _LANES), cgutils.intp_t
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None)

        def pointer(array, first, stride, count):
            return builder.gep(array.data, [builder.add(first, builder.mul(stride, count))])

        def vector_at(*where):
            return builder.bitcast(pointer(*where), vector.as_pointer())

        inputs = [
            builder.load(vector_at(source, start, stride, index(c)), align=4) for c in range(6)
        ]
        with cgutils.for_range(builder, builder.extract_value(matrix.shape, 0)) as row:
            total = None
            for column, value in enumerate(inputs):
                factor = builder.load(pointer(matrix, index(column), index(6), row.index))
                factor = builder.insert_element(vector(ir.Undefined), factor, index(0))
                factor = builder.shuffle_vector(factor, factor, everywhere)
                term = builder.fmul(factor, value, flags=["contract"])
                total = term if total is None else builder.fadd(total, term, flags=["contract"])
            builder.store(total, vector_at(target, to, step, row.index), align=4)

    size = types.intp
    return types.void(matrix, source, size, size, target, size, size), generate


@njit(cache=True, error_model="numpy")
def _corner(tile: int, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    ny, nz = (shape[2] + 3) // 4, (shape[3] + 3) // 4
    scene, tile = divmod(tile, (shape[1] + 3) // 4 * ny * nz)
    return scene, tile // (ny * nz) * 4, tile // nz % ny * 4, tile % nz * 4


@njit(cache=True, nogil=True, error_model="numpy")
def _tile(queue, volume, matrix, first, tiles):
    """Transform the 6³ window round each tile along z, y and x. Outside the volume it is zero."""
    _, nx, ny, nz, width = volume.shape
    window, row, flat = np.empty(216 * width, np.float32), tiles[0].size, volume.reshape(-1)
    while True:
        tile = claim(queue)
        if tile >= queue[1]:
            return
        scene, x, y, z = _corner(first + tile, volume.shape)
        for line in range(36):
            i, j, to = x + line // 6 - 1, y + line % 6 - 1, 6 * line * width
            source, start = flat, (((scene * nx + i) * ny + j) * nz + z - 1) * width
            if not (0 <= i < nx and 0 <= j < ny):
                window[to : to + 6 * width] = 0
                continue
            low, high = width * (z == 0), width * min(6, nz - z + 1)
            if high - low < 6 * width:
                window[to : to + 6 * width] = 0
                _copy(flat[start + low : start + high], window[to + low :])
                source, start = window, to
            for c in range(0, width, _LANES):
                _transform(matrix, source, start + c, width, window, to + c, width)
        for i in range(6):
            for at in range(36 * i * width, (36 * i + 6) * width, _LANES):
                _transform(matrix, window, at, 6 * width, window, at, 6 * width)
        for line in range(36):
            for c in range(0, width, _LANES):
                to = line * row + tile * width + c
                _transform(matrix, window, line * width + c, 36 * width, tiles, to, 36 * row)


@njit(cache=True, error_model="numpy")
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@njit(cache=True, nogil=True, error_model="numpy")
def _untile(queue, tiles, matrix, first, volume):
    """Transform each tile's products back, and keep what lies within the volume."""
    _, nx, ny, nz, width = volume.shape
    window, row = np.empty(144 * width, np.float32), tiles[0].size
    while True:
        tile = claim(queue)
        if tile >= queue[1]:
            return
        scene, x, y, z = _corner(first + tile, volume.shape)
        clipped = matrix[: nz - z]
        for line in range(36):
            for c in range(0, width, _LANES):
                start = line * row + tile * width + c
                _transform(matrix, tiles, start, 36 * row, window, line * width + c, 36 * width)
        for i in range(min(4, nx - x)):
            for at in range(36 * i * width, (36 * i + 6) * width, _LANES):
                _transform(matrix, window, at, 6 * width, window, at, 6 * width)
            for j in range(min(4, ny - y)):
                start = (36 * i + 6 * j) * width
                to = (((scene * nx + x + i) * ny + y + j) * nz + z) * width
                for c in range(0, width, _LANES):
                    _transform(clipped, window, start + c, width, volume, to + c, width)
