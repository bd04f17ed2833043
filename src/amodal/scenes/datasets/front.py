"""3D-FRONT's houses, furnished from 3D-FUTURE."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from amodal.errors import InputError
from amodal.scenes.datasets.entry import TEST_SHARE, Entry, Truth, Wishes, check_room
from amodal.scenes.mesh_files import check_size, read_triangles
from amodal.scenes.pieces import Piece, cover, exterior

HOUSES, MODELS = "3D-FRONT", "3D-FUTURE-model"


def is_front(folder: Path) -> bool:
    return any(_root(folder).glob(f"{HOUSES}/*.json"))


def list_houses(folder: Path, wishes: Wishes) -> list[Entry]:
    root, frame = _root(folder), wishes.frame(1, "+y")
    if not (root / MODELS).is_dir():
        raise InputError(f"{root / MODELS}: the furniture of 3D-FRONT is expected here")
    return [
        Entry(path.stem, (path, root / MODELS), frame, read_house)
        for path in sorted(root.glob(f"{HOUSES}/*.json"))
        if wishes.include(path.stem, TEST_SHARE)
    ]


def _root(folder: Path) -> Path:
    inside = folder.absolute().name == HOUSES and not (folder / HOUSES).is_dir()
    return folder.absolute().parent if inside else folder


def read_house(entry: Entry, rng: np.random.Generator) -> list[Truth | str]:
    """Its rooms with a shell and at least two pieces, as in the paper, less their ceilings."""
    house = json.loads(entry.files[0].read_bytes())
    models = {item["uid"]: item["jid"] for item in house["furniture"] if item.get("valid")}
    sheets = {mesh["uid"]: mesh for mesh in house["mesh"] if "Ceiling" not in mesh["type"]}
    made: list[Truth | str] = []
    for room in house["scene"]["room"]:
        name, children = room["instanceid"], room["children"]
        shell = [_sheet(sheets[child["ref"]]) for child in children if child["ref"] in sheets]
        placed = [child for child in children if child["ref"] in models]
        if not shell or len(placed) < 2:
            continue
        triangles = np.concatenate(shell) @ entry.frame.T
        try:
            check_room(triangles)
        except InputError as error:
            made.append(f"{name}: {error}")
            continue
        furniture = []
        for child in placed:
            path = entry.files[1] / models[child["ref"]] / "raw_model.obj"
            try:
                furniture.append(_piece(path, child, entry.frame, rng))
            except InputError as error:
                made.append(f"{path}: {error}")
        if len(furniture) >= 2:
            truth = Truth(f"{entry.name}/{name}", furniture, [cover(triangles, rng)])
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
