"""Where the networks run."""

import torch

from amodal.errors import InputError


def choose_device(name: str) -> torch.device:
    """`name` is "auto", "cpu", "cuda" or one GPU such as "cuda:1"."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    choices = ["auto", "cpu", *(["cuda"] if gpus else []), *gpus]
    if name not in choices:
        raise InputError(f"device {name!r} is not available here; choose {' or '.join(choices)}")
    return torch.device(name)
