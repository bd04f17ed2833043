"""Giving freed memory back between the stages of a large scan."""

import ctypes
import sys

_LARGE = 4_000_000  # nodes; a smaller scan frees little, and runs faster by reusing it


def release_memory(nodes: int) -> None:
    """glibc holds on to what each thread has freed: gigabytes, in a building."""
    if nodes > _LARGE and sys.platform == "linux" and hasattr(ctypes.CDLL(None), "malloc_trim"):
        ctypes.CDLL(None).malloc_trim(0)
