"""Turning what a caller passes into clean arrays."""

import numpy as np
from numpy.typing import ArrayLike

from amodal.errors import InputError
from amodal.scan.options import finite_numbers


def positions(name: str, given: ArrayLike, dimensions: int | None = None) -> np.ndarray:
    """(n, d). A flat list is n points on a line, or one point where `dimensions` says so."""
    array = finite_numbers(name, given)
    if array.ndim < 2:
        array = array.reshape(-1, 1) if dimensions in (None, 1) else array.reshape(1, -1)
    if array.ndim != 2 or array.shape[1] not in ([dimensions] if dimensions else [1, 2, 3]):
        wanted = dimensions or "1, 2 or 3"
        raise InputError(f"{name} must have shape (n, {wanted}), not {np.shape(given)}")
    return array


def one_each(name: str, given: ArrayLike, count: int) -> np.ndarray:
    array = finite_numbers(name, given)
    if array.shape not in [(count,), (count, 1)]:
        raise InputError(f"{name} must hold one number for each of {count} points: {array.shape}")
    return array.ravel()


def box(name: str, given: ArrayLike, dimensions: int) -> np.ndarray:
    """(2, d), from a low and a high corner, or from two numbers that hold for every axis."""
    array = finite_numbers(name, given)
    if array.shape == (2,):
        array = np.repeat(array[:, None], dimensions, axis=1)
    if array.shape != (2, dimensions) or (array[0] > array[1]).any():
        raise InputError(f"{name} must be a low and a high corner, of shape (2, {dimensions})")
    return array
