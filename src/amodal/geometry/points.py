"""Small operations on points and edges that every layer shares."""

import numpy as np

GOLDEN_ANGLE = np.pi * (3 - 5**0.5)  # turns by it never line up, so they spread points evenly


def bounds_of(points: np.ndarray) -> np.ndarray:
    """The (2, 3) lowest and highest corner of (..., 3) points."""
    columns = np.ascontiguousarray(points.reshape(-1, 3).T)  # numpy is slow along short rows
    return np.array([columns.min(axis=1), columns.max(axis=1)], float)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row."""
    return np.einsum("ij,ij->i", a, b)


def direction(bearing: np.ndarray | float, rise: np.ndarray | float) -> np.ndarray:
    """Unit vectors (..., 3), from radians round from +X towards +Y, and up from level."""
    level = np.cos(rise)
    return np.stack([level * np.cos(bearing), level * np.sin(bearing), np.sin(rise)], axis=-1)


def over_a_sphere(count: int) -> np.ndarray:
    """Unit vectors (count, 3), spread evenly along a spiral from the top to the bottom."""
    steps = np.arange(count)
    return direction(GOLDEN_ANGLE * steps, np.arcsin(1 - (2 * steps + 1) / count))


def edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the end of each side of each face."""
    return faces.ravel(), np.roll(faces, -1, axis=1).ravel()
