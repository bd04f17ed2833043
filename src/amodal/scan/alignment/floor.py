"""The floor under a scan, given which way is up."""

from dataclasses import dataclass

import numpy as np

from amodal.scan.alignment.surfels import Surfels, parallel, quantiles

LAYER = 0.08  # metres: how far from a plane its surfels may lie
ROOM_AREA, ROOM_WIDTH = 2.5, 1.3  # a larger and wider plane is no side of a piece of furniture
SCENE_AREA, SCENE_HEIGHT = 12.0, 1.8  # nor has any piece more surface, at such a height
LEAST_AREA = 0.1
TERRAIN_WIDTH = 2.5  # metres: no table or bed is as wide
MAP_WIDTH, MAP_LENGTH = 4.0, 8.0  # nor is a vehicle both as wide and as long


@dataclass(frozen=True)
class Floor:
    height: float
    area: float
    width: float  # across its narrower way
    headroom: float  # the height of the scan above it
    surrounds: bool  # whether it reaches well past all that stands on it
    in_scene: bool  # whether the scan is too large to be one object

    @property
    def is_ground(self) -> bool:
        """Whether it is more than the underside of a lone object."""
        return (
            self.surrounds or self.in_scene or (self.area > ROOM_AREA and self.width > ROOM_WIDTH)
        )


def find_floor(surfels: Surfels, up: np.ndarray) -> Floor | None:
    """The largest level plane with next to nothing under it."""
    heights = surfels.centres @ up
    bottom, top = quantiles(heights, surfels.areas, (0.03, 0.99))
    layer = min(LAYER, 0.04 * np.sqrt(surfels.areas.sum()))
    level = surfels.flat_areas * parallel(surfels.normals @ up, 10) * (heights < bottom + 3 * layer)
    if level.sum() < 0.01 * surfels.areas.sum():
        return None
    (height,) = quantiles(heights, level, (0.5,))
    level *= np.abs(heights - height) < layer
    if not level.any():
        return None
    across = surfels.centres - np.outer(heights, up)
    across -= level @ across / level.sum()
    variances, axes = np.linalg.eigh(across.T * level @ across / level.sum())
    standing = surfels.areas * (heights > height + layer)
    surrounds = (
        standing.any()
        and level.sum() > max(0.7 * standing.sum(), LEAST_AREA)
        and all(_reaches_past(along, level, standing) for along in (across @ axes[:, 1:]).T)
    )
    return Floor(
        height=float(height),
        area=float(level.sum()),
        width=float(np.sqrt(12 * abs(variances[1]))),
        headroom=float(top - height),
        surrounds=bool(surrounds),
        in_scene=bool(surfels.areas.sum() > SCENE_AREA and top - height > SCENE_HEIGHT),
    )


def find_ground(surfels: Surfels, up: np.ndarray) -> float | None:
    """The lowest height of rough terrain, or of a map whose ground was removed; else None."""
    areas, heights = surfels.areas, surfels.centres @ up
    plan = surfels.centres - np.outer(heights, up)
    plan -= areas @ plan / areas.sum()
    axes = np.linalg.eigh(plan.T * areas @ plan)[1][:, 1:]
    width, length = (np.ptp(quantiles(along, areas, (0.01, 0.99))) for along in (plan @ axes).T)
    bottom, top = quantiles(heights, areas, (0.01, 0.99))
    faces_up = areas @ (np.abs(surfels.normals @ up) > 0.5) > 0.7 * areas.sum()
    is_terrain = faces_up and width > TERRAIN_WIDTH
    is_map = width > MAP_WIDTH and length > MAP_LENGTH
    return float(bottom) if (is_terrain or is_map) and top - bottom < length / 2 else None


def _reaches_past(along: np.ndarray, floor: np.ndarray, standing: np.ndarray) -> bool:
    start, end = quantiles(along, floor, (0.02, 0.98))
    first, last = quantiles(along, standing, (0.02, 0.98))
    return bool(min(first - start, end - last) > 0.12 * (end - start))
