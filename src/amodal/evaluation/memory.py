"""The memory that a completion needs, measured in a fresh process."""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, wait

import psutil

from amodal.evaluation.accumulator import Figures
from amodal.evaluation.contenders import Attempt, Method

INTERVAL = 0.005  # seconds between polls


def measure(method: Method, attempt: Attempt) -> Figures:
    """Peak resident bytes, with Python and its libraries; and torch's peak on a GPU."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(os.getpid).result())
        future, peak = pool.submit(_complete, method, attempt), 0
        while not future.done():
            peak = max(peak, process.memory_info().rss)
            wait([future], INTERVAL)
        return {"memory": peak, "gpu_memory": future.result()}


def _complete(method: Method, attempt: Attempt) -> int | None:
    method.complete(attempt)
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return None
    return max(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count())))
