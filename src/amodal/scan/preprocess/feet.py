"""A furnished room in feet, which is as large as a hall in metres."""

from dataclasses import replace

import numpy as np

from amodal.errors import InputError
from amodal.scan.alignment.features import furniture_areas, layout_features
from amodal.scan.alignment.perceptron import log_odds
from amodal.scan.alignment.surfels import Surfels, main_normals, quantiles
from amodal.scan.options import METRES

FOOT = METRES["ft"]
ROOM_HEIGHTS = (1.8, 4.2)  # metres
LEAST_FURNITURE = 0.2  # square metres: a bare room looks the same at any scale
SURE = 1.5  # log odds; a needless refusal costs an option, and a miss gives a wrong mesh


def check_not_feet(surfels: Surfels, up: np.ndarray, sensors: np.ndarray) -> None:
    features = features_in_feet(surfels, up, sensors)
    if features is not None and log_odds("feet", features) > SURE:
        raise InputError(
            f"it would be {np.ptp(surfels.centres @ up):.3g} m high, but has the shape of a "
            "furnished room in feet; give its units: --units ft (or --units m if it really is "
            "that large)"
        )


def features_in_feet(surfels: Surfels, up: np.ndarray, sensors: np.ndarray) -> np.ndarray | None:
    """The scan's layout if its units were feet, or None if it would then be no furnished room."""
    surfels = replace(surfels, centres=surfels.centres * FOOT, areas=surfels.areas * FOOT**2)
    bottom, top = quantiles(surfels.centres @ up, surfels.areas, (0.004, 0.996))
    if not ROOM_HEIGHTS[0] < top - bottom < ROOM_HEIGHTS[1]:
        return None
    furniture = furniture_areas(surfels, list(main_normals(surfels)))
    if furniture.sum() < LEAST_FURNITURE:
        return None
    return layout_features(surfels, furniture, sensors * FOOT, up)
