"""How this package's inner loops are compiled."""

import functools
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

# Floating-point sums may be reordered, and so vectorised.
_MATH: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
_LEAN: dict[str, Any] = _MATH | {"no_cfunc_wrapper": True}
_LEANER: dict[str, Any] = _LEAN | {"no_cpython_wrapper": True}
compiled = numba.njit(cache=True, nogil=True, **_LEAN)
internal = numba.njit(**_LEANER)  # for what only compiled code calls, which then compiles sooner

# Takes (row, count, factor), and replaces each of row[:count] by factor times a function of it.
RowFunction = Callable[[Any, int, float], None]


@functools.cache
def as_c_function(function: RowFunction) -> Any:
    """Called by its `address`, so that the solvers are compiled once for all kernels."""
    signature = types.void(types.CPointer(types.float64), types.intp, types.float64)
    try:
        return numba.cfunc(signature, cache=True, **_MATH)(function)
    except RuntimeError:  # it was typed at a prompt, so there is no file to cache it by
        return numba.cfunc(signature, **_MATH)(function)


@intrinsic
def call_on_row(_: Any, address: Any, row: Any, factor: Any) -> Any:
    """Apply the row function at `address` to a contiguous row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(row)(context, builder, arguments[1])
        values = [array.data, array.nitems, arguments[2]]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), values)
        return context.get_dummy_value()

    return types.void(address, row, factor), generate
