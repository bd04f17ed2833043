"""A folder of data, whatever its layout, as a source of scenes."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from amodal._util.workers import Progress, silent
from amodal.errors import InputError
from amodal.scan.options import Units, Up
from amodal.scenes.datasets import front, meshes, scannet, synthetic_rooms
from amodal.scenes.datasets.cache import Stored, prepare
from amodal.scenes.datasets.entry import Split, Subset, Truth, hash_fraction
from amodal.scenes.datasets.sources import Furniture, Layout, Rooms, Shelf, Source
from amodal.scenes.library import Library, on_all_cores

__all__ = ["Furniture", "Source", "Split", "Truth", "layout_of", "open_data"]

_SIGNS: dict[Layout, Callable[[Path], bool]] = {
    "ShapeNet": meshes.is_shapenet,
    "synthetic rooms": synthetic_rooms.is_synthetic_rooms,
    "3D-FRONT": front.is_front,
    "ScanNet": scannet.is_scannet,
}
_LISTS = {
    "meshes": meshes.list_folder,
    "ShapeNet": meshes.list_shapenet,
    "synthetic rooms": synthetic_rooms.list_rooms,
    "3D-FRONT": front.list_houses,
    "ScanNet": scannet.list_scans,
}


def layout_of(folder: Path) -> tuple[Layout, Path]:
    """The layout and its root, which may lie one folder down, as archives unpack."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    inner = [path for path in folder.iterdir() if path.is_dir()]
    for root in [folder, *inner] if len(inner) == 1 else [folder]:
        for layout, fits in _SIGNS.items():
            if fits(root):
                return layout, root
    return "meshes", folder


def open_data(
    folder: str | os.PathLike[str],
    split: Split = "train",
    *,
    units: Units = "auto",
    up: Up = "auto",
    classes: Sequence[str] = (),
    held_out: float = 0.0,
    generated: int = 0,
    seed: int = 0,
    most_rooms: int | None = None,
    progress: Progress = silent,
) -> Source:
    """Recognise a folder's layout, and prepare whatever of it is not yet in the cache.

    units, up: "auto" is the layout's own convention.
    classes: ShapeNet's classes, or the names of a folder's subfolders.
    held_out: the share of names in the test split, in place of the layout's own.
    generated, seed: pieces to generate besides a folder's meshes.
    most_rooms: of a set of rooms, prepare only enough for this many.
    """
    layout, root = layout_of(Path(folder))
    has_rooms = layout not in ("meshes", "ShapeNet")
    if has_rooms and classes:
        raise InputError(f"{folder}: {layout} holds rooms, so it has no classes to choose from")
    entries = _LISTS[layout](root, Subset(split, units, up, tuple(classes), held_out))
    if not entries:
        what = "meshes" if layout == "meshes" and not held_out else f"{split} data ({layout})"
        raise InputError(f"{folder}: it holds no {what}")
    entries.sort(key=lambda entry: hash_fraction(entry.name[::-1]))  # a repeatable shuffle
    enough = most_rooms if has_rooms else None
    found: dict[str, list[Stored]] = {}
    causes: list[str] = []
    prepared = map(prepare, entries) if enough else on_all_cores(prepare, entries)
    for done, (entry, (stored, skipped)) in enumerate(zip(entries, prepared, strict=True)):
        progress(f"Preparing {layout}", done / (enough or len(entries)))
        causes += skipped
        if stored:
            found.setdefault(entry.category, []).extend(stored)
        if enough and len(found.get("", ())) >= enough:
            break
    if not found:
        raise InputError("; ".join([f"{folder}: none of its {layout} is usable", *causes[:1]]))
    if has_rooms:
        return Rooms(layout, found[""], tuple(causes))
    shelves = dict(Library.build([], generated, seed).shelves) if generated else {}
    shelves |= {(name, False): Shelf(name, stored) for name, stored in sorted(found.items())}
    return Furniture(layout, Library(shelves, tuple(causes)))
