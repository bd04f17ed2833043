"""Numbers, units, directions and boxes as users give them."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from amodal.errors import InputError

Units = Literal["auto", "m", "cm", "mm", "in", "ft"] | float | str
Vector = Sequence[float] | np.ndarray | str
Up = Literal["auto", "+x", "-x", "+y", "-y", "+z", "-z"] | Vector
Region = Sequence[Sequence[float]] | Vector

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


def to_numpy(values: Any) -> np.ndarray:
    """An array from a sequence, an Open3D vector or tensor, or a torch tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach()
        values = values.double() if values.is_floating_point() else values  # numpy has no bfloat16
    return values.cpu().numpy() if hasattr(values, "cpu") else np.asarray(values)


def finite_numbers(name: str, given: Any) -> np.ndarray:
    """A float64 copy of an argument, of any shape."""
    try:
        values = np.array(to_numpy(given), np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, in rows of one length") from None
    if wrong := np.count_nonzero(~np.isfinite(values)):
        raise InputError(
            f"{name} must be finite, not NaN or infinite ({wrong:,} of {values.size:,})"
        )
    return values


def parse_numbers(given: Any, count: int, wanted: str) -> np.ndarray:
    """`count` finite numbers from an array or from text such as "1,2,3"."""
    try:
        values = given.replace(",", " ").split() if isinstance(given, str) else to_numpy(given)
        numbers = np.array(values, float).reshape(count)
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if not np.isfinite(numbers).all():
        raise InputError(f"{wanted}, not {given!r}")
    return numbers


def parse_units(units: Units) -> float | None:
    """Metres per unit, or None for "auto"."""
    if isinstance(units, str) and (name := units.strip().lower()) in ("auto", *METRES):
        return METRES.get(name)
    wanted = f"units must be auto, {', '.join(METRES)} or a positive factor to metres"
    (factor,) = parse_numbers(units, 1, wanted)
    if factor <= 0:
        raise InputError(f"{wanted}, not {units!r}")
    return float(factor)


def parse_up(up: Up) -> np.ndarray | None:
    """A unit vector, or None for "auto"."""
    if isinstance(up, str):
        name = up.strip().lower()
        if name == "auto":
            return None
        if name[:-1] in ("", "+", "-") and name[-1:] in ("x", "y", "z"):
            return np.eye(3)["xyz".index(name[-1])] * (-1 if name[0] == "-" else 1) + 0.0
    wanted = "up must be auto, an axis such as +z or -y, or a direction X,Y,Z"
    vector = parse_numbers(up, 3, wanted)
    if not vector.any():
        raise InputError(f"{wanted}, not {up!r}")
    vector /= np.abs(vector).max()  # or its length could overflow, or round to zero
    return vector / np.linalg.norm(vector)


def parse_region(region: Region | None) -> np.ndarray | None:
    """The low and high corner (2, 3) of a box given by any two opposite corners."""
    if region is None:
        return None
    corners = parse_numbers(region, 6, "region must be two corners, X0,Y0,Z0,X1,Y1,Z1")
    return np.sort(corners.reshape(2, 3), axis=0)


def parse_boxes(boxes: Sequence[Region] | Region | None) -> np.ndarray:
    """The low and high corners (n, 2, 3) of several boxes, or of one."""
    if boxes is None:
        return np.empty((0, 2, 3))
    cause = "each keep-out box must be two corners, X0,Y0,Z0,X1,Y1,Z1"
    try:
        corners = [parse_numbers(boxes, 6, cause)]
    except InputError:
        if isinstance(boxes, str) or not isinstance(boxes, Iterable):
            raise
        corners = [parse_numbers(box, 6, cause) for box in boxes]
    return np.sort(np.reshape(corners, (-1, 2, 3)), axis=1)


def in_any_box(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    return np.any([in_box(points, box) for box in boxes] or [np.zeros(len(points), bool)], axis=0)


def in_box(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return np.all((points >= box[0]) & (points <= box[1]), axis=1)
