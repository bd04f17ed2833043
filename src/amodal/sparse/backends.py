"""What a back end must do, and which one runs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Literal, Protocol, cast

import torch
from torch import Tensor

from amodal.sparse.kernel_map import KernelMap

BackendName = Literal["reference", "numba", "triton"]


class Backend(Protocol):
    """The functions of a back end's module. Weights are (k, c_in, c_out), with any strides."""

    def unique(self, keys: Tensor) -> Tensor:
        """The distinct keys, sorted."""

    def dilate(self, keys: Tensor, steps: Tensor) -> Tensor:
        """The distinct sums of a key and a step, sorted. `keys` is sorted."""

    def table(self, pairs: KernelMap) -> Tensor:
        """The source row of each offset and target row, or -1: (k, n) int32."""

    def convolve(
        self,
        x: Tensor,
        weight: Tensor,
        pairs: KernelMap,
        bias: Tensor | None = None,
        add: Tensor | None = None,
        relu: bool = False,
    ) -> Tensor:
        """relu(convolution + bias + add), in the type of `x`."""

    def weight_gradient(self, x: Tensor, grad: Tensor, pairs: KernelMap) -> Tensor:
        """For each offset, the sum over its pairs of outer(x[source], grad[target])."""


_forced: ContextVar[BackendName | None] = ContextVar("backend", default=None)


@contextmanager
def backend(name: BackendName) -> Iterator[None]:
    """Force a back end. A backward pass uses the one that its forward pass used."""
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def backend_for(tensor: Tensor) -> Backend:
    """The forced back end, or else the fastest for this tensor's device."""
    return _load(_forced.get() or _fastest(tensor.device.type, tensor.dtype))


@cache
def _fastest(device_type: str, dtype: torch.dtype) -> BackendName:
    if dtype == torch.float64:  # the kernels sum in float32
        return "reference"
    if device_type == "cpu":
        return "numba"
    return "triton" if device_type == "cuda" and _triton_works() else "reference"


@cache
def _triton_works() -> bool:
    if not find_spec("triton"):
        return False
    try:  # it builds its launcher here, with a C compiler and Python's headers, into its cache
        import_module("triton.runtime").driver.active.get_current_device()
    except Exception as error:
        message = f"Triton cannot run, so the slower reference kernels are used: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return False
    return True


@cache
def _load(name: BackendName) -> Backend:
    return cast(Backend, import_module(f"amodal.sparse.{name}_backend"))
