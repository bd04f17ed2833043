"""Random training scenes."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from amodal.errors import InputError
from amodal.scan.geometry import bounds_of
from amodal.scenes import surveys
from amodal.scenes.built_ins import add_fixtures, overhead
from amodal.scenes.chance import any_key, weighted
from amodal.scenes.floor_plans import box_room, draw_room
from amodal.scenes.furnishing import Pick, any_stretch, furnish, put
from amodal.scenes.library import Library
from amodal.scenes.motion import motion, tilt
from amodal.scenes.pieces import Piece, cover, exterior
from amodal.scenes.room import Footprint, Room
from amodal.scenes.scanners import Returns
from amodal.scenes.scene import Kind, Scene, assemble
from amodal.scenes.space import EVERYWHERE, FAR, Prism, Space

KINDS: tuple[Kind, ...] = get_args(Kind)
LONE_SHARES = {
    "chair": 31,
    "table": 20,
    "sofa": 16,
    "storage": 12,
    "other": 9,
    "bed": 4,
    "lamp": 3,
    "clutter": 5,
}
FEWEST_POINTS = 200

Share = Annotated[float, Field(ge=0, le=1)]
Draft = tuple[list[Piece], list[Piece], Returns, tuple[Prism, ...]]
"""Furniture, shell, scan and air, before they are posed."""


class SceneSettings(BaseModel):
    """The first five shares weigh the kinds of scan, and need not add up to one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    holes: Share = 0.34
    sweeps: Share = 0.22
    frames: Share = 0.14
    object: Share = 0.27
    whole: Share = 0.03
    generated: Share = 0.6
    """Pieces that are generated rather than taken from the folder."""
    plain: Share = 0.45
    """Rooms with free-standing furniture only: no fixtures, clutter or chairs at tables."""
    ceilings: Share = 0.35
    aligned: Share = 0.65
    """Scenes that follow the axes to within about two degrees."""

    @model_validator(mode="after")
    def _has_a_kind(self) -> Self:
        if not any(getattr(self, kind) for kind in KINDS):
            raise ValueError(f"one of {', '.join(KINDS)} must be above zero")
        return self


DEFAULTS = SceneSettings()


def draw_scene(
    library: Library,
    rng: np.random.Generator,
    settings: SceneSettings = DEFAULTS,
    kind: Kind | None = None,
) -> Scene:
    """A new scene and a scan of it. The same state of `rng` gives the same scene."""
    if kind is None:
        kind = KINDS[weighted([getattr(settings, name) for name in KINDS], rng)]
    elif kind not in KINDS:
        raise InputError(f"kind: {kind!r} is not one of {', '.join(KINDS)}")
    pick = partial(library.pick, generated_share=settings.generated, rng=rng)
    lone = kind == "object" or (kind == "whole" and rng.random() < 0.5)
    for _ in range(100):  # a camera may face a doorway, or see a piece edge on
        draft = _lone(kind, pick, rng) if lone else _indoors(kind, pick, settings, rng)
        if draft and len(draft[2].points) >= FEWEST_POINTS:
            break
    else:
        raise InputError("the meshes are too thin to scan, or too large to stand in a room")
    furniture, shell, scan, prisms = draft
    if len(scan.points) > surveys.MOST_POINTS:
        scan = scan.only(np.linspace(0, len(scan.points) - 1, surveys.MOST_POINTS).astype(int))
    if rng.random() < 0.08:
        scan = _with_strays(scan, rng)
    return assemble(kind, furniture, shell, scan, Space(prisms, any_pose(kind, settings, rng)))


def air_of(room: Room, ceiling: bool) -> tuple[Prism, ...]:
    top = room.height if ceiling else FAR
    return (*(Prism(floor, 0, top) for floor in room.floors), *room.prisms)


def _lone(kind: Kind, pick: Pick, rng: np.random.Generator) -> Draft:
    model, stretch = pick(any_key(LONE_SHARES, rng)), any_stretch(rng)
    piece = model.varied(stretch, rng)
    if (longest := model.size.max()) < 0.45:  # it would fill too few voxels to learn from
        piece = piece.moved(motion(scale=rng.uniform(0.5, 1.3) / longest))
        piece = exterior(piece.triangles, rng)
    scan = surveys.views(piece, rng) if kind == "object" else surveys.holes([piece], [], True, rng)
    return [piece], [], scan, (EVERYWHERE,)


def _indoors(
    kind: Kind, pick: Pick, settings: SceneSettings, rng: np.random.Generator
) -> Draft | None:
    if kind == "frames" and rng.random() < 0.2:
        return _open_floor(pick, rng)
    plain = rng.random() < settings.plain
    room = draw_room(0.8 if plain else 0.35, rng)
    if not plain:
        add_fixtures(room, rng)
    furnish(room, pick, int(rng.integers(7, 15)), not plain, rng)
    if not room.furniture:
        return None
    shell = [cover(room.shell(), rng)]
    below_ceiling = sum(len(piece.triangles) for piece in [*room.furniture, *shell])
    if ceiling := rng.random() < settings.ceilings:
        shell.append(cover(room.ceiling(), rng))
        if not plain and rng.random() < 0.6:
            shell.append(cover(overhead(room, rng), rng))
    if kind in ("holes", "whole"):
        scan = surveys.holes(room.furniture, shell, kind == "whole", rng)
    else:
        triangles = np.concatenate([piece.triangles for piece in [*room.furniture, *shell]])
        scan = (surveys.sweeps if kind == "sweeps" else surveys.frames)(room, triangles, rng)
    if ceiling and kind != "whole" and rng.random() < 0.3:  # only one side of it was scanned
        (x, y), (dx, dy) = room.any_spot(rng), rng.normal(size=2)
        near = (scan.points[:, 0] - x) * dx + (scan.points[:, 1] - y) * dy > 0
        scan = scan.where(near | (scan.faces < below_ceiling))
    if ceiling and not (scan.faces >= below_ceiling).any():
        ceiling, shell = False, shell[:1]
    return room.furniture, shell, scan, air_of(room, ceiling)


def _open_floor(pick: Pick, rng: np.random.Generator) -> Draft | None:
    """A few things in the middle of a floor whose walls are out of range."""
    side = rng.uniform(1, 3)
    room = Room(3.0, box_room(side, side, 3.0).floors, walls=[])
    furnish(room, pick, int(rng.integers(1, 5)), rng.random() < 0.3, rng)
    for _ in range(rng.integers(4)):
        model = pick("clutter")
        width, depth, height = model.size
        footprint = Footprint(*room.any_spot(rng), width, depth, rng.uniform(0, 2 * np.pi), height)
        if room.is_free(footprint):
            put(room, model.varied(np.ones(3), rng), footprint)
    if not room.furniture:
        return None
    room.floors = [Footprint(side / 2, side / 2, 9, 9).prism(0, 0).corners]
    floor = cover(room.shell(), rng)
    triangles = np.concatenate([piece.triangles for piece in [*room.furniture, floor]])
    scan = surveys.frames(room, triangles, rng)
    # The scan must stop short of the floor's rim, or the rim would be learned as a real edge.
    x, y, _ = (scan.points - side / 2).T
    scan = scan.where(np.hypot(x, y) < rng.uniform(2, 3.7))
    return room.furniture, [floor], scan, (replace(EVERYWHERE, bottom=0),)


def _with_strays(scan: Returns, rng: np.random.Generator) -> Returns:
    """Throw a handful of points to anywhere about the scan."""
    low, high = bounds_of(scan.points)
    points, strays = scan.points.copy(), rng.integers(len(scan.points), size=rng.integers(1, 16))
    points[strays] = rng.uniform(low - 0.15, high + 0.15, (len(strays), 3))
    if scan.sensors is not None:  # a false return still lies on its ray, short of the surface
        eyes, share = scan.sensors[strays], rng.uniform(0.7, 0.97, (len(strays), 1))
        points[strays] = eyes + share * (scan.points[strays] - eyes)
    return replace(scan, points=points)


def any_pose(kind: Kind, settings: SceneSettings, rng: np.random.Generator) -> np.ndarray:
    heading = rng.uniform(0, 2 * np.pi)
    if rng.random() < settings.aligned:
        off_axis = rng.triangular(-2, 0, 2) * rng.random()
        heading = math.radians(90 * rng.integers(4) + off_axis)
    rough = kind in ("frames", "object") and rng.random() < 0.35
    lean = math.radians(rng.uniform(0, 3) if rough else 0.5 * rng.random() ** 2)
    shift = rng.uniform(-0.2, 0.2, 3)  # a whole cell of the coarsest grid
    mirror = (1 if rng.random() < 0.5 else -1, 1, 1)
    return motion(shift=shift) @ tilt(lean, rng.uniform(0, 2 * np.pi)) @ motion(heading, 0, mirror)
