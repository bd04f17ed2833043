"""3D-FRONT's houses, furnished from 3D-FUTURE."""

import hashlib
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from amodal.errors import InputError
from amodal.scenes.datasets.cache import MALFORMED, index_of
from amodal.scenes.datasets.entry import TEST_SHARE, Entry, Subset, Truth, check_room
from amodal.scenes.mesh_files import check_size, read_triangles
from amodal.scenes.pieces import Piece, exterior, sample_surface

HOUSES, MODELS = "3D-FRONT", "3D-FUTURE-model"
OVERHEAD = re.compile("ceiling|slabtop", re.IGNORECASE)  # types of mesh that hide a room from above


class _Room(NamedTuple):
    name: str
    shell: np.ndarray  # triangles
    placed: list[tuple[str, dict[str, Any]]]  # each piece's model, and its place


def is_front(folder: Path) -> bool:
    return any(_root(folder).glob(f"{HOUSES}/*.json"))


def list_houses(folder: Path, subset: Subset) -> list[Entry]:
    root, frame = _root(folder), subset.frame(1, "+y")
    if not (root / MODELS).is_dir():
        raise InputError(f"{root / MODELS}: the furniture of 3D-FRONT is expected here")
    paths = sorted(path for path in root.glob(f"{HOUSES}/*.json") if path.is_file())
    index = index_of(paths, _survey)
    chosen = _choose_rooms(index, frame)
    return [
        Entry(path.stem, (path, root / MODELS), frame, read_house, rooms=tuple(chosen[house]))
        for house, path in enumerate(paths)
        # A house with no rooms in the index may be broken, and reading it gives the cause.
        if subset.include(path.stem, TEST_SHARE) and (chosen[house] or not index[house])
    ]


def _survey(path: Path) -> list[tuple[str, str, list[float]]]:
    """Each room's name, a digest of how it is furnished, and its shell's extent."""
    try:
        return [
            (room.name, _digest(room), np.ptp(room.shell, axis=(0, 1)).tolist())
            for room in _rooms_of(path)
        ]
    except (*MALFORMED, OSError, ValueError):
        return []


def _digest(room: _Room) -> str:
    pieces = sorted((model, *map(float, child["pos"])) for model, child in room.placed)
    return hashlib.sha256(ascii(pieces).encode()).hexdigest()[:16]


def _choose_rooms(index: list[list], frame: np.ndarray) -> defaultdict[int, list[int]]:
    """The rooms to keep of each house: first copies only, less the largest tenth as in the paper.

    Both splits choose from all houses, so a room that several repeat falls in only one of them.
    """
    seen: set[str] = set()
    rooms, footprints = [], []
    for house, surveyed in enumerate(index):
        for number, (name, digest, extent) in enumerate(surveyed):
            if seen.isdisjoint((name, digest)):
                rooms.append((house, number))
                footprints.append((np.abs(frame) @ extent)[:2].prod())
            seen |= {name, digest}
    chosen = defaultdict(list)
    for row in sorted(np.argsort(footprints, kind="stable")[: len(rooms) - len(rooms) // 10]):
        house, number = rooms[row]
        chosen[house].append(number)
    return chosen


def _root(folder: Path) -> Path:
    inside = folder.absolute().name == HOUSES and not (folder / HOUSES).is_dir()
    return folder.absolute().parent if inside else folder


def _rooms_of(path: Path) -> list[_Room]:
    """A house's rooms with a shell and at least two pieces, as in the paper, less ceilings."""
    house = json.loads(path.read_bytes())
    models = {item["uid"]: item["jid"] for item in house["furniture"] if item.get("valid")}
    sheets = {
        mesh["uid"]: mesh
        for mesh in house["mesh"]
        if not OVERHEAD.search(mesh["type"]) and mesh["faces"]
    }
    rooms = []
    for room in house["scene"]["room"]:
        children = room["children"]
        shell = [sheets[child["ref"]] for child in children if child["ref"] in sheets]
        placed = [(models[child["ref"]], child) for child in children if child["ref"] in models]
        if shell and len(placed) >= 2:
            rooms.append(_Room(room["instanceid"], np.concatenate([*map(_sheet, shell)]), placed))
    return rooms


def read_house(entry: Entry, rng: np.random.Generator) -> list[Truth | str]:
    rooms = _rooms_of(entry.files[0])
    made: list[Truth | str] = []
    for name, shell, placed in (rooms[number] for number in entry.rooms):
        triangles = shell @ entry.frame.T
        try:
            check_room(triangles)
        except InputError as error:
            made.append(f"{name}: {error}")
            continue
        furniture = []
        for model, child in placed:
            path = entry.files[1] / model / "raw_model.obj"
            try:
                furniture.append(_piece(path, child, entry.frame, rng))
            except InputError as error:
                made.append(f"{path}: {error}")
        if len(furniture) >= 2:
            truth = Truth(f"{entry.name}/{name}", furniture, [sample_surface(triangles, rng)])
            made.append(truth.grounded())
    return made


def _sheet(mesh: dict[str, Any]) -> np.ndarray:
    vertices = np.array(mesh["xyz"], float).reshape(-1, 3)
    return vertices[np.array(mesh["faces"], int).reshape(-1, 3)]


def _piece(path: Path, child: dict[str, Any], frame: np.ndarray, rng: np.random.Generator) -> Piece:
    if not path.is_file():
        raise InputError("the model is missing")
    turn = Rotation.from_quat(child["rot"]).as_matrix()
    triangles = ((read_triangles(path) * child["scale"]) @ turn.T + child["pos"]) @ frame.T
    check_size(triangles)
    piece = exterior(triangles, rng)
    if not len(piece.faces):
        raise InputError("it has next to no surface")
    # No ray is cast at these rooms, so triangles without a point would only fill the cache.
    used, faces = np.unique(piece.faces, return_inverse=True)
    return Piece(piece.triangles[used], faces.astype(np.int32), piece.weights)
