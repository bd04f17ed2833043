"""ScanNet's meshes, which are scans and so have no truth."""

from pathlib import Path

import numpy as np

from amodal.scenes.datasets.entry import Entry, Subset, Truth, check_room
from amodal.scenes.mesh_files import read_triangles
from amodal.scenes.pieces import sample_surface

MESH = "_vh_clean_2.ply"
SUBFOLDERS = ("", "scene*/", "scans*/scene*/")


def is_scannet(folder: Path) -> bool:
    return any(any(folder.glob(f"{inner}*{MESH}")) for inner in SUBFOLDERS)


def list_scans(folder: Path, subset: Subset) -> list[Entry]:
    entries, frame = [], subset.frame(1, "+z")
    for mesh in sorted(path for inner in SUBFOLDERS for path in folder.glob(f"{inner}*{MESH}")):
        name = mesh.name.removesuffix(MESH)
        facts = mesh.with_name(f"{name}.txt")
        if subset.include(name.partition("_")[0], 0):  # scans of one room stay together
            entries.append(Entry(name, (mesh, facts) if facts.is_file() else (mesh,), frame, read))
    return entries


def read(entry: Entry, rng: np.random.Generator) -> list[Truth]:
    """The whole scan as a shell, with its walls along the axes where ScanNet says how."""
    mesh, *facts = entry.files
    triangles = read_triangles(mesh)
    for line in facts[0].read_text("utf-8").splitlines() if facts else ():
        key, _, numbers = line.partition("=")
        if key.strip() == "axisAlignment":
            triangles = triangles @ np.array(numbers.split(), float).reshape(4, 4)[:3, :3].T
    triangles = triangles @ entry.frame.T
    check_room(triangles)
    return [Truth(entry.name, [], [sample_surface(triangles, rng)]).grounded()]
