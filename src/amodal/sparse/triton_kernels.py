# mypy: allow-untyped-defs
"""The GPU kernels. Counts of rows and offsets, and the epilogue's switches, are run-time values,
so that one compilation serves many layers. Channel counts specialise only on multiples of 16.
"""

import triton
import triton.language as tl


@triton.jit(
    do_not_specialize=["sign", "sources", "targets", "halvings"],
    do_not_specialize_on_alignment=["source", "target"],
)
def search(source, target, steps, table, sign, sources, targets, halvings, ROWS: tl.constexpr):
    """Fill a block of one offset's table row by binary search. `source` must not be empty."""
    offset = tl.program_id(1).to(tl.int64)
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    inside = rows < targets
    wanted = tl.load(target + rows, mask=inside, other=0) + sign * tl.load(steps + offset)
    low = tl.zeros((ROWS,), tl.int32)
    for halving in range(halvings):
        probe = tl.minimum(low + (1 << (halvings - 1 - halving)), sources - 1)
        low = tl.where(tl.load(source + probe) <= wanted, probe, low)
    found = tl.where(tl.load(source + low) == wanted, low, -1)
    tl.store(table + offset * targets + rows, found, mask=inside)


@triton.jit(do_not_specialize=["targets", "offsets", "has_add", "relu"])
def convolve(
    x, weight, bias, add, out, table, targets, offsets, c_in, c_out, has_add, relu,
    ROWS: tl.constexpr, DEPTH: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    """One tile of the output, as a product of depth offsets * c_in over gathered rows."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)
    row_inside, column_inside = rows < targets, columns < c_out
    chunks = tl.cdiv(c_in, DEPTH)
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for step in range(offsets * chunks):  # one flat loop, which the compiler can pipeline
        offset = tl.cast(step // chunks, tl.int64)
        channels = (step % chunks) * DEPTH + tl.arange(0, DEPTH)
        source = tl.load(table + offset * targets + rows, mask=row_inside, other=-1)
        gathered = tl.load(
            x + source.to(tl.int64)[:, None] * c_in + channels[None, :],
            mask=(source >= 0)[:, None] & (channels < c_in)[None, :],
            other=0.0,
        )
        matrix = tl.load(
            weight + (offset * c_in + channels)[:, None] * c_out + columns[None, :],
            mask=(channels < c_in)[:, None] & column_inside[None, :],
            other=0.0,
        )
        total = tl.dot(gathered, matrix, total, input_precision="ieee")

    addresses = rows[:, None] * c_out + columns[None, :]
    inside = row_inside[:, None] & column_inside[None, :]
    total += tl.load(bias + columns, mask=column_inside, other=0.0)[None, :]
    total += tl.load(add + addresses, mask=inside & (has_add != 0), other=0.0).to(tl.float32)
    total = tl.where((total < 0) & (relu != 0), 0.0, total)
    tl.store(out + addresses, total.to(out.dtype.element_ty), mask=inside)


@triton.jit(do_not_specialize=["targets", "blocks_per_split"])
def weight_gradient(
    x, grad, partial, table, targets, blocks_per_split, c_in, c_out,
    ROWS: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    """One square tile of one offset's gradient, summed over one split of the target rows."""
    offset, split = tl.program_id(0).to(tl.int64), tl.program_id(2).to(tl.int64)
    across = tl.cdiv(c_out, WIDTH)
    channels = (tl.program_id(1) // across) * WIDTH + tl.arange(0, WIDTH)
    columns = (tl.program_id(1) % across) * WIDTH + tl.arange(0, WIDTH)
    channel_inside, column_inside = channels < c_in, columns < c_out
    total = tl.zeros((WIDTH, WIDTH), tl.float32)
    for block in range(blocks_per_split):
        rows = (split * blocks_per_split + block) * ROWS + tl.arange(0, ROWS)
        source = tl.load(table + offset * targets + rows, mask=rows < targets, other=-1)
        paired = (source >= 0)[:, None]
        gathered = tl.load(
            x + source.to(tl.int64)[:, None] * c_in + channels[None, :],
            mask=paired & channel_inside[None, :],
            other=0.0,
        )
        grads = tl.load(
            grad + rows[:, None] * c_out + columns[None, :],
            mask=paired & column_inside[None, :],
            other=0.0,
        )
        total = tl.dot(tl.trans(gathered), grads, total, input_precision="ieee")

    matrix = split * tl.num_programs(0) + offset
    tl.store(
        partial + (matrix * c_in + channels)[:, None] * c_out + columns[None, :],
        total,
        mask=channel_inside[:, None] & column_inside[None, :],
    )
