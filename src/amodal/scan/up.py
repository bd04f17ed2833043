"""Which way is up: floors, walls and furniture, weighed against the format's convention."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from amodal.scan.floor import LAYER, ROOM_AREA, Floor, find_floor
from amodal.scan.patches import Patches, layer_totals, parallel, quantiles, square
from amodal.scan.priors import Prior

EXACT = np.cos(np.radians(0.5))  # this near an axis, the file's own axis is the truer one
SAME = np.cos(np.radians(20))

# Log odds for each of `_signs`, set from a fit to generated rooms (amodal.scenes).
WEIGHTS = np.array([5.5, 2.5, 2.5, 4.0, 8.5, 9.0, 2.5, 4.5])


class Upward(NamedTuple):
    direction: np.ndarray
    origin: Literal["option", "floor", "walls", "convention"]


def find_up(patches: Patches, prior: Prior, sensors: np.ndarray) -> Upward:
    """`sensors` (k, 3) are some of the places that the scan was taken from, if any are known."""
    facing = list(_main_normals(patches))
    things = _furniture(patches, facing)

    def odds(option: tuple[Upward, Floor | None]) -> float:
        (up, _), floor = option
        return WEIGHTS @ _signs(patches, things, sensors, up, floor) - prior.cost(up)

    (up, origin), _ = max(_options(patches, prior, facing), key=odds)
    if origin != "convention":
        up = _settle(patches, up, rounds=60)
    if np.abs(up).max() > EXACT and prior.forward is None:
        up = np.rint(up) + 0.0
    return Upward(up, origin)


def _options(
    patches: Patches, prior: Prior, facing: list[np.ndarray]
) -> Iterator[tuple[Upward, Floor | None]]:
    """A camera is seldom level, so any plane may right it. Other frames yield only to a floor."""
    is_camera, usual_has_floor = prior.forward is not None, False
    for up in (sign * normal for normal in facing for sign in (1, -1)):
        floor = find_floor(patches, up)
        if is_camera:
            yield Upward(up, "floor" if floor else "walls"), floor
        elif floor and floor.is_ground and not _may_be_furniture(floor, up @ prior.up):
            usual_has_floor |= up @ prior.up > SAME
            yield Upward(up, "floor"), floor
    if is_camera and facing:
        upright = prior.up - facing[0] * (facing[0] @ prior.up)
        for up in (upright, *(np.cross(facing[0], other) for other in facing[1:3])):
            if (length := np.linalg.norm(up)) > 0.5:
                up = _settle(patches, np.copysign(1, up @ prior.up) * up / length)
                yield Upward(up, "walls"), None
    elif not usual_has_floor:
        yield Upward(prior.up, "convention"), find_floor(patches, prior.up)


def _may_be_furniture(floor: Floor, agreement: float) -> bool:
    """Upside down, a table is a floor with legs on it; on its back, so is a cupboard."""
    if agreement > SAME or floor.area > 3 * ROOM_AREA:
        return False
    if agreement < -SAME:
        return floor.headroom < 1.8
    return abs(agreement) < 0.3 and not floor.surrounds and floor.headroom < 1.2


def _signs(
    patches: Patches,
    things: np.ndarray,
    sensors: np.ndarray,
    up: np.ndarray,
    floor: Floor | None,
) -> np.ndarray:
    cosines, heights, flat = patches.normals @ up, patches.centres @ up, patches.flat_areas
    level = flat * parallel(cosines, 6)
    bottom, top = quantiles(heights, patches.areas, (0.01, 0.99))
    above = heights - (floor.height if floor else bottom)
    tall, total = top - bottom, flat.sum() + 1e-12
    # Furniture thins out with height; seen from a wall, it is spread evenly.
    span = np.clip(tall, 0.1, 2.8)
    thinning = np.exp(-np.maximum(above, 0) / 0.7) * span / 0.7 / (1 - np.exp(-span / 0.7))
    low = things @ np.log(0.3 + 0.7 * thinning) / (things.sum() + 1)
    eye = np.median(sensors @ up) - bottom if len(sensors) and floor else 1.0
    return np.array(
        [
            (level.sum() + flat @ square(cosines, 6)) / total,  # planes are level or upright
            floor is not None,
            floor is not None and floor.surrounds,
            min(low, 0.3),  # capped, since cupboards are pressed even closer to their wall
            (level * (things > 0)) @ ((above > 0.3) & (above < 1.1)) / (things.sum() + 1),  # tops
            -np.log(max(tall / 3, 1)),  # rooms are about 3 m high at most
            -np.sqrt(level @ (heights > top - 2 * LAYER) / total),  # ceilings are often missing
            -float(not 0.2 < eye < 2.3),  # sensors are held above the floor, and not far above
        ]
    )


def _main_normals(patches: Patches) -> Iterator[np.ndarray]:
    """The directions that most flat surface faces, commonest first."""
    weights = patches.trust
    seeds = patches.normals[np.argsort(-weights)[: 2 * 400 : 8]]
    support = parallel(seeds @ patches.normals.T, 6) @ weights
    for _ in range(5):
        if support.max() <= 0.015 * weights.sum():
            return
        normal = seeds[support.argmax()]
        for _ in range(4):
            cosines = patches.normals @ normal
            normal = (weights * parallel(cosines, 6) * cosines) @ patches.normals
            normal /= np.linalg.norm(normal)
        support[np.abs(seeds @ normal) > SAME] = 0
        yield normal


def _furniture(patches: Patches, facing: list[np.ndarray]) -> np.ndarray:
    """Each patch's area, or zero if it lies in a plane that is large or bounds the scan."""
    areas = patches.areas.copy()
    for normal in facing:
        offsets = patches.centres @ normal
        flat = patches.flat_areas * parallel(patches.normals @ normal, 10)
        low, high = quantiles(offsets, patches.areas, (0.02, 0.98))
        outermost = (offsets < low + LAYER) | (offsets > high - LAYER)
        areas[layer_totals(offsets, flat, LAYER) > np.where(outermost, 0.4, 2) * ROOM_AREA] = 0
    return areas


def _settle(patches: Patches, up: np.ndarray, rounds: int = 3) -> np.ndarray:
    """The nearby direction to which level planes are most square and walls most parallel."""
    normals, weights = patches.normals, patches.trust
    for _ in range(rounds):
        cosines = normals @ up
        pulls = weights * (parallel(cosines, 4) - 0.5 * square(cosines, 4))
        anchor = 1e-3 * np.abs(pulls).sum() + 1e-300  # one wall alone leaves a turn open
        settled = np.linalg.eigh(normals.T * pulls @ normals + anchor * np.outer(up, up))[1][:, -1]
        up, previous = np.copysign(1, settled @ up) * settled, up
        if np.abs(up - previous).max() < 1e-10:
            break
    return up
