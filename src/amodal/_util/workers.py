"""Where pieces of work run: in this process, unless `pipeline.cluster` takes them elsewhere."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Answer = TypeVar("Answer")

Progress = Callable[[str, float], None]  # the stage, and the share of it that is done
Pending = Callable[[Progress], Answer]  # gives the answer, or raises what the work raised


class Workers:
    """This process, which does each item's work once its answer is asked for."""

    def map(
        self,
        work: Callable[[Shared, Item, Progress], Answer],
        shared: Shared,
        items: Iterable[Item],
    ) -> Iterator[tuple[Item, Pending[Answer]]]:
        """Each item in order, with a call for its answer. Items are drawn only as there is room.

        For a cluster's sake, `work` is a module's function, and may run more than once.
        """
        started: deque[tuple[Item, Pending[Answer]]] = deque()
        for item in items:
            started.append((item, self._start(work, shared, item)))
            del item  # it may be large, and the next is about to be made
            while started and len(started) >= self._room():
                yield started.popleft()
        while started:
            yield started.popleft()

    def _start(self, work: Callable[..., Answer], shared: Any, item: Any) -> Pending[Answer]:
        return partial(work, shared, item)

    def _room(self) -> int:
        """How many items may be under way."""
        return 1


HERE = Workers()


def silent(stage: str, share: float) -> None:
    """Progress that nobody watches."""


def part_of(progress: Progress, done: int, count: int) -> Progress:
    """The progress of one among `count` like parts, told as that of them all."""
    return lambda stage, share: progress(stage, (done + share) / count)
