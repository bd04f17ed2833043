"""Points and values that make a field's zero set pass through a surface."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from amodal.errors import InputError
from amodal.gpis import checks


def inside_outside(
    surface: ArrayLike, inside: ArrayLike, outside: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """0 on the surface, -1 inside and +1 outside."""
    on = checks.positions("surface", surface)
    parts = [
        on,
        checks.positions("inside", inside, on.shape[1]),
        checks.positions("outside", outside, on.shape[1]),
    ]
    return np.concatenate(parts), np.repeat([0.0, -1.0, 1.0], [len(part) for part in parts])


def along_normals(
    points: ArrayLike, normals: ArrayLike, offset: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """0 at the points, then signed distances a step out and a step in along outward normals.

    The step is `offset`, by default half the spacing of the points, and less where it would come
    nearer to another part of the surface.
    """
    points = checks.positions("points", points)
    normals = checks.positions("normals", normals, points.shape[1])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    if len(normals) != len(points) or not lengths.all():
        raise InputError("normals: each point needs one, and none may be zero")
    distinct = np.unique(points, axis=0)
    if offset is None and len(distinct) < 2:
        raise InputError("offset: give one, since fewer than two distinct points have no spacing")
    if offset is None:
        offset = float(np.median(KDTree(distinct).query(distinct, [2])[0])) / 2
    if not 0 < offset < np.inf:
        raise InputError(f"offset must be a positive length, not {offset}")
    queries, values = set_off(points, normals / lengths, offset)
    return np.r_[points, queries], np.r_[np.zeros(len(points)), values]


def set_off(
    points: np.ndarray, normals: np.ndarray, offset: float
) -> tuple[np.ndarray, np.ndarray]:
    """A constraint outside each point, then one inside each."""
    tree = KDTree(points, balanced_tree=False)
    starts, directions = np.r_[points, points], np.r_[normals, normals]
    steps, open_ = np.repeat([offset, -offset], len(points)), np.arange(len(starts))
    for _ in range(3):
        queries = starts[open_] + steps[open_, None] * directions[open_]
        nearest = tree.query(queries, distance_upper_bound=offset, workers=-1)[0]
        open_ = open_[nearest < 0.9 * np.abs(steps[open_])]
        steps[open_] /= 2
    return starts + steps[:, None] * directions, steps
