"""Faces as mesh formats list them: corners end to end, with a size for each polygon."""

from array import array
from collections.abc import Iterable

import numpy as np

from amodal.errors import InputError


def triangulate(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Fans of triangles from polygons, given as their corners end to end and their sizes."""
    fans = np.maximum(sizes - 2, 0)
    first = np.repeat(np.cumsum(sizes) - sizes, fans)
    step = np.arange(len(first)) - np.repeat(np.cumsum(fans) - fans, fans)
    return corners[np.column_stack([first, first + step + 1, first + step + 2])]


def face_corners(words: list[str], at: int = 0) -> list[int]:
    """The corners of a face written as their count, at `words[at]`, and then their indices."""
    try:
        size = int(words[at])
        corners = [int(word) for word in words[at + 1 : at + 1 + size]]
        if len(corners) == size:
            return corners
    except (ValueError, IndexError):
        pass
    raise InputError(f"the line {' '.join(words)[:100]!r} is not a face")


def flatten(polygons: Iterable[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """The polygons' corners end to end, and their sizes."""
    corners, sizes = array("q"), array("q")
    try:
        for polygon in polygons:
            corners.extend(polygon)
            sizes.append(len(polygon))
    except OverflowError:
        raise InputError("a face uses a vertex far beyond the last one") from None
    return np.array(corners), np.array(sizes)
