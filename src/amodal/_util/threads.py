"""Work that releases the GIL, shared among the cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

# The usable cores, or what NUMBA_NUM_THREADS asks for.
THREADS = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

Job = TypeVar("Job")
Answer = TypeVar("Answer")


def in_parallel(work: Callable[[Job], Answer], jobs: Iterable[Job]) -> list[Answer]:
    """Answers in the order of the jobs, so that results do not depend on the thread count."""
    jobs = list(jobs)
    if len(jobs) == 1:
        return [work(jobs[0])]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, jobs))
