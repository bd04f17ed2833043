"""Which columns of a table are positions, colours and normals, and in what unit."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from amodal.errors import InputError
from amodal.scan.options import METRES

UNIT_NAMES = {
    "m": "met(er|re)s?",
    "cm": "centimet(er|re)s?",
    "mm": "millimet(er|re)s?",
    "in": "inch(es)?",
    "ft": "foot|feet",
}
POSITIONS = [
    *(
        tuple(form.format(axis) for axis in "xyz")
        for form in ("{}", "pos{}", "position{}", "point{}", "p{}", "coord{}", "{}coord")
    ),
    ("points0", "points1", "points2"),  # ParaView
    *(("easting", "northing", height) for height in ("elevation", "height", "z")),
    *(("e", "n", height) for height in "zh"),
]
NORMALS = [("nx", "ny", "nz"), ("normalx", "normaly", "normalz")]
COLORS = [
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("rf", "gf", "bf"),
    ("diffusered", "diffusegreen", "diffuseblue"),
]

Columns = Mapping[str, np.ndarray]
Attributes = tuple[np.ndarray, np.ndarray | None, np.ndarray | None]


class Layout(NamedTuple):
    """Three column numbers each; none for what is absent."""

    points: list[int]
    colors: list[int]
    normals: list[int]

    def take(self, columns: Sequence[np.ndarray] | np.ndarray) -> Attributes:
        def triple(indices: list[int]) -> np.ndarray:
            return np.column_stack([columns[index] for index in indices])

        colors, normals = (triple(part) if part else None for part in self[1:])
        return triple(self.points), colors, normals


def by_name(names: Sequence[str]) -> Layout:
    plain = [split_unit(name)[0] for name in names]

    def find(spellings: Sequence[tuple[str, ...]]) -> list[int]:
        found = [triple for triple in spellings if set(triple) <= set(plain)]
        return [plain.index(name) for name in found[0]] if found else []

    return Layout(find(POSITIONS), find(COLORS), find(NORMALS))


def by_value(table: np.ndarray) -> Layout:
    """For columns without names: x, y and z come first, and the rest show what they are."""
    sample = np.asarray(table[:: len(table) // 2000 + 1], np.float64)
    triples = [[first, first + 1, first + 2] for first in range(3, table.shape[1] - 2)]
    normals = next((triple for triple in triples if _are_normals(sample[:, triple])), [])
    colorlike = [t for t in triples if not set(t) & set(normals) and _are_colors(sample[:, t])]
    # An intensity or label beside the colours follows them less closely than they do each other.
    colors = min(colorlike, key=lambda t: np.nansum(np.ptp(sample[:, t], axis=1)), default=[])
    return Layout([0, 1, 2], colors, normals)


def named_layout(names: Sequence[str]) -> Layout:
    if not (layout := by_name(names)).points:
        raise InputError(f"there are no x, y and z among its fields ({', '.join(names)[:200]!r})")
    return layout


def attributes(columns: Columns) -> Attributes:
    """Points, colours and normals from named columns."""
    return named_layout(list(columns)).take(list(columns.values()))


def pcl_attributes(columns: Columns) -> Attributes:
    """The same, where PCL and ROS pack a colour into one field."""
    points, colors, normals = attributes(columns)
    for name in columns.keys() & {"rgb", "rgba"}:
        colors = _unpack(columns[name])
    return points, colors, normals


def _unpack(packed: np.ndarray) -> np.ndarray:
    """Colours from 0xAARRGGBB, held in an integer or in the bits of a float."""
    if packed.dtype == np.float64:  # from text, where writers use either form under TYPE F
        is_integer = (packed == np.rint(packed)) & (np.abs(packed) < 2**32)
        packed = np.where(is_integer, packed, packed.astype("<f4").view("<u4")).astype(np.int64)
    words = packed.view("<u4") if packed.dtype == np.float32 else packed.astype("<u4")
    return np.ascontiguousarray(words).view(np.uint8).reshape(-1, 4)[:, 2::-1]


def split_unit(name: str) -> tuple[str, float | None]:
    """A column's bare name and its metres per unit: "//Pos_X (mm)" gives ("posx", 0.001)."""
    name = name.strip().lower()
    ending = re.search(r"[(\[_ /]+([a-z]+)[)\]]?$", name)
    unit = _named_unit(ending[1]) if ending else None
    return re.sub(r"[(\[].*|[\W_]", "", name[: ending.start()] if ending and unit else name), unit


def declared_units(comments: str) -> float | None:
    """Metres per unit, from a remark such as "units: mm" or Maya's "centimeters as units"."""
    forms = (r"\bunits?[ \t:=]+(?:are |is )?(?:in (?=[a-z]))?([a-z]+)", r"\b([a-z]+) as units\b")
    words = (word for form in forms for word in re.findall(form, comments.lower()))
    return next(filter(None, map(_named_unit, words)), None)


def _named_unit(word: str) -> float | None:
    for symbol, spellings in UNIT_NAMES.items():
        if re.fullmatch(f"{symbol}|{spellings}", word):
            return METRES[symbol]
    return None


def _are_normals(values: np.ndarray) -> bool:
    lengths = np.linalg.norm(values, axis=1)
    lengths = lengths[lengths > 0]
    return bool(len(lengths) and np.mean(np.abs(lengths - 1) < 0.02) > 0.9)


def _are_colors(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    top = 65535 if (values == np.rint(values)).all() else 1
    return bool(values.any() and values.min() >= 0 and values.max() <= top)
