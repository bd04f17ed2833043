"""Any folder of meshes, and ShapeNetCore."""

import json
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scenes.datasets.entry import TEST_SHARE, Entry, Subset, Truth
from amodal.scenes.library import asset_of, find_meshes
from amodal.scenes.mesh_files import category_of, read_triangles

SHAPENET_MESHES = ("*/models/model_normalized.obj", "*/model.obj")  # v2 and v1
# ShapeNet scales each model to a diagonal of 1, so each class is given a usual one, in metres.
SHAPENET_FURNITURE = {
    "chair": ("03001627", "chair", 1.25),
    "sofa": ("04256520", "sofa", 2.3),
    "table": ("04379243", "table", 1.7),
    "cabinet": ("02933112", "storage", 1.8),
    "lamp": ("03636649", "lamp", 1.0),
}
OTHER_DIAGONAL = 1.5


def list_folder(folder: Path, subset: Subset) -> list[Entry]:
    """Classes are the names of the folders that meshes lie in."""
    paths = find_meshes(folder)
    found = sorted({path.parent.name for path in paths})
    if missing := [name for name in subset.classes if name not in found]:
        raise InputError(f"{folder}: no meshes lie in a folder named {missing[0]!r}")
    usual, gltf = subset.frame(1, "+z"), subset.frame(1, "+y")
    return [
        Entry(
            path.name,
            (path,),
            gltf if path.suffix.lower() in (".glb", ".gltf") else usual,
            read_mesh,
            category_of(path),
        )
        for path in paths
        if path.parent.name in (subset.classes or found) and subset.include(path.name, 0)
    ]


def is_shapenet(folder: Path) -> bool:
    return any(any(folder.glob(f"{'[0-9]' * 8}/{meshes}")) for meshes in SHAPENET_MESHES)


def list_shapenet(folder: Path, subset: Subset) -> list[Entry]:
    known = {row[0]: row[1:] for row in SHAPENET_FURNITURE.values()}
    entries = []
    for synset in sorted({_synset_of(name, folder) for name in subset.classes} or known):
        category, diagonal = known.get(synset, ("other", OTHER_DIAGONAL))
        frame = subset.frame(diagonal, "+y")
        for meshes in SHAPENET_MESHES:
            for path in sorted((folder / synset).glob(meshes)):
                name = path.relative_to(folder).parts[1]
                if subset.include(name, TEST_SHARE):
                    entries.append(Entry(name, (path,), frame, read_mesh, category))
    return entries


def _synset_of(name: str, folder: Path) -> str:
    synsets, taxonomy = [name], folder / "taxonomy.json"
    if name in SHAPENET_FURNITURE:
        synsets = [SHAPENET_FURNITURE[name][0]]
    elif taxonomy.is_file():
        try:
            records = json.loads(taxonomy.read_bytes())
            synsets += [each["synsetId"] for each in records if name in each["name"].split(",")]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{taxonomy}: not a list of ShapeNet classes") from error
    present = sorted(path.name for path in folder.glob("[0-9]" * 8))
    if not (found := [synset for synset in synsets if synset in present]):
        raise InputError(f"{folder}: it has no class {name!r}; it has {', '.join(present)}")
    return found[0]


def read_mesh(entry: Entry, rng: np.random.Generator) -> list[Truth]:
    asset = asset_of(read_triangles(entry.files[0]) @ entry.frame.T, entry.category, rng)
    return [Truth(entry.name, [asset.piece])]
