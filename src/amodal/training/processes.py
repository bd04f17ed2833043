"""Training in several processes, as torchrun starts them. All of it also works in one alone."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import safetensors.torch
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from amodal.cgca.device import choose_device
from amodal.errors import InputError

# The others wait while the leader prepares data, validates or calibrates. A process that dies
# closes its connections, so noticing that needs no time limit.
_PATIENCE = timedelta(days=7)

Losses = dict[str, Tensor]


@contextmanager
def joined(device: str) -> Iterator[str]:
    """Join the other processes, if torchrun started this one. Gives the name of its own device."""
    if not distributed.is_torchelastic_launched():
        yield device
        return
    backend = "gloo"
    if choose_device(device).type == "cuda":
        if device not in ("auto", "cuda"):
            raise InputError(f"--device {device}: torchrun gives each process a GPU; say cuda")
        device, backend = f"cuda:{os.environ['LOCAL_RANK']}", "cpu:gloo,cuda:nccl"
        torch.cuda.set_device(choose_device(device))
    distributed.init_process_group(backend, timeout=_PATIENCE)
    yield device
    _wait()
    distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if _together() else 1


def rank() -> int:
    return distributed.get_rank() if _together() else 0


def leads() -> bool:
    """The leader alone writes, reports, validates and calibrates."""
    return rank() == 0


def own_seed(seed: int) -> int:
    """A different one in each process. The leader's is the run's own."""
    return seed + (rank() << 64)


def from_leader(value: float) -> float:
    """The leader's value. Every process must ask at the same point."""
    if not _together():
        return value
    shared = torch.tensor(value, dtype=torch.float64)
    with _talking():
        distributed.broadcast(shared, 0)
    return float(shared)


def to_leader(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """In the leader, every process's tensors. No two may use the same name."""
    with _talking():
        if not leads():
            data = safetensors.torch.save({k: v.cpu().contiguous() for k, v in tensors.items()})
            distributed.send(torch.tensor(len(data)), 0)
            distributed.send(torch.frombuffer(bytearray(data), dtype=torch.uint8), 0)
            return {}
        for other in range(1, count()):
            distributed.recv(size := torch.tensor(0), other)
            distributed.recv(received := torch.empty(int(size), dtype=torch.uint8), other)
            tensors = tensors | safetensors.torch.load(received.numpy().tobytes())
    return tensors


@contextmanager
def leader_first() -> Iterator[None]:
    """The others start once the leader is done, and find what it has cached."""
    if not leads():
        _wait()
    yield
    if leads():
        _wait()


def averaging(model: nn.Module) -> nn.Module:
    """Called with a function that finds losses, it gives their sum and them.

    The sum's gradients are means over the processes. Each may use other networks in a step, or
    none, and a weight gets no gradient only if no process used it.
    """
    total = _Total(model)
    return DistributedDataParallel(total, find_unused_parameters=True) if _together() else total


class _Total(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        # A process joins the averaging from its backward pass, so even an idle one needs a weight.
        self.zero = nn.Parameter(next(model.parameters()).new_zeros(()))

    def forward(self, find: Callable[[], Losses]) -> tuple[Tensor, Losses]:
        losses = find()
        return self.zero + sum(losses.values()), losses


def _together() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _wait() -> None:
    """Until all have come this far. It goes by messages, which this thread itself passes.

    `barrier` would keep the GPUs spinning. Gloo runs other collectives on a thread of its own,
    which aborts the process if it is still letting go of the tensor when Python exits.
    """
    token = torch.zeros(())
    with _talking():
        if leads():
            for talk in (distributed.recv, distributed.send):
                for other in range(1, count()):
                    talk(token, other)
        else:
            distributed.send(token, 0)
            distributed.recv(token, 0)


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError("another training process has stopped") from error
