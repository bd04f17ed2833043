"""The floor under a scan, given which way is up."""

from dataclasses import dataclass

import numpy as np

from amodal.scan.alignment.patches import Patches, parallel, quantiles

LAYER = 0.08  # metres: how far from a plane its patches may lie
ROOM_AREA, ROOM_WIDTH = 2.5, 1.3  # a larger and wider plane is no side of a piece of furniture
SCENE_AREA, SCENE_HEIGHT = 12.0, 1.8  # nor has any piece more surface, at such a height
LEAST_AREA = 0.1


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


def find_floor(patches: Patches, up: np.ndarray) -> Floor | None:
    """The largest level plane with next to nothing under it."""
    heights = patches.centres @ up
    bottom, top = quantiles(heights, patches.areas, (0.03, 0.99))
    layer = min(LAYER, 0.04 * np.sqrt(patches.areas.sum()))
    level = patches.flat_areas * parallel(patches.normals @ up, 10) * (heights < bottom + 3 * layer)
    if level.sum() < 0.01 * patches.areas.sum():
        return None
    (height,) = quantiles(heights, level, (0.5,))
    level *= np.abs(heights - height) < layer
    if not level.any():
        return None
    across = patches.centres - np.outer(heights, up)
    across -= level @ across / level.sum()
    variances, axes = np.linalg.eigh(across.T * level @ across / level.sum())
    standing = patches.areas * (heights > height + layer)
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
        in_scene=bool(patches.areas.sum() > SCENE_AREA and top - height > SCENE_HEIGHT),
    )


def _reaches_past(along: np.ndarray, floor: np.ndarray, standing: np.ndarray) -> bool:
    start, end = quantiles(along, floor, (0.02, 0.98))
    first, last = quantiles(along, standing, (0.02, 0.98))
    return bool(min(first - start, end - last) > 0.12 * (end - start))
