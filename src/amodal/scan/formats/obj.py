"""Wavefront OBJ. Parsed here: trimesh drops or repeats vertices."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import columns, images, polygons, rows
from amodal.scan.scan import GREY, Y_UP, Scan, Source


@dataclass
class _Statements:
    """A file's lines by kind, without their keywords."""

    lists: dict[str, list[str]] = field(default_factory=lambda: {"v": [], "vt": [], "vn": []})
    faces: list[str] = field(default_factory=list)
    materials: list[tuple[int, str]] = field(default_factory=list)  # first face, name
    libraries: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)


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
    faces = polygons.triangulate(corners[:, 0], sizes)
    if ((corners[:, 0] < 0) | (corners[:, 0] >= len(points))).any():
        raise InputError(f"a face uses a vertex that is not among its {len(points):,} 'v' lines")
    if colors is None and found.lists["vt"] and found.materials:
        try:
            colors = _texture_colors(path, found, corners, sizes)
        except (InputError, OSError) as error:
            source = source.noting(f"The texture was not read: {error}")
    return Scan(points, colors, _normals(found, corners), faces=faces, source=source)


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


def _texture_colors(
    path: Path, found: _Statements, corners: np.ndarray, sizes: np.ndarray
) -> np.ndarray | None:
    """The texture's colour at each vertex."""
    textures = dict(pair for name in found.libraries for pair in _textures(path, name))
    if not textures:
        return None
    uv = np.nan_to_num(rows.parse_table(found.lists["vt"], range(2)), posinf=0, neginf=0)
    starts, names = zip(*found.materials, strict=True)
    runs = np.repeat(np.searchsorted(starts, np.arange(len(sizes)), side="right") - 1, sizes)
    usable = (runs >= 0) & (corners[:, 1] >= 0) & (corners[:, 1] < len(uv))
    colors = np.full((len(found.lists["v"]), 3), GREY)
    for name in sorted(textures.keys() & set(names)):
        image = images.read_color(textures[name])
        vertices, places, _ = corners[usable & (np.array(names) == name)[runs]].T
        u, v = np.where(uv[places] == 1, 1, uv[places] % 1).T
        height, width = np.array(image.shape[:2]) - 1
        colors[vertices] = image[
            np.rint((1 - v) * height).astype(int), np.rint(u * width).astype(int)
        ]
    return colors


def _textures(path: Path, library: str) -> Iterator[tuple[str, Path]]:
    material = ""
    with rows.open_text(_beside(path, library)) as file:
        for line in file:
            match line.split(maxsplit=1):
                case ["newmtl", name]:
                    material = name.strip()
                case ["map_Kd", name]:
                    has_options = name.startswith("-")
                    yield material, _beside(path, name.split()[-1] if has_options else name.strip())


def _beside(path: Path, name: str) -> Path:
    """A file that the OBJ names. It may not lead out of the OBJ's folder."""
    folder = path.parent.resolve()
    named = (folder / name.replace("\\", "/").replace("\0", "")).resolve()
    if not named.is_relative_to(folder) or not named.is_file():
        raise InputError(f"{name[:100]!r} is not in the mesh's folder")
    return named
