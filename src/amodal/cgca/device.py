"""Where the networks run, and in what precision."""

import os

import torch

from amodal.errors import InputError
from amodal.sparse.numba_products import MULTIPLIES_PAIRS

# In bfloat16, oneDNN and torch each keep a kernel and its buffers for the last 1,024 shapes. Sparse
# rows never repeat a shape, so those would grow to gigabytes. Both read these on first use.
for _capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_capacity, "96")


def choose_device(name: str) -> torch.device:
    """`name` is "auto", "cpu", "cuda" or one GPU such as "cuda:1"."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    choices = ["auto", "cpu", *(["cuda"] if gpus else []), *gpus]
    if name not in choices:
        raise InputError(f"device {name!r} is not available here; choose {' or '.join(choices)}")
    return torch.device(name)


def fast_precision(device: torch.device) -> torch.autocast:
    """A context for bfloat16, on hardware where that is faster than float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return MULTIPLIES_PAIRS
