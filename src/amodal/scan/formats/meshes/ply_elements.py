"""A PLY file's header, and the values of its elements, from text or binary."""

import io
import re
import struct
from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.formats import rows
from amodal.scan.formats.columns import Columns

TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "int64": "q", "uint64": "Q", "float": "f", "double": "d", "float32": "f", "float64": "d",
}  # fmt: skip
BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}


class Property(NamedTuple):
    name: str
    type: str
    length_type: str = ""  # lists only


class Lists(NamedTuple):
    """One property of every row: its values end to end, and how many each row has."""

    values: np.ndarray
    sizes: np.ndarray


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(item.length_type for item in self.properties)

    @property
    def scalar_names(self) -> list[str]:
        return [item.name for item in self.properties if not item.length_type]


class PlyBody:
    """Each element must be read, in the header's order, by one of the two methods."""

    def scalars(self, element: Element) -> Iterator[Columns]:
        """The properties that are no lists, in chunks of rows."""
        if not element.has_lists:
            yield from self._tables(element)
        else:
            found = self.lists(element, element.scalar_names)
            yield {name: lists.values for name, lists in found.items()}

    def lists(self, element: Element, wanted: Collection[str]) -> dict[str, Lists]:
        """Those of the wanted properties that the element has. A scalar is a list of one."""
        raise NotImplementedError

    def _tables(self, element: Element) -> Iterator[Columns]:
        raise NotImplementedError


def read_header(file: BinaryIO) -> tuple[str, list[Element], PlyBody]:
    """The header's text, the elements that have rows, and what follows."""
    start = file.read(2**20)
    if not re.match(rb"(\xef\xbb\xbf)?\s*ply\s", start, re.IGNORECASE):
        raise InputError("it is not a PLY file: it does not begin with 'ply'")
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r*\n|\r|$)", start)
    if not end:
        raise InputError("the file is cut short or damaged: its header has no 'end_header'")
    file.seek(end.end())
    text = start[: end.start()].decode("utf-8", "replace")
    order, elements = None, []
    for line in re.split(r"[\r\n]+", text):
        match line.split():
            case ["format", kind, *_] if kind in BYTE_ORDERS:
                order = BYTE_ORDERS[kind]
            case ["element", name, count]:
                elements.append(Element(name, rows.whole(count, f"the {name} count")))
            case ["property", kind, name] if kind in TYPES and elements:
                elements[-1].properties.append(Property(name, TYPES[kind]))
            case ["property", "list", length, kind, name] if (
                kind in TYPES and TYPES.get(length, "f") not in "fd" and elements
            ):
                elements[-1].properties.append(Property(name, TYPES[kind], TYPES[length]))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"the header line {line[:100]!r} is not valid PLY")
    if order is None:
        raise InputError("its header has no 'format' line")
    filled = [element for element in elements if element.count]
    if not all(element.properties for element in filled):
        raise InputError("its header has an element without properties")
    if any(element.has_lists for element in filled):
        limits.check_bytes(rows.bytes_left(file))
    return text, filled, _Binary(file, order) if order else _Text(file)


class _Text(PlyBody):
    def __init__(self, file: BinaryIO) -> None:
        self.lines = filter(str.strip, io.TextIOWrapper(file, "utf-8", "replace"))

    def _tables(self, element: Element) -> Iterator[Columns]:
        names = element.scalar_names
        for table in rows.text_rows(self.lines, element.count, len(names), _plural(element)):
            yield dict(zip(names, table.T, strict=True))

    def lists(self, element: Element, wanted: Collection[str]) -> dict[str, Lists]:
        lines = rows.take_lines(self.lines, element.count, _plural(element), 0, element.count)
        needed = list(element.properties)
        while needed and needed[-1].name not in wanted:
            needed.pop()
        columns = [(item, array("d"), array("q")) for item in needed]
        for line in lines:
            words, at = line.split(), 0
            try:
                for item, values, sizes in columns:
                    size, at = (int(words[at]), at + 1) if item.length_type else (1, at)
                    if not 0 <= size <= len(words) - at:
                        raise IndexError
                    values.extend(map(float, words[at : at + size]))
                    sizes.append(size)
                    at += size
            except (ValueError, IndexError):
                quoted = " ".join(words)[:100]
                raise InputError(f"the line {quoted!r} is not a {element.name}") from None
        return {
            item.name: Lists(np.array(values), np.array(sizes))
            for item, values, sizes in columns
            if item.name in wanted
        }


class _Binary(PlyBody):
    def __init__(self, file: BinaryIO, order: str) -> None:
        self.file, self.order = file, order

    def _tables(self, element: Element) -> Iterator[Columns]:
        row = np.dtype([("", self.order + item.type) for item in element.properties])
        for chunk in rows.binary_rows(self.file, row, element.count):
            yield {name: chunk[f"f{index}"] for index, name in enumerate(element.scalar_names)}

    def lists(self, element: Element, wanted: Collection[str]) -> dict[str, Lists]:
        data, lengths = self._walk(element)
        widths = [
            _size(item.length_type) + sizes * _size(item.type)
            for item, sizes in zip(element.properties, lengths, strict=True)
        ]
        row_widths = np.broadcast_to(sum(widths), element.count)
        starts, found = np.cumsum(row_widths) - row_widths, {}
        for item, sizes, width in zip(element.properties, lengths, widths, strict=True):
            if item.name in wanted:
                kind, sizes = np.dtype(self.order + item.type), np.broadcast_to(sizes, len(starts))
                at_any_byte = np.ndarray(max(len(data) - kind.itemsize + 1, 0), kind, data, 0, (1,))
                before = (np.cumsum(sizes) - sizes) * kind.itemsize
                positions = np.repeat(starts + _size(item.length_type) - before, sizes)
                positions += np.arange(len(positions)) * kind.itemsize
                found[item.name] = Lists(at_any_byte[positions], sizes)
            starts = starts + width
        return found

    def _walk(self, element: Element) -> tuple[bytes, list[np.ndarray]]:
        """The bytes from here on, and each property's length: in every row, or one for all."""
        here, count = self.file.tell(), element.count
        steps = [
            (struct.Struct(self.order + item.length_type), _size(item.type))
            for item in element.properties
        ]
        least = sum(length.size or size for length, size in steps)
        limits.check_room(count, _plural(element), count * least, rows.bytes_left(self.file))
        data = self.file.read(-1 if element.has_lists else count * least)
        lengths = array("q")  # of the lists, row after row

        def pass_row(at: int, marks: list[int] | None = None) -> int:
            """`marks` takes the positions of the bytes that give lengths."""
            for length, size in steps:
                items = 1
                if length.size:
                    items = length.unpack_from(data, at)[0] if at + length.size <= len(data) else -1
                    if marks is not None:
                        marks += range(at, at + length.size)
                at += length.size + items * size
                if items < 0 or at > len(data):
                    raise InputError(
                        f"the file is cut short or damaged among its {_plural(element)}"
                    )
                if length.size:
                    lengths.append(items)
            return at

        marks: list[int] = []
        stride = pass_row(0, marks)
        end, lists = stride * count, len(lengths)
        if end > len(data) or not _same_rows(data, count, stride, marks):
            end = stride
            for _ in range(count - 1):
                end = pass_row(end)
        self.file.seek(here + end)
        each_list = (np.array(lengths[first::lists]) for first in range(lists))
        return data, [next(each_list) if length.size else np.ones(1, int) for length, _ in steps]


def _plural(element: Element) -> str:
    return "vertices" if element.name == "vertex" else f"{element.name}s"


def _size(code: str) -> int:
    return struct.calcsize("<" + code)


def _same_rows(data: bytes, count: int, stride: int, marks: list[int]) -> bool:
    lengths = np.frombuffer(data, np.uint8, count * stride).reshape(count, stride)[:, marks]
    return bool((lengths == lengths[0]).all())
