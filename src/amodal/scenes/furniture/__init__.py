"""Furniture generated out of parts, to train on."""

import numpy as np

from . import kit, supports
from .dice import Dice

CATEGORIES = ("chair", "table", "sofa", "storage", "bed", "lamp", "other", "clutter")
_SIZES = [(0.45, 0.45, 0.45), (1.4, 0.8, 0.75), (2, 0.9, 0.45), (1, 0.4, 1.2), (1.5, 2, 0.5)]
_SIZES += [(0.3, 0.3, 1.5), (0.4, 0.4, 0.6), (0.2, 0.2, 0.2)]


def make(category: str, rng: np.random.Generator) -> np.ndarray:
    """A triangle soup (t, 3, 3) in metres, standing on z = 0, centred, facing -Y."""
    r = Dice(rng)
    w, d, h = (size * r(0.8, 1.2) for size in _SIZES[CATEGORIES.index(category)])
    low = h - 0.04 if category in ("chair", "table") else 0.08
    parts = [kit.box(w, d, low, h), supports.four_legs(r, w, d, low, 0.02)]
    if category in ("chair", "sofa"):
        parts.append(kit.box(w, 0.05, h, h + 0.4, 0, d / 2 - 0.025))
    soup = kit.join(*parts)
    low, high = soup.min((0, 1)), soup.max((0, 1))
    return (soup - [*(low + high)[:2] / 2, low[2]]).astype(np.float32)
