"""Where training scenes come from: a folder, the generators, or lone objects of either."""

from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from amodal.errors import InputError
from amodal.evaluation.cases import VOXEL, object_scan
from amodal.options import check_choice
from amodal.scenes import Furniture, Library, Scene, SceneSettings, Source, Split, open_data
from amodal.scenes.datasets import layout_of
from amodal.scenes.draw import any_pose
from amodal.scenes.furniture import CATEGORIES
from amodal.scenes.library import generate
from amodal.scenes.motion import motion
from amodal.scenes.pieces import Piece, exterior
from amodal.scenes.scanning.scanners import Returns
from amodal.scenes.scene import assemble
from amodal.scenes.space import Space
from amodal.training.settings import TrainingSettings

GENERATED = Path("generated")  # in place of a folder
_MOST_KEPT = 2000  # scaled objects


class Scenes(Protocol):
    @property
    def skipped(self) -> tuple[str, ...]: ...

    def draw(self, rng: np.random.Generator, settings: SceneSettings) -> Scene: ...


class LoneObjects:
    """The paper's single objects: all of one length, and scanned within one ball."""

    def __init__(self, source: Source, side: float, voxel: float) -> None:
        self.skipped, self._side, self._voxel = source.skipped, side, voxel
        shelves = source.objects().values()
        self._stock = [(shelf, row) for shelf in shelves for row in range(len(shelf))]
        self._kept: dict[int, Piece] = {}

    def draw(self, rng: np.random.Generator, settings: SceneSettings) -> Scene:
        piece = self._scaled(int(rng.integers(len(self._stock))))
        points = piece.points
        seen = object_scan(points, self._side / 2, rng)
        scan, pose = Returns(points[seen], piece.faces[seen]), any_pose("holes", settings, rng)
        return assemble("object", [piece], [], scan, Space(pose=pose))

    def _scaled(self, index: int) -> Piece:
        if index in self._kept:
            return self._kept[index]
        shelf, row = self._stock[index]
        asset, finer = shelf[row], VOXEL / self._voxel  # as many points to a voxel as in rooms
        large = asset.piece.triangles * (finer * self._side / asset.size.max())
        piece = exterior(large, np.random.default_rng(index)).moved(motion(scale=1 / finer))
        if len(self._kept) < _MOST_KEPT:
            self._kept[index] = piece
        return piece


def open_source(
    data: Path, settings: TrainingSettings, seed: int, split: Split = "train"
) -> Scenes:
    """The scenes to learn from, or for "test" those that are kept back."""
    options, side = settings.data, settings.model.object_side
    source: Source
    if is_generated(data):
        source = Furniture("generated", _generate(options.classes, options.generated_pieces, seed))
    elif layout_of(data)[0] == "ScanNet":
        raise InputError(f"{data}: ScanNet has no true surfaces to learn from; give it as --scans")
    else:
        source = open_data(
            data,
            split,
            units=options.units,
            up=options.up,
            classes=options.classes,
            held_out=options.held_out,
            generated=0 if side else options.generated_pieces,
            seed=seed,
        )
    return LoneObjects(source, side, settings.model.voxel) if side else source


def is_generated(data: Path) -> bool:
    return data == GENERATED and not data.exists()


@lru_cache(1)  # for runs that are compared
def _generate(classes: tuple[str, ...], count: int, seed: int) -> Library:
    if not classes:
        return Library.build([], count, seed)
    for name in classes:
        check_choice("--classes", name, CATEGORIES)
    rng, each = np.random.default_rng(seed), max(1, count // len(classes))
    shelves = {(name, True): [generate(name, rng) for _ in range(each)] for name in classes}
    return Library(shelves, ())
