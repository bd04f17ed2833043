"""The arguments of queries, as arrays that are fit to use."""

import numpy as np
from numpy.typing import ArrayLike

from amodal.errors import InputError
from amodal.scan.options import finite_numbers

LARGEST = 1e15  # a float's steps are then over a tenth of a unit


def lengths(name: str, given: ArrayLike) -> np.ndarray:
    values = finite_numbers(name, given)
    if (largest := np.abs(values).max(initial=0)) > LARGEST:
        raise InputError(f"{name} must be under {LARGEST:g} in size, not {largest:g}")
    return values


def points(name: str, given: ArrayLike) -> np.ndarray:
    values = lengths(name, given)
    if values.shape[-1:] != (3,):
        raise InputError(f"{name} must have shape (..., 3), not {values.shape}")
    return values


def radii(given: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    values = lengths("radius", given)
    if (values < 0).any():
        raise InputError(f"radius must not be negative, as {values.min():g} is")
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise InputError(f"radius has shape {values.shape}, which does not fit {shape}") from None
