"""Runs kernels that release the GIL on torch's own threads.

After each operation, torch's OpenMP threads spin for milliseconds while they wait for the next.
A second pool, numba's or ours, would have to fight them for the cores.
"""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

_Region = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

# Looking in torch's library finds the OpenMP that it links: GNU's on Linux, LLVM's on macOS.
_openmp_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
if _openmp_parallel is not None:
    _openmp_parallel.argtypes = [_Region, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
    _openmp_parallel.restype = None


def share(kernel: Callable[..., None], tasks: int, *arguments: object) -> None:
    """Call `kernel(queue, *arguments)` on up to `torch.get_num_threads()` threads.

    `queue` is (next task, task count), from which the kernel claims tasks until none is left.
    """
    queue = np.array([0, tasks], np.int64)
    threads = torch.get_num_threads()
    if threads == 1 or tasks <= 1:  # data workers come this way, so forking them is safe
        kernel(queue, *arguments)
    elif _openmp_parallel is None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: kernel(queue, *arguments), range(threads)))
    else:
        errors: list[BaseException] = []

        def region(_: None) -> None:
            try:
                kernel(queue, *arguments)
            except BaseException as error:  # it cannot pass through C, and Ctrl-C must not be lost
                errors.append(error)

        _openmp_parallel(_Region(region), None, threads, 0)
        if errors:
            raise errors[0]
