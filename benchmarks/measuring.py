"""Clocks, peak memory and fresh processes, for all the parts."""

import math
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import get_context
from typing import Any, NamedTuple

AMODAL = [sys.executable, "-m", "amodal"]


@dataclass(frozen=True)
class Options:
    quick: bool
    device: str

    def size(self, full, quick):
        return quick if self.quick else full

    @property
    def repeats(self) -> int:
        return self.size(3, quick=1)


class Timing(NamedTuple):
    answer: Any
    wall: float
    cpu: float  # of all this process's threads

    def __str__(self) -> str:
        return f"{self.wall:6.2f} s, CPU {self.cpu:6.2f} s"


def timed(work, *arguments, repeats: int = 1) -> Timing:
    """The last answer, and the least seconds."""
    wall = cpu = math.inf
    for _ in range(repeats):
        wall_before, cpu_before = time.perf_counter(), time.process_time()
        answer = work(*arguments)
        wall = min(wall, time.perf_counter() - wall_before)
        cpu = min(cpu, time.process_time() - cpu_before)
    return Timing(answer, wall, cpu)


def command_seconds(line: list, repeats: int = 1, **variables: str) -> float:
    """Python may keep its bytecode, as it has that of an installed package."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables

    def run() -> None:
        done = subprocess.run(line, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{line} failed:\n{done.stderr}")

    return timed(run, repeats=repeats).wall


def peak_gb() -> float:
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def in_fresh_process(work, *arguments):
    """So that its peak memory, its threads and what it has to load are its own."""
    sys.stdout.flush()
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def run_part(module: str, function: str, options: Options) -> None:
    getattr(import_module(module), function)(options)
