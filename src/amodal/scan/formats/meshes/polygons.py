"""Faces as mesh formats list them: corners end to end, with a size for each polygon."""

from array import array
from collections.abc import Iterable

import numpy as np

from amodal.errors import InputError
from amodal.scan.scan import GREY, Scan, Source, check_corners, color_bytes


def mesh(
    points: np.ndarray,
    colors: np.ndarray | None,
    normals: np.ndarray | None,
    corners: np.ndarray,
    sizes: np.ndarray,
    corner_colors: np.ndarray | None,
    source: Source,
) -> Scan:
    """If the corners have colours, each vertex takes the mean of its own."""
    if corner_colors is not None:
        check_corners(corners, len(points))
        counts = np.bincount(corners, minlength=len(points))
        sums = [np.bincount(corners, band, len(points)) for band in color_bytes(corner_colors).T]
        colors = np.where(counts, sums / np.maximum(counts, 1), GREY).T.round().astype(np.uint8)
    return Scan(points, colors, normals, faces=triangulate(corners, sizes), source=source)


def triangulate(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Fans of triangles from polygons, given as their corners end to end and their sizes."""
    fans = np.maximum(sizes - 2, 0)
    first = np.repeat(np.cumsum(sizes) - sizes, fans)
    step = np.arange(len(first)) - np.repeat(np.cumsum(fans) - fans, fans)
    return corners[np.column_stack([first, first + step + 1, first + step + 2])]


def strip(corners: np.ndarray) -> np.ndarray:
    """The triangles of a strip, all wound as the first is."""
    firsts = np.arange(len(corners) - 2)
    return corners[np.column_stack([firsts, firsts + 1 + firsts % 2, firsts + 2 - firsts % 2])]


def face_corners(words: list[str]) -> list[int]:
    """The corners of a face written as their count and then their indices."""
    try:
        size = int(words[0])
        corners = [int(word) for word in words[1 : 1 + size]]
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
