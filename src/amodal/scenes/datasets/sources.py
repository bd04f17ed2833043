"""The sources of scenes that training and evaluation draw from."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Protocol

import numpy as np

from amodal.errors import InputError
from amodal.scenes.datasets.cache import Stored
from amodal.scenes.datasets.entry import Truth
from amodal.scenes.draw import SceneSettings, any_pose, draw_scene
from amodal.scenes.library import Asset, Library
from amodal.scenes.pieces import sample_surface
from amodal.scenes.rooms.floor_plans import box_room, draw_room
from amodal.scenes.rooms.furnishing import furnish
from amodal.scenes.rooms.room import Footprint
from amodal.scenes.scanning import surveys
from amodal.scenes.scene import Kind, Scene, assemble
from amodal.scenes.space import EVERYWHERE, FAR, Space

Layout = Literal["generated", "meshes", "ShapeNet", "synthetic rooms", "3D-FRONT", "ScanNet"]


class Source(Protocol):
    @property
    def layout(self) -> Layout: ...

    @property
    def skipped(self) -> tuple[str, ...]:
        """What was unusable, as "path: cause"."""

    def draw(self, rng: np.random.Generator, settings: SceneSettings) -> Scene:
        """A random scene with a simulated scan, to train on."""

    def rooms(self, seed: int) -> Iterator[Truth]:
        """Whole rooms, always in the same order."""

    def objects(self) -> dict[str, Sequence[Asset]]:
        """Lone pieces by category, always in the same order."""


@dataclass(frozen=True)
class Furniture:
    """Pieces that furnish generated rooms."""

    layout: Layout
    library: Library

    @property
    def skipped(self) -> tuple[str, ...]:
        return self.library.skipped

    def draw(self, rng: np.random.Generator, settings: SceneSettings) -> Scene:
        return draw_scene(self.library, rng, settings)

    def rooms(self, seed: int, side: float | None = None) -> Iterator[Truth]:
        """Without end, and with no ceiling. `side` makes them square and that many metres long."""
        for index in itertools.count():
            rng = np.random.default_rng([seed, 2, index])
            pick = partial(self.library.pick, generated_share=0, rng=rng)
            for _ in range(100):
                room = box_room(side, side, 2.6) if side else draw_room(0.8, rng)
                count = round(0.4 * side**2) + 1 if side else int(rng.integers(7, 15))
                furnish(room, pick, count, False, rng)
                if room.furniture:
                    break
            else:
                raise InputError("the meshes are too large to stand in a room")
            yield Truth(f"room {index}", room.furniture, [sample_surface(room.shell(), rng)])

    def objects(self) -> dict[str, Sequence[Asset]]:
        generated = self.layout == "generated"
        shelves = self.library.shelves.items()
        return {category: shelf for (category, made), shelf in shelves if made == generated}


@dataclass(frozen=True)
class Rooms:
    """Rooms that come whole."""

    layout: Layout
    stored: Sequence[Stored]
    skipped: tuple[str, ...]

    def draw(self, rng: np.random.Generator, settings: SceneSettings) -> Scene:
        """Scanned as in the paper, by cutting holes: these rooms say nothing of where to stand."""
        if self.layout == "ScanNet":
            raise InputError("ScanNet has no true surfaces to learn from")
        truth = self.stored[int(rng.integers(len(self.stored)))].load()
        whole = rng.random() * (settings.holes + settings.whole) < settings.whole
        kind: Kind = "whole" if whole else "holes"
        scan = surveys.holes(truth.furniture, truth.shell, whole, rng)
        interior = replace(EVERYWHERE, bottom=0)
        if self.layout == "3D-FRONT":  # the synthetic rooms have few walls, and low ones
            width, depth, _ = truth.bounds[1]
            interior = Footprint(width / 2, depth / 2, width, depth).prism(0, FAR)
        space = Space((interior,), any_pose(kind, settings, rng))
        return assemble(kind, truth.furniture, truth.shell, scan, space)

    def rooms(self, seed: int) -> Iterator[Truth]:
        return (stored.load() for stored in self.stored)

    def objects(self) -> dict[str, Sequence[Asset]]:
        raise InputError(f"{self.layout} holds rooms; single objects need meshes or ShapeNet")


@dataclass(frozen=True)
class Shelf(Sequence[Asset]):
    """Assets that are read from the cache when they are picked."""

    category: str
    stored: Sequence[Stored]

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: Any) -> Any:
        (piece,) = self.stored[index].load().furniture
        return Asset(piece, np.ptp(piece.bounds, axis=0), self.category, generated=False)
