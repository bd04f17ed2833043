"""PLY, text or binary. Parsed here: trimesh fails on mixed polygons and cannot read in chunks."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import columns, polygons, rows
from amodal.scan.formats.columns import Columns
from amodal.scan.scan import Scan, Source

TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "int64": "q", "uint64": "Q", "float": "f", "double": "d", "float32": "f", "float64": "d",
}  # fmt: skip
BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
CORNERS = ("vertex_indices", "vertex_index")


class Property(NamedTuple):
    name: str
    type: str
    length_type: str = ""  # lists only


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(item.length_type for item in self.properties)


def read(path: Path, collector: Collector) -> Scan:
    with path.open("rb") as file:
        order, elements, source = _header(file)
        filled = [element for element in elements if element.count]
        is_mesh = any(element.name == "face" for element in filled)
        if is_mesh or any(element.has_lists for element in filled):
            limits.check_bytes(rows.bytes_left(file))
        body = _Binary(file, order) if order else _Text(file)
        vertices, faces = [], None
        for element in filled:
            if element.name == "vertex":
                limits.check_points(element.count)
                for chunk in map(columns.attributes, body.scalars(element)):
                    if is_mesh:
                        vertices.append(chunk)
                    else:
                        collector.add(*chunk)
                if not is_mesh:
                    break
            elif element.name == "face":
                faces = polygons.triangulate(*body.lists(element, _corner_list(element)))
            else:
                body.lists(element, None)
    if not vertices:
        return collector.scan(source)
    points, colors, normals = zip(*vertices, strict=True)
    joined = [None if part[0] is None else np.concatenate(part) for part in (colors, normals)]
    return Scan(np.concatenate(points), *joined, faces=faces, source=source)


def _header(file: BinaryIO) -> tuple[str, list[Element], Source]:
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
    if any(element.count and not element.properties for element in elements):
        raise InputError("its header has an element without properties")
    return order, elements, Source(format="PLY", units=columns.declared_units(text))


def _corner_list(element: Element) -> Property:
    for item in element.properties:
        if item.name in CORNERS and item.length_type:
            return item
    raise InputError("its faces have no 'vertex_indices' list")


def _leading_scalars(element: Element) -> list[Property]:
    is_list = [bool(item.length_type) for item in element.properties]
    return element.properties[: [*is_list, True].index(True)]


class _Text:
    def __init__(self, file: BinaryIO) -> None:
        self.lines = filter(str.strip, io.TextIOWrapper(file, "utf-8", "replace"))

    def scalars(self, element: Element) -> Iterator[Columns]:
        names = [item.name for item in _leading_scalars(element)] or ["a list"]
        for table in rows.text_rows(self.lines, element.count, len(names), "vertices"):
            yield dict(zip(names, table.T, strict=True))

    def lists(self, element: Element, wanted: Property | None) -> tuple[np.ndarray, np.ndarray]:
        """Pass over an element; return one list property's values end to end, and their counts."""
        lines = rows.take_lines(self.lines, element.count, f"{element.name}s", 0, element.count)
        if wanted is None:
            return polygons.flatten([])
        before = element.properties[: element.properties.index(wanted)]

        def corners(line: str) -> list[int]:
            words, at = line.split(), 0
            for item in before:
                length = "".join(words[at : at + 1]) if item.length_type else "0"
                at += 1 + rows.whole(length, "the length of a list")
            return polygons.face_corners(words, at)

        return polygons.flatten(map(corners, lines))


class _Binary:
    def __init__(self, file: BinaryIO, order: str) -> None:
        self.file, self.order = file, order

    def scalars(self, element: Element) -> Iterator[Columns]:
        names = [item.name for item in _leading_scalars(element)]
        row = np.dtype([("", self.order + item.type) for item in _leading_scalars(element)])
        chunks = rows.binary_rows(self.file, row, element.count)
        if element.has_lists:
            data, starts, _ = self._walk(element, None)
            packed = np.frombuffer(data, np.uint8)[starts[:, None] + np.arange(row.itemsize)]
            chunks = iter([packed.view(row)[:, 0]]) if names else iter([])
        for chunk in chunks:
            yield {name: chunk[f"f{index}"] for index, name in enumerate(names)}

    def lists(self, element: Element, wanted: Property | None) -> tuple[np.ndarray, np.ndarray]:
        """Pass over an element; return one list property's values end to end, and their counts."""
        data, starts, sizes = self._walk(element, wanted)
        if wanted is None:
            return starts, sizes
        kind = np.dtype(self.order + wanted.type)
        at_any_byte = np.ndarray(max(len(data) - kind.itemsize + 1, 0), kind, data, strides=(1,))
        shifts = starts - (np.cumsum(sizes) - sizes) * kind.itemsize
        places = np.repeat(shifts, sizes) + np.arange(sizes.sum()) * kind.itemsize
        return at_any_byte[places].astype(np.int64), sizes

    def _walk(
        self, element: Element, wanted: Property | None
    ) -> tuple[bytes, np.ndarray, np.ndarray]:
        """The bytes from here on, and where and how long `wanted` is in each row.

        With nothing wanted, the places are those of the rows.
        """
        here, count = self.file.tell(), element.count
        steps = [
            (item is wanted, struct.Struct(self.order + item.length_type), _size(item.type))
            for item in element.properties
        ]
        least = sum(length.size or size for _, length, size in steps)
        limits.check_room(count, f"{element.name}s", count * least, rows.bytes_left(self.file))
        data = self.file.read(-1 if element.has_lists else count * least)

        def row(at: int) -> tuple[int, int, int, list[int]]:
            """Its end, the wanted list's place and length, and the places of all length bytes."""
            start, found = at, 0
            marks: list[int] = []
            for is_wanted, length, size in steps:
                items = 1
                if length.size:
                    items = length.unpack_from(data, at)[0] if at + length.size <= len(data) else -1
                    marks += range(at, at + length.size)
                    at += length.size
                if is_wanted:
                    start, found = at, items
                at += items * size
                if items < 0 or at > len(data):
                    raise InputError(f"the file is cut short or damaged among its {element.name}s")
            return at, start, found, marks

        stride, start, found, marks = row(0)
        end = stride * count
        if end <= len(data) and _same_rows(data, count, stride, marks):
            starts, sizes = start + stride * np.arange(count), np.full(count, found)
        else:
            starts, sizes, end = np.empty(count, np.int64), np.empty(count, np.int64), 0
            for index in range(count):
                end, starts[index], sizes[index], _ = row(end)
        self.file.seek(here + end)
        return data, starts, sizes


def _size(code: str) -> int:
    return struct.calcsize("<" + code)


def _same_rows(data: bytes, count: int, stride: int, marks: list[int]) -> bool:
    lengths = np.frombuffer(data, np.uint8, count * stride).reshape(count, stride)[:, marks]
    return bool((lengths == lengths[0]).all())
