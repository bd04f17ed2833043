"""Rows of numbers, text or binary, as several formats store them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits

TEXT_LINES = 100_000  # parsed at a time


def binary_rows(file: BinaryIO, row: np.dtype, count: int) -> Iterator[np.ndarray]:
    """Structured arrays that together hold the file's next `count` rows."""
    limits.check_room(count, "points", count * row.itemsize, bytes_left(file))
    step = max(1, min(limits.CHUNK_POINTS, 2**26 // row.itemsize))
    for start in range(0, count, step):
        yield np.frombuffer(file.read(min(step, count - start) * row.itemsize), row)


def rows_to_the_end(file: BinaryIO, row: np.dtype) -> Iterator[np.ndarray]:
    """The same for a file with no header."""
    count, rest = divmod(bytes_left(file), row.itemsize)
    if rest:
        raise InputError(f"the file is cut short: it is not made of rows of {row.itemsize} bytes")
    limits.check_points(count)
    return binary_rows(file, row, count)


def bytes_left(file: BinaryIO) -> int:
    here, end = file.tell(), file.seek(0, 2)
    return end - file.seek(here)


def data_lines(file: TextIO) -> Iterator[str]:
    """Without blank lines and comments."""
    return (line for line in file if line.strip(" \t\n\x1a")[:1] not in "#")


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


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")
