"""Running a model on one tile, on whichever machine that tile has come to."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

import torch

from amodal.cgca.device import choose_device
from amodal.cgca.limits import is_out_of_memory
from amodal.cgca.model import Model
from amodal.cgca.tiling.tiles import HALO, Tile

Answer = TypeVar("Answer")

_TURN = threading.RLock()


@dataclass(frozen=True)
class Runner:
    model: Model
    device: str  # a name, which only the machine that runs a tile can settle

    def run(
        self, work: Callable[[Model, Tile], Answer], tile: Tile, halo: int = HALO
    ) -> list[tuple[Tile, Answer]]:
        """The tile with its answer or, if it does not fit in memory, its parts with theirs."""
        _allow_forks()
        try:
            with _turn(), torch.no_grad():
                return [(tile, work(self._placed, tile))]
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if not (halves := tile.halves(stride_of(self.model), halo)):
                raise MemoryError(
                    f"even the smallest tile does not fit on device {self.device!r}"
                ) from error
        # Out here, the traceback no longer holds the failed attempt's tensors.
        return [found for half in halves for found in self.run(work, half, halo)]

    @cached_property
    def _placed(self) -> Model:
        return _moved(self.model, choose_device(self.device))

    def __reduce__(self) -> tuple[Any, ...]:
        """The machine that it is sent to may lack this one's GPU."""
        return Runner, (_moved(self.model, torch.device("cpu")), self.device)


def stride_of(model: Model) -> int:
    """Tiles must start on multiples of this, for their coarse grids to agree."""
    planner = model.settings.planner
    return max(planner.stride if planner else 1, chain_stride_of(model))


def chain_stride_of(model: Model) -> int:
    """The same, for tiles whose plan is made already."""
    return 2 ** (len(model.settings.transition.widths) - 1)


def _moved(model: Model, device: torch.device) -> Model:
    """The caller's model stays where it is."""
    return model if next(model.parameters()).device == device else deepcopy(model).to(device)


@cache
def _allow_forks() -> None:
    """OpenMP's threads do not survive a fork, and a child that used them would wait for ever."""

    def start_alone() -> None:
        global _TURN
        _TURN = threading.RLock()  # another thread may have held it
        torch.set_num_threads(1)

    if hasattr(os, "register_at_fork"):  # Windows does not fork
        os.register_at_fork(after_in_child=start_alone)


@contextmanager
def _turn() -> Iterator[None]:
    """A tile uses all of torch's threads and changes their number, so a process's tiles queue.

    With one thread each, as `dask worker` arranges, they run side by side.
    """
    with _TURN:
        if torch.get_num_threads() > 1:
            yield
            return
    yield
