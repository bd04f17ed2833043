"""Which way is up: a scan's shape, weighed against its format's convention.

The candidates are the usual axes and the directions that large planes face. A small network gives
each one log odds from the scan's layout along it.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from amodal.scan.alignment.features import furniture_areas, layout_features
from amodal.scan.alignment.floor import ROOM_AREA, Floor, find_floor
from amodal.scan.alignment.perceptron import log_odds
from amodal.scan.alignment.priors import NEAR, TILTED, Prior
from amodal.scan.alignment.surfels import SAME, Surfels, main_normals, parallel, perpendicular

EXACT = np.cos(np.radians(0.5))  # this near an axis, the file's own axis is the truer one
LONE_OBJECT = 4.0  # log odds, beyond the prior's cost, that turn over a thing with no ground
LARGEST_OBJECT, LARGEST_PANEL = 6.0, 3.0  # metres across


class Upward(NamedTuple):
    direction: np.ndarray
    origin: Literal["option", "floor", "walls", "ground", "crs", "convention"]


def find_up(surfels: Surfels, prior: Prior, sensors: np.ndarray) -> Upward:
    """`sensors` (k, 3) are some of the scan's viewpoints, if any are known."""
    directions, features = candidates(surfels, prior, sensors)
    odds = log_odds("up", features) - [prior.cost(up) for up in directions]
    floors = [find_floor(surfels, up) for up in directions]
    if prior.forward is not None:  # a camera is seldom level, so any plane may right it
        best = odds.argmax()
        return Upward(_refine(surfels, directions[best], 60), "floor" if floors[best] else "walls")

    odds -= [
        _extra_cost(surfels, prior, *option) for option in zip(directions, floors, strict=True)
    ]
    up, floor = directions[odds.argmax()], floors[odds.argmax()]
    axis = max(prior.axes, key=lambda axis: axis @ up)
    if floor is None or (up @ axis > NEAR and not floor.is_ground):
        return Upward(axis, "convention")
    refined = _refine(surfels, up, rounds=60)
    if up @ axis > TILTED and not (refined @ up > NEAR and _leans(surfels, refined, floor)):
        return Upward(axis, "floor")
    return Upward(np.rint(refined) + 0.0 if np.abs(refined).max() > EXACT else refined, "floor")


def candidates(
    surfels: Surfels, prior: Prior, sensors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The directions (k, 3) that might be up, and the features of each."""
    normals = list(main_normals(surfels))
    directions = [sign * normal for normal in normals for sign in (1, -1)]
    others = prior.axes if prior.forward is None else _along_walls(surfels, prior, normals)
    for up in others:
        if all(up @ known < NEAR for known in directions):
            directions.append(up)
    furniture = furniture_areas(surfels, normals)
    features = [layout_features(surfels, furniture, sensors, up) for up in directions]
    is_camera = np.full(len(directions), prior.forward is not None)
    return np.array(directions), np.column_stack([features, is_camera])


def _extra_cost(surfels: Surfels, prior: Prior, up: np.ndarray, floor: Floor | None) -> float:
    """A further cost for leaving the usual up. Only a floor can turn a scan off the usual axes."""
    agreement = up @ prior.up
    if agreement > NEAR or (floor and floor.is_ground and not _may_be_furniture(floor, agreement)):
        return 0.0
    mostly_floor = floor is not None and floor.area > 0.55 * surfels.areas.sum()
    if all(up @ axis < NEAR for axis in prior.axes):
        return LONE_OBJECT if mostly_floor and agreement > -NEAR else np.inf
    across = 2 * np.linalg.norm(surfels.centres, axis=1).max()
    is_sheet = surfels.areas @ (np.abs(surfels.normals @ up) > 0.75) > 0.7 * surfels.areas.sum()
    if across > (LARGEST_PANEL if is_sheet else LARGEST_OBJECT):  # rough ground, or a building
        return 0.0
    if mostly_floor:
        return 0.0
    # A table top, or a patch of floor that barely reaches past what stands on it.
    level = surfels.areas @ parallel(surfels.normals @ up, 15) / surfels.areas.sum()
    return LONE_OBJECT / 2 if level > 0.35 else LONE_OBJECT


def _leans(surfels: Surfels, up: np.ndarray, floor: Floor) -> bool:
    """Whether a slightly tilted floor means a tilted scan. Streets, tunnels and open ground slope.

    It does under a table's worth of things, or if walls that face two ways are perpendicular to it.
    """
    walls = surfels.flat_areas * perpendicular(surfels.normals @ up, 2)
    second_way = np.linalg.eigvalsh(surfels.normals.T * walls @ surfels.normals)[1]
    is_small = floor.surrounds and floor.area < 2 * ROOM_AREA
    return bool(is_small or second_way > 0.02 * surfels.flat_areas.sum())


def _may_be_furniture(floor: Floor, agreement: float) -> bool:
    """Upside down, a table is a floor with legs on it; on its back, so is a cupboard."""
    if agreement > SAME or floor.area > 3 * ROOM_AREA:
        return False
    if agreement < -SAME:
        return floor.headroom < 1.8
    return abs(agreement) < 0.3 and not floor.surrounds and floor.headroom < 1.2


def _along_walls(surfels: Surfels, prior: Prior, normals: list[np.ndarray]) -> Iterator[np.ndarray]:
    """A camera's up if the main planes are walls."""
    if not normals:
        yield prior.up
        return
    upright = prior.up - normals[0] * (normals[0] @ prior.up)
    for up in (upright, *(np.cross(normals[0], other) for other in normals[1:3])):
        if (length := np.linalg.norm(up)) > 0.5:
            yield _refine(surfels, np.copysign(1, up @ prior.up) * up / length)


def _refine(surfels: Surfels, up: np.ndarray, rounds: int = 3) -> np.ndarray:
    """The nearby direction to which level planes are most perpendicular and walls most parallel."""
    normals, weights, start = surfels.normals, surfels.normal_weights, np.outer(up, up)
    for _ in range(rounds):
        cosines = normals @ up
        pulls = weights * (parallel(cosines, 4) - 0.5 * perpendicular(cosines, 4))
        anchor = 1e-2 * np.abs(pulls).sum() + 1e-300  # one wall alone leaves a turn open
        refined = np.linalg.eigh(normals.T * pulls @ normals + anchor * start)[1][:, -1]
        up, previous = np.copysign(1, refined @ up) * refined, up
        if np.abs(up - previous).max() < 1e-10:
            break
    return up
