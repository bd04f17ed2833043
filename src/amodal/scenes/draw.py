"""Random training scenes."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from amodal.errors import InputError
from amodal.scenes.choices import any_key, log_uniform, weighted
from amodal.scenes.library import Library
from amodal.scenes.motion import motion, tilt
from amodal.scenes.open_scenes import ABOVE_GROUND, street, tabletop
from amodal.scenes.pieces import exterior, sample_surface, triangles_of
from amodal.scenes.rooms.built_ins import add_fixtures, overhead
from amodal.scenes.rooms.floor_plans import box_room, draw_room
from amodal.scenes.rooms.furnishing import Pick, any_stretch, furnish, put
from amodal.scenes.rooms.room import Footprint, Room
from amodal.scenes.rooms.things import add_kitchen, add_things, pipework
from amodal.scenes.scanning import faults, surveys
from amodal.scenes.scanning.scanners import Returns
from amodal.scenes.scene import Draft, Kind, Scene, assemble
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
LONE_THING_SHARES = {
    "floor": 5,
    "vehicle": 4,
    "figure": 4,
    "tabletop": 5,
    "building": 2,
    "plant": 2,
    "wall": 0.5,
}
OPEN_SCENES = {"tabletop": tabletop, "street": street}
FEWEST_POINTS = 200

Share = Annotated[float, Field(ge=0, le=1)]


class SceneSettings(BaseModel):
    """The first eight shares weigh the kinds of scan, and need not add up to one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    holes: Share = 0.34
    sweeps: Share = 0.22
    frames: Share = 0.14
    object: Share = 0.27
    whole: Share = 0.03
    part: Share = 0
    tabletop: Share = 0
    street: Share = 0
    generated: Share = 0.6
    """Pieces that are generated rather than taken from the folder."""
    plain: Share = 0.45
    """Rooms with free-standing furniture only: no fixtures, clutter or chairs at tables."""
    ceilings: Share = 0.35
    aligned: Share = 0.65
    """Scenes that follow the axes to within about two degrees."""
    things: Share = 0
    """Lone objects that are not furniture, and rooms that hold such things."""
    missing_parts: Share = 0
    """Scans of rooms in which furniture lacks whole parts, or an occluder hid a cone of rays."""
    faults: Share = 0
    """Scans that are fused, or uneven in density."""
    unknown_up: Share = 0
    """Lone objects whose up is not known."""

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
    lone = kind in ("object", "part") or (kind == "whole" and rng.random() < 0.5)
    for _ in range(100):  # a camera may face a doorway, or see a piece edge on
        if kind in OPEN_SCENES:
            draft = OPEN_SCENES[kind](pick, rng)
        else:
            draft = (_lone if lone else _indoors)(kind, pick, settings, rng)
        if draft and len(draft.scan.points) >= FEWEST_POINTS:
            break
    else:
        raise InputError("the meshes are too thin to scan, or too large to stand in a room")
    scan = _spoiled(draft.scan, draft.voxel_scale, settings, rng)
    pose, unknown_up = any_pose(kind, settings, rng), lone and _happens(settings.unknown_up, rng)
    if unknown_up and rng.random() < 0.6:  # mostly saved with +Y up
        pose = tilt(np.pi / 2 if rng.random() < 0.7 else rng.uniform(0, np.pi), 0) @ pose
    scene = assemble(kind, draft.furniture, draft.shell, scan, Space(draft.interior, pose))
    return replace(scene, voxel_scale=draft.voxel_scale, up_is_known=not unknown_up)


def interior_of(room: Room, ceiling: bool) -> tuple[Prism, ...]:
    top = room.height if ceiling else FAR
    return (*(Prism(floor, 0, top) for floor in room.floors), *room.prisms)


def _lone(kind: Kind, pick: Pick, settings: SceneSettings, rng: np.random.Generator) -> Draft:
    """It is scanned at the size of furniture, and then scaled back with its scan."""
    scale = 1.0
    if _happens(settings.things * (0.4 if kind == "part" else 1), rng):
        asset = pipework(rng) if rng.random() < 0.06 else pick(any_key(LONE_THING_SHARES, rng))
        if not 0.8 < asset.size.max() < 2.2 or rng.random() < 0.5:
            scale = float(np.clip(asset.size.max() / log_uniform(1.0, 2.1, rng), 0.08, 4))
        asset = asset.scaled(min(1 / scale, 3 / asset.size.max()))
    else:
        asset = pick(any_key(LONE_SHARES, rng))
    piece = asset.varied(any_stretch(rng), rng)
    if (longest := asset.size.max()) < 0.45:  # it would fill too few voxels to learn from
        enlarged = rng.uniform(0.5, 1.3) / longest
        piece = exterior(piece.moved(motion(scale=enlarged)).triangles, rng)
    if kind == "whole":
        scan = surveys.holes([piece], [], True, rng)
    else:
        scan = (surveys.views if kind == "object" else surveys.part)(piece, rng)
    back = motion(scale=scale)
    return Draft([piece.moved(back)], [], scan.moved(back), (EVERYWHERE,), scale)


def _indoors(
    kind: Kind, pick: Pick, settings: SceneSettings, rng: np.random.Generator
) -> Draft | None:
    if kind == "frames" and rng.random() < 0.2:
        return _open_floor(pick, rng)
    plain = rng.random() < settings.plain
    room = draw_room(0.8 if plain else 0.35, rng)
    if not plain:
        add_fixtures(room, rng)
    lived_in = not plain and _happens(min(2 * settings.things, 1), rng)
    if lived_in and rng.random() < 0.4:
        add_kitchen(room, pick, rng)
    furnish(room, pick, int(rng.integers(7, 15)), not plain, rng)
    if lived_in:
        add_things(room, pick, rng)
    if not room.furniture:
        return None
    shell = [sample_surface(room.shell(), rng)]
    below_ceiling = sum(len(piece.triangles) for piece in [*room.furniture, *shell])
    if ceiling := rng.random() < settings.ceilings:
        shell.append(sample_surface(room.ceiling(), rng))
        if not plain and rng.random() < 0.6:
            shell.append(sample_surface(overhead(room, rng), rng))
    missing = kind != "whole" and _happens(settings.missing_parts, rng)
    if kind in ("holes", "whole"):
        scan = surveys.holes(room.furniture, shell, kind == "whole", rng, 0.5 * missing)
    else:
        triangles = triangles_of(*room.furniture, *shell)
        survey = surveys.sweeps if kind == "sweeps" else surveys.frames
        if kind == "frames" and lived_in and rng.random() < 0.7:
            survey = surveys.panoramas
        scan = survey(room, triangles, rng)
        scan = faults.occlude(scan, rng) if missing else scan
    if ceiling and kind != "whole" and rng.random() < 0.3:  # only one side of it was scanned
        (x, y), (dx, dy) = room.any_spot(rng), rng.normal(size=2)
        near = (scan.points[:, 0] - x) * dx + (scan.points[:, 1] - y) * dy > 0
        scan = scan.where(near | (scan.faces < below_ceiling))
    if ceiling and not (scan.faces >= below_ceiling).any():
        ceiling, shell = False, shell[:1]
    return Draft(room.furniture, shell, scan, interior_of(room, ceiling))


def _open_floor(pick: Pick, rng: np.random.Generator) -> Draft | None:
    """A few things in the middle of a floor whose walls are out of range."""
    side = rng.uniform(1, 3)
    room = Room(3.0, box_room(side, side, 3.0).floors, walls=[])
    furnish(room, pick, int(rng.integers(1, 5)), rng.random() < 0.3, rng)
    for _ in range(rng.integers(4)):
        asset = pick("clutter")
        width, depth, height = asset.size
        footprint = Footprint(*room.any_spot(rng), width, depth, rng.uniform(0, 2 * np.pi), height)
        if room.is_free(footprint):
            put(room, asset.varied(np.ones(3), rng), footprint)
    if not room.furniture:
        return None
    room.floors = [Footprint(side / 2, side / 2, 9, 9).prism(0, 0).corners]
    floor = sample_surface(room.shell(), rng)
    triangles = triangles_of(*room.furniture, floor)
    scan = surveys.frames(room, triangles, rng)
    # The scan must stop short of the floor's boundary, which would be learned as a real edge.
    x, y, _ = (scan.points - side / 2).T
    scan = scan.where(np.hypot(x, y) < rng.uniform(2, 3.7))
    return Draft(room.furniture, [floor], scan, (ABOVE_GROUND,))


def _spoiled(
    scan: Returns, scale: float, settings: SceneSettings, rng: np.random.Generator
) -> Returns:
    if len(scan.points) > surveys.MOST_POINTS:
        scan = scan.only(np.linspace(0, len(scan.points) - 1, surveys.MOST_POINTS).astype(int))
    if _happens(settings.faults, rng):
        cell = scale * log_uniform(0.01, 0.04, rng)
        spoiled = faults.fuse(scan, cell) if rng.random() < 0.6 else faults.thin_unevenly(scan, rng)
        scan = spoiled if len(spoiled.points) >= FEWEST_POINTS else scan
    return faults.add_outliers(scan, 0.15 * scale, rng) if rng.random() < 0.08 else scan


def _happens(share: float, rng: np.random.Generator) -> bool:
    """A share of zero draws nothing, and so leaves the scenes of a seed as they are without it."""
    return share > 0 and rng.random() < share


def any_pose(kind: Kind, settings: SceneSettings, rng: np.random.Generator) -> np.ndarray:
    heading = rng.uniform(0, 2 * np.pi)
    if rng.random() < settings.aligned:
        off_axis = rng.triangular(-2, 0, 2) * rng.random()
        heading = math.radians(90 * rng.integers(4) + off_axis)
    rough = kind in ("frames", "object", "tabletop", "street") and rng.random() < 0.35
    lean = math.radians(rng.uniform(0, 3) if rough else 0.5 * rng.random() ** 2)
    shift = rng.uniform(-0.2, 0.2, 3)  # a whole cell of the coarsest grid
    mirror = (1 if rng.random() < 0.5 else -1, 1, 1)
    return motion(shift=shift) @ tilt(lean, rng.uniform(0, 2 * np.pi)) @ motion(heading, 0, mirror)
