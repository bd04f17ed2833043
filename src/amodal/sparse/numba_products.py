# mypy: allow-untyped-defs
"""The CPU's matrix products over lists of pairs, built on one tile of sums held in registers.

The intrinsics stay beside their kernels, since numba's cache watches only a kernel's own file.
"""

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic


def tiles_for(triple: str, features: str) -> tuple[int, dict[int, int]]:
    """A processor's floats per vector, and the rows of its tile for each width in floats.

    A tile's sums, one row of the other matrix and a broadcast value must fit in the registers.
    """
    flags = features.split(",")
    if "+avx512f" in flags:  # 32 registers
        return 16, {64: 6, 48: 8, 32: 8, 16: 8}
    if triple.startswith(("aarch64", "arm64")):  # 32 registers
        return 4, {16: 5, 8: 8, 4: 8}
    if "+avx" in flags:  # 16 registers
        return 8, {16: 6, 8: 8}
    return 4, {8: 4, 4: 8}


# numba keys its cache by this same description, so a cached kernel always has these tiles.
_triple, _processor, _features = cpu_target.target_context.codegen().magic_tuple()
LANES, TILE_ROWS = tiles_for(_triple, _features)

# Zen 4 and later multiply a pair of bfloat16 in the time of one float. Others stay in float32.
MULTIPLIES_PAIRS = _processor.startswith("znver") and "+avx512bf16" in _features.split(",")

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Emitter:
    """Writes a tile's LLVM code. Arrays are C-contiguous, and `row` addresses their last axis."""

    def __init__(self, context, builder, signature, values):
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.intp)
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def row(self, array, index, column=0):
        length = cgutils.unpack_tuple(self.builder, array.shape)[-1]
        start = self.builder.gep(array.data, [self.builder.mul(index, length)])
        return self.shifted(start, column)

    def shifted(self, pointer, count):
        return self.builder.gep(pointer, [cgutils.intp_t(count) if type(count) is int else count])

    def index(self, array, position):
        value = self.builder.load(self.shifted(array.data, position))
        return self.builder.sext(value, cgutils.intp_t)

    def run_of(self, first, stop, count):
        """`count` indices from `first`. Past `stop` the last repeats, and stores the same sums."""
        last = self.builder.sub(stop, stop.type(1))
        run = [self.builder.add(first, first.type(step)) for step in range(count)]
        return [self.builder.select(self.builder.icmp_signed("<", i, last), i, last) for i in run]

    def each_tile(self, width):
        """Branch on the run-time `width`, yielding (rows, width) within each branch."""
        for columns, rows in TILE_ROWS.items():
            with self.builder.if_then(self.builder.icmp_signed("==", width, width.type(columns))):
                yield rows, columns

    def accumulate(self, sums, width, start, stop, operands, multiply_add):
        """For t from start to stop, with (a, b) = operands(t): sums[r][:width] += *a[r] * b[:]."""
        builder = self.builder
        homes = [self._vectors(pointer, width) for pointer in sums]
        tile = [
            [cgutils.alloca_once_value(builder, builder.load(home, align=4)) for home in row]
            for row in homes
        ]
        with cgutils.for_range(builder, stop, start=start) as loop:
            scalars, shared = operands(loop.index)
            vectors = [builder.load(address, align=4) for address in self._vectors(shared, width)]
            for scalar, registers in zip(scalars, tile, strict=True):
                factor = self._broadcast(builder.bitcast(builder.load(scalar), ir.FloatType()))
                for vector, total in zip(vectors, registers, strict=True):
                    builder.store(multiply_add(builder, factor, vector, builder.load(total)), total)
                _finish_first(builder, [builder.load(total) for total in registers])
            body = builder.block
        _forbid_unrolling(body.terminator)
        for row, registers in zip(homes, tile, strict=True):
            for home, total in zip(row, registers, strict=True):
                builder.store(builder.load(total), home, align=4)

    def _vectors(self, pointer, width):
        addresses = [self.shifted(pointer, column) for column in range(0, width, LANES)]
        return [self.builder.bitcast(address, _VECTOR.as_pointer()) for address in addresses]

    def _broadcast(self, scalar):
        single = self.builder.insert_element(_VECTOR(ir.Undefined), scalar, cgutils.int32_t(0))
        return self.builder.shuffle_vector(single, single, ir.VectorType(cgutils.int32_t, LANES)(0))


def _add_product(builder, a, b, total):
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", a, b, total)


def _add_pair_products(builder, a, b, total):
    """Each lane of `a` and `b` holds two bfloat16, and both products go into that lane's sum."""
    words = ir.VectorType(cgutils.int32_t, LANES)
    a, b = builder.bitcast(a, words), builder.bitcast(b, words)
    return _call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", total, a, b)


def _call(builder, name, *arguments):
    kind = ir.FunctionType(_VECTOR, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _finish_first(builder, sums):
    """An empty barrier, or LLVM loads every row's factor at once and runs out of x86 registers."""
    if _triple.startswith("x86"):
        kind = ir.FunctionType(ir.VoidType(), [_VECTOR] * len(sums))
        builder.asm(kind, "", "v," * len(sums) + "~{memory}", sums, side_effect=True)


def _forbid_unrolling(back_branch):
    """LLVM spills the sums to the stack when it unrolls a tile's loop."""
    module = back_branch.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, hint)  # a loop's node must name itself first
    back_branch.set_metadata("llvm.loop", loop)


@intrinsic
def _output_tile(_, out, x, panels, sources, targets, first, stop, panel_row, column, width):
    """out[target, column:][:width] += x[source] @ panels[panel_row:], for a tile of pairs."""
    multiply_add = _add_pair_products if x.dtype == types.int32 else _add_product

    def generate(context, builder, signature, values):
        emit = _Emitter(context, builder, signature, values)
        out, x, panels, sources, targets, first, stop, panel_row, column, width = emit.arguments
        c_in = builder.extract_value(x.shape, 1)
        panel = emit.row(panels, panel_row)
        for rows, columns in emit.each_tile(width):
            pairs = emit.run_of(first, stop, rows)
            sums = [emit.row(out, emit.index(targets, pair), column) for pair in pairs]
            inputs = [emit.row(x, emit.index(sources, pair)) for pair in pairs]

            def operands(channel, inputs=inputs, columns=columns):
                weights = emit.shifted(panel, builder.mul(channel, channel.type(columns)))
                return [emit.shifted(row, channel) for row in inputs], weights

            emit.accumulate(sums, columns, c_in.type(0), c_in, operands, multiply_add)

    return types.void(
        out, x, panels, sources, targets, first, stop, panel_row, column, width
    ), generate


@intrinsic
def _gradient_tile(_, total, x, grad, sources, targets, start, stop, channel, column, width):
    """total[channel:, column:] += outer(x[source, channel:], grad[target, column:]), for a tile."""

    def generate(context, builder, signature, values):
        emit = _Emitter(context, builder, signature, values)
        total, x, grad, sources, targets, start, stop, channel, column, width = emit.arguments
        for rows, columns in emit.each_tile(width):
            channels = emit.run_of(channel, builder.extract_value(x.shape, 1), rows)

            def operands(pair, channels=channels):
                source = emit.index(sources, pair)
                grads = emit.row(grad, emit.index(targets, pair), column)
                return [emit.row(x, source, channel) for channel in channels], grads

            sums = [emit.row(total, channel, column) for channel in channels]
            emit.accumulate(sums, columns, start, stop, operands, _add_product)

    return types.void(
        total, x, grad, sources, targets, start, stop, channel, column, width
    ), generate


@intrinsic
def claim(_, queue):
    """Take the next task's number from `queue`, atomically."""

    def generate(context, builder, signature, values):
        counter = context.make_array(queue)(context, builder, values[0]).data
        return builder.atomic_rmw("add", counter, cgutils.intp_t(1), "monotonic")

    return types.intp(queue), generate


@njit(cache=True, nogil=True)
def convolve(queue, out, x, panels, biases, add, relu, sources, targets, spans, tile_rows):
    """A task is one block of `out`. `panels` is (k, c_out / width, c_in, width).

    `biases` is the bias repeated for a block's rows, and `add` is like `out` or empty; both flat.
    `x` and `panels` are float32, or int32 that holds two input channels in bfloat16.
    """
    offsets, panel_count, c_in, width = panels.shape
    flat = out.reshape(-1)
    while True:
        block = claim(queue)
        if block >= queue[1]:
            return
        low = block * len(biases)
        sums, added = flat[low : low + len(biases)], add[low : low + len(biases)]
        for i in range(len(sums)):
            sums[i] = biases[i]
        for i in range(len(added)):
            sums[i] += added[i]
        for offset in range(offsets):
            start, stop = spans[block, offset, 0], spans[block, offset, 1]
            for panel in range(panel_count):
                row, column = (offset * panel_count + panel) * c_in, panel * width
                for first in range(start, stop, tile_rows):
                    _output_tile(out, x, panels, sources, targets, first, stop, row, column, width)
        if relu:
            for i in range(len(sums)):
                sums[i] = 0 if sums[i] < 0 else sums[i]


@njit(cache=True, nogil=True)
def weight_gradient(queue, partial, x, grad, sources, targets, spans, width, tile_rows):
    """A task is one offset's matrix in `partial` (splits, k, c_in, c_out), over one split."""
    splits, offsets, c_in, c_out = partial.shape
    while True:
        task = claim(queue)
        if task >= queue[1]:
            return
        split, offset = task // offsets, task % offsets
        total = partial[split, offset]
        total[:] = 0
        for block in range(split * len(spans) // splits, (split + 1) * len(spans) // splits):
            start, stop = spans[block, offset, 0], spans[block, offset, 1]
            for column in range(0, c_out, width):
                for row in range(0, c_in, tile_rows):
                    _gradient_tile(
                        total, x, grad, sources, targets, start, stop, row, column, width
                    )
