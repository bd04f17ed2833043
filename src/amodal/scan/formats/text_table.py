"""Lines of a text table to numbers."""

import csv
import re
from dataclasses import dataclass, field

import numpy as np

from amodal.errors import InputError

NUMBER = re.compile(r"[+-]?((\d+([.,]\d+|\.)?|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")
MISSING = {"", "na", "n/a", "null", "none", "-nan(ind)"}
COMMENTS = ("#", "//", "%")


@dataclass
class Table:
    """How a file's lines are split, which cells count, and what has been seen so far."""

    delimiter: str | None
    width: int
    used: list[int]
    names: list[str] = field(default_factory=list)  # of the used columns, if there is a header
    header: list[str] = field(default_factory=list)
    claimed: int = 0  # the sum of the lines that give a count of points
    marks: set[str] = field(default_factory=set)  # decimal marks

    def parse(self, lines: list[str], number: int) -> np.ndarray:
        """The used columns of some lines, the first of which has this number in the file."""
        try:
            return self._parse_regular(lines)
        except ValueError:
            parsed = (self._parse_line(line, at) for at, line in enumerate(lines, number))
            return np.array([row for row in parsed if row]).reshape(-1, len(self.used))

    def _parse_regular(self, lines: list[str]) -> np.ndarray:
        """The fast way, for lines that all hold a full row. Raises ValueError otherwise."""
        text = "".join(lines)
        marks = {mark for mark in ".," if mark in text and mark != self.delimiter}
        if len(marks | self.marks) > 1 or text.isspace():
            raise ValueError
        if "," in marks:
            lines = text.replace(",", ".").split("\n")
        row = [("", "f8" if index in self.used else "S1") for index in range(self.width)]
        table = np.loadtxt(
            lines, row, delimiter=self.delimiter, comments=None, quotechar='"', ndmin=1
        )
        self.marks |= marks if len(self.used) == self.width else set()
        return np.column_stack([table[f"f{index}"] for index in self.used])

    def _parse_line(self, line: str, number: int) -> list[float]:
        cells = split(line, self.delimiter)
        filled = [cell for cell in cells if cell]
        if not filled or cells == self.header or is_comment(line):
            return []
        if len(filled) == 1 and (count := lone_count(cells)) is not None:  # the next block of a PTS
            self.claimed += count
            return []
        where = f"line {number} ({line.strip()[:80]!r})"
        if len(cells) <= max(self.used) or any(map(NUMBER.fullmatch, cells[self.width :])):
            raise InputError(f"{where} has {len(cells)} values where others have {self.width}")
        values = []
        for cell in (cells[index] for index in self.used):
            if cell.lower() in MISSING or SPREADSHEET_ERROR.fullmatch(cell):
                cell = "nan"
            if not NUMBER.fullmatch(cell):
                raise InputError(f"{where} has {cell[:30]!r} where a plain number should be")
            self.marks |= set(cell) & set(".,")
            values.append(float(cell.replace(",", ".")))
        if len(self.marks) > 1:
            raise InputError(f"{where}: the file mixes decimal points and commas; use one of them")
        return values


def split(line: str, delimiter: str | None) -> list[str]:
    line = line.replace("\N{MINUS SIGN}", "-").strip("\n\x1a\ufeff")
    if delimiter is None:
        return line.replace('"', "").split()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENTS) and not SPREADSHEET_ERROR.match(line)


def lone_count(cells: list[str]) -> int | None:
    """The whole number that stands alone on a line, if one does."""
    alone = cells and re.fullmatch(r"[0-9]{1,12}", cells[0]) and not any(cells[1:])
    return int(cells[0]) if alone else None
