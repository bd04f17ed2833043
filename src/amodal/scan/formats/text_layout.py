"""Work out from its first lines how a text table is laid out."""

import re
from collections import Counter

import numpy as np

from amodal.errors import InputError
from amodal.scan.formats import columns
from amodal.scan.formats.text_table import NUMBER, Table, is_comment, lone_count, split

DELIMITERS = (";", "\t", "|", ",", None)  # None is any run of blanks
LONGEST_LINE = 4000
GROUPED = re.compile(r"[+-]?\d{1,3}([\s,.'’])\d{3}(\1\d{3})*(?!\1)[.,]\d+")  # 1,234.5 and its kin

Row = list[str]


def sniff(lines: list[str]) -> tuple[Table, int]:
    """The table that the lines begin, and the index of its first row."""
    lines = [line[:LONGEST_LINE] for line in lines]

    def rows(delimiter: str | None) -> list[Row]:
        return [[] if is_comment(line) else split(line, delimiter) for line in lines]

    for row in (row for mark in DELIMITERS[:-1] for row in rows(mark)[-3:] if len(row) >= 3):
        if grouped := next(filter(GROUPED.fullmatch, row), None):
            raise InputError(f"{grouped!r} has thousands separators; save the numbers without them")
    delimiter = max(DELIMITERS, key=lambda mark: sum(len(_numeric(row)) for row in rows(mark)))
    cells = rows(delimiter)
    shapes = Counter((len(row), _numeric(row)) for row in cells if len(_numeric(row)) >= 3)
    if not shapes:
        example = next((line for line in reversed(lines) if line.strip()), "").strip()[:80]
        raise InputError(f"no line holds three plain numbers for x, y and z (one is {example!r})")
    width, numeric = shapes.most_common(1)[0][0]
    # A damaged first row must count as a row, or it would be passed over as a title.
    first = next(i for i, row in enumerate(cells) if len(set(_numeric(row)) & set(numeric)) >= 2)
    if _is_pandas_header(cells[first], cells[first + 1 :]):
        first += 1
    body = [row for row in cells[first:] if len(row) == width and _numeric(row) == numeric]
    numbered = len(numeric) > 3 and _numbers_rows([row[numeric[0]] for row in body])
    table = Table(delimiter, width, list(numeric[numbered:]))
    table.claimed = (lone_count(cells[first - 1]) or 0) if first else 0
    title, names = _header(lines[:first], delimiter)
    if delimiter == "," and _splits_decimals(body, names):
        raise InputError("commas seem to mark both decimals and columns; save it with semicolons")
    if names:
        table.header = split(title, delimiter)
        _use_names(table, ["", *names] if numbered and len(names) == width - 1 else names)
    elif filled := [row for row in cells[:first] if any(row)]:
        _check_unknown_header(table, filled[-1])
    return table, first


def _numeric(row: Row) -> tuple[int, ...]:
    return tuple(index for index, cell in enumerate(row) if NUMBER.fullmatch(cell))


def _header(titles: list[str], delimiter: str | None) -> tuple[str, Row]:
    """The last title line that names x, y and z, and its names."""
    for line in reversed(titles):
        bare = re.sub(r" +(?=[(\[])", "", re.sub(r"^\s*(#|//|%)+ *", "", line))
        for names in (split(bare, mark) for mark in (delimiter, ",", None)):
            if columns.by_name(names).points:
                return line, names
    return "", []


def _use_names(table: Table, names: Row) -> None:
    layout = columns.by_name(names)
    if max(table.used) < len(names) and not any(names[table.width :]):
        table.used = sorted(index for part in layout for index in part)
        table.names = [names[index] for index in table.used]
    elif layout.points != table.used[:3]:
        raise InputError(f"its header names {len(names)} columns, but its rows have {table.width}")


def _check_unknown_header(table: Table, names: Row) -> None:
    """Under other names than x, y and z, the first three numbers need not be the position."""
    if len(names) != table.width or _numeric(names):
        return
    used = [names[index].lower() for index in table.used]
    if any(re.match(r"lat(itude)?\b", name) for name in used):
        raise InputError("it holds latitudes and longitudes; project them to metres first")
    likely = all(axis in name for axis, name in zip("xyz", used, strict=False))
    if len(used) > 3 and all(used) and table.delimiter and not likely:
        raise InputError(f"it is unclear which columns of {names} are x, y and z; name them so")


def _is_pandas_header(row: Row, others: list[Row]) -> bool:
    labels = [cell for cell in row if cell]
    counts_up = labels == [str(index) for index in range(len(labels))]
    return counts_up and bool(others) and all("." in "".join(other) for other in others if other)


def _splits_decimals(body: list[Row], names: Row) -> bool:
    """Whether rows such as 1,05,2,50,3,00 are really three numbers."""
    cells = [cell for row in body for cell in row]
    if not body or len(body[0]) < 6 or not all(re.fullmatch(r"-?\d*", cell) for cell in cells):
        return False
    return 0 < len(names) < len(body[0]) or any(re.fullmatch(r"0\d+|-0", cell) for cell in cells)


def _numbers_rows(cells: list[str]) -> bool:
    """Whether a column is a running point number rather than x."""
    if len(cells) < 3 or not all(re.fullmatch(r"[0-9]{1,12}", cell) for cell in cells):
        return False
    return bool((np.diff([int(cell) for cell in cells]) > 0).all())
