"""Wavefront OBJ. Parsed here: trimesh drops or repeats vertices."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import columns, rows
from amodal.scan.formats.meshes import polygons, textures
from amodal.scan.scan import GREY, Y_UP, Scan, Source, color_bytes


@dataclass
class _Statements:
    """A file's lines by kind, without their keywords."""

    lists: dict[str, list[str]] = field(default_factory=lambda: {"v": [], "vt": [], "vn": []})
    faces: list[str] = field(default_factory=list)
    materials: list[tuple[int, str]] = field(default_factory=list)  # first face, name
    libraries: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)


@dataclass
class _Material:
    color: np.ndarray | None = None  # Kd
    texture: str = ""  # map_Kd


def read(path: Path, collector: Collector) -> Scan:
    limits.check_bytes(path.stat().st_size)
    found = _statements(path)
    if not (vertices := found.lists["v"]):
        raise InputError("it is not an OBJ file, or is empty: it has no 'v' lines")
    points = rows.parse_table(vertices, range(3))
    colored = all(len(line.split()) >= 6 for line in vertices)
    colors = rows.parse_table(vertices, range(3, 6)) if colored else None
    corners, sizes = _corners(found.faces)
    source = Source(format="OBJ", units=columns.declared_units("\n".join(found.comments)), up=Y_UP)
    if ((corners[:, 0] < 0) | (corners[:, 0] >= len(points))).any():
        raise InputError(f"a face uses a vertex that is not among its {len(points):,} 'v' lines")
    painted = None
    if colors is None and found.materials and found.faces:
        painted, failures = _material_colors(path, found, corners, sizes)
        source = source.noting(*map(textures.not_read, failures[:1]))
    normals = _normals(found, corners)
    return polygons.mesh(points, colors, normals, corners[:, 0], sizes, painted, source)


def _statements(path: Path) -> _Statements:
    found = _Statements()
    with rows.open_text(path) as file:
        for line in file:
            while line.endswith("\\\n"):
                line = line[:-2] + " " + next(file, "")
            statement, _, comment = line.partition("#")
            keyword, rest = [*statement.split(maxsplit=1), "", ""][:2]
            if keyword in found.lists:
                found.lists[keyword].append(rest or keyword)  # an empty one must fail to parse
            elif keyword == "f":
                found.faces.append(_absolute(rest, found) if "-" in rest else rest)
            elif keyword == "usemtl":
                found.materials.append((len(found.faces), rest.strip()))
            elif keyword == "mtllib":
                found.libraries.append(rest.strip())
            elif comment and not found.lists["v"]:
                found.comments.append(comment)
    return found


def _absolute(face: str, found: _Statements) -> str:
    """Negative indices count back from the latest entry of each list."""

    def corner(word: str) -> Iterator[str]:
        for index, entries in zip(word.split("/"), found.lists.values(), strict=False):
            is_relative = re.fullmatch(r"-[0-9]{1,12}", index)
            yield str(len(entries) + 1 + int(index)) if is_relative else index

    return " ".join("/".join(corner(word)) for word in face.split())


def _corners(faces: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each corner's v, vt and vn index from 0 (−1 if absent), and each face's size."""
    sizes = np.array([len(face.split()) for face in faces], np.int64)
    if (sizes < 3).any():
        raise InputError(f"the face 'f {faces[sizes.argmin()].strip()}' has too few corners")
    tables = [np.empty((0, 3), np.int64)]
    for start in range(0, len(faces), rows.TEXT_LINES):
        text = " ".join(faces[start : start + rows.TEXT_LINES])
        padded = "/0/0 ".join([*text.split(), ""]).replace("//", "/0/").replace("//", "/0/")
        try:
            table = np.loadtxt(padded.split(), np.int64, None, "/", usecols=(0, 1, 2), ndmin=2)
        except ValueError as error:
            raise InputError(f"a face is not valid: {str(error).partition(' at row')[0]}") from None
        tables.append(table - 1)
    return np.concatenate(tables), sizes


def _normals(found: _Statements, corners: np.ndarray) -> np.ndarray | None:
    if not found.lists["vn"]:
        return None
    listed, count = rows.parse_table(found.lists["vn"], range(3)), len(found.lists["v"])
    given = corners[(corners[:, 2] >= 0) & (corners[:, 2] < len(listed))]
    if not len(given):
        return listed if len(listed) == count else None
    sums = [np.bincount(given[:, 0], part, count) for part in listed[given[:, 2]].T]
    return np.column_stack(sums)


def _material_colors(
    path: Path, found: _Statements, corners: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray | None, list[Exception]]:
    """Each corner's colour, from a texture or else a plain colour; and what could not be read."""
    materials: dict[str, _Material] = {}
    failures: list[Exception] = []
    for listed in found.libraries:  # one name with blanks in it, or several names
        for library in re.split(r"(?<=\.mtl)\s+", listed):
            try:
                materials |= _library(textures.beside(path, library))
            except (InputError, OSError) as error:
                failures.append(error)
    starts, names = zip(*found.materials, strict=True)
    used, numbers = np.unique(names, return_inverse=True)
    runs = np.searchsorted(starts, np.arange(len(sizes)), side="right")
    numbers = np.append(-1, numbers)[runs].repeat(sizes)
    uv = [line.strip() + " 0" for line in found.lists["vt"]]  # v may be left out
    has_uv = (corners[:, 1] >= 0) & (corners[:, 1] < len(uv))
    coordinates = rows.parse_table(uv, range(2)) if uv else np.empty((0, 2))
    colors, is_painted = np.full((len(corners), 3), GREY), False
    for number, name in enumerate(used):
        material, chosen = materials.get(name, _Material()), numbers == number
        if material.texture and (mapped := chosen & has_uv).any():
            try:
                colors[mapped] = textures.colors_from_file(
                    path, material.texture, coordinates[corners[mapped, 1]]
                )
                chosen, is_painted = chosen & ~mapped, True
            except (InputError, OSError) as error:
                failures.append(error)
        if material.color is not None:
            colors[chosen], is_painted = material.color, True
    return colors if is_painted else None, failures


def _library(path: Path) -> dict[str, _Material]:
    materials, material = {}, _Material()
    with rows.open_text(path) as file:
        for line in file:
            match line.split(maxsplit=1):
                case ["newmtl", name]:
                    material = materials[name.strip()] = _Material()
                case ["Kd", numbers] if not numbers.startswith(("spectral", "xyz")):
                    # A single number is a grey.
                    thrice = " ".join(3 * numbers.partition("#")[0].split()) or line
                    material.color = color_bytes(rows.parse_table([thrice], range(3)))
                case ["map_Kd", name]:
                    has_options = name.startswith("-")
                    material.texture = name.split()[-1] if has_options else name.strip()
    return materials
