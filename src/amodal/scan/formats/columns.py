"""Tables of numbers, and which of their columns are positions, colours and normals."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import BinaryIO

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.options import METRES

POSITIONS = [("x", "y", "z"), ("easting", "northing", "elevation")]
NORMALS = [("nx", "ny", "nz"), ("normalx", "normaly", "normalz")]
COLORS = [
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("rf", "gf", "bf"),
    ("diffusered", "diffusegreen", "diffuseblue"),
]
UNIT_NAMES = {
    "m": "met(er|re)s?",
    "cm": "centimet(er|re)s?",
    "mm": "millimet(er|re)s?",
    "in": "inch(es)?",
    "ft": "foot|feet",
}
TEXT_LINES = 100_000  # parsed at a time

Columns = Mapping[str, np.ndarray]


def plain(name: str) -> str:
    """A column's name without case, punctuation or unit: "//Normal_X (m)" gives "normalx"."""
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())


def attributes(columns: Columns) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Points, colours and normals from named columns."""
    named = {plain(name): values for name, values in columns.items()}

    def find(spellings: Sequence[tuple[str, ...]]) -> np.ndarray | None:
        for names in spellings:
            if all(name in named for name in names):
                return np.column_stack([named[name] for name in names])
        return None

    points = find(POSITIONS)
    if points is None:
        raise InputError(f"there are no x, y and z among its fields ({', '.join(columns)[:200]})")
    return points, find(COLORS), find(NORMALS)


def binary_rows(file: BinaryIO, row: np.dtype, count: int) -> Iterator[np.ndarray]:
    """Structured arrays that together hold the file's next `count` rows."""
    limits.check_room(count, "points", count * row.itemsize, bytes_left(file))
    step = max(1, min(limits.CHUNK_POINTS, 2**26 // row.itemsize))
    for start in range(0, count, step):
        yield np.frombuffer(file.read(min(step, count - start) * row.itemsize), row)


def bytes_left(file: BinaryIO) -> int:
    here, end = file.tell(), file.seek(0, 2)
    return end - file.seek(here)


def text_rows(lines: Iterable[str], count: int, width: int, what: str) -> Iterator[np.ndarray]:
    """Tables of the first `width` numbers that together hold the next `count` lines."""
    for start in range(0, count, TEXT_LINES):
        wanted = min(TEXT_LINES, count - start)
        chunk = take_lines(lines, wanted, what, start, count)
        yield parse_table(chunk, range(width))


def take_lines(lines: Iterable[str], wanted: int, what: str, done: int, total: int) -> list[str]:
    chunk = list(islice(lines, wanted))
    if len(chunk) < wanted:
        raise InputError(
            f"the file is cut short: the header claims {total:,} {what}, "
            f"but {done + len(chunk):,} follow"
        )
    return chunk


def parse_table(
    lines: Sequence[str], columns: Sequence[int], delimiter: str | None = None
) -> np.ndarray:
    """The given columns of lines that are not blank; an error quotes the first bad line."""

    def parse(some: Sequence[str]) -> np.ndarray:
        return np.loadtxt(some, delimiter=delimiter, usecols=columns, comments=None, ndmin=2)

    try:
        return parse(lines)
    except ValueError:
        while len(lines) > 1:
            half = len(lines) // 2
            try:
                parse(lines[:half])
                lines = lines[half:]
            except ValueError:
                lines = lines[:half]
        raise InputError(
            f"expected {max(columns) + 1} numbers in the line {lines[0].strip()[:100]!r}"
        ) from None


def whole(text: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError(f"{what} must be a whole number, not {text[:40]!r}")
    return int(text)


def triangulate(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Fans of triangles from polygons, given as their corners end to end and their sizes."""
    fans = np.maximum(sizes - 2, 0)
    first = np.repeat(np.cumsum(sizes) - sizes, fans)
    step = np.arange(len(first)) - np.repeat(np.cumsum(fans) - fans, fans)
    return corners[np.column_stack([first, first + step + 1, first + step + 2])]


def indices(values: list[int]) -> np.ndarray:
    try:
        return np.array(values, np.int64)
    except OverflowError:
        raise InputError("a face uses a vertex far beyond the last one") from None


def declared_units(comments: str) -> float | None:
    """Metres per unit, from a remark such as "units: mm" or "Unit = millimeters"."""
    found = re.search(r"\bunits?\b[ \t:=]+(?:are |is |in (?=[a-z]))?([a-z]+)", comments.lower())
    return named_unit(found[1]) if found else None


def named_unit(word: str) -> float | None:
    for symbol, spellings in UNIT_NAMES.items():
        if re.fullmatch(f"{symbol}|{spellings}", word):
            return METRES[symbol]
    return None
