"""From the layers that noise and drift make of a surface, to one sheet. Lengths are in cells."""

from itertools import product

import numba
import numpy as np

from amodal.geometry.points import dot
from amodal.geometry.vectors import Vector, inlined, inner, minus, plus_scaled, vector
from amodal.geometry.voxel_keys import key_strides, keys_of
from amodal.scan.fusion.cells import (
    LAST_VIEW,
    NORMAL,
    OFFSET,
    SENSOR,
    WEIGHT,
    Cells,
    corner_of,
    key_of,
    slot_of,
)

# Layers are averaged within this share of their range, but over no fewer or more cells than these.
DEPTH, LEAST_DEPTH, MOST_DEPTH = 0.02, 2.0, 8.0
SAME_SIDE = 0.3  # the cosine between two layers' normals: the faces of a thin board stay apart
# Times a cell's weight, of a surface that makes a stray of it: beside it if rays went through the
# cell, in front of it, and beside it otherwise.
HEAVIER_IF_DOUBTED, HEAVIER, FAR_HEAVIER = 2, 4, 32
FACED = 0.6  # the cosine of a ray's incidence, over which a reading is no flying pixel
BURIED, DEEPEST = 1.5, 14  # behind a surface: along its normal, and at most along the ray


def averaged(cells: Cells, rows: np.ndarray) -> Cells:
    """Some of the cells, each moved to the weighted mean of the layers along its normal.

    The mean of points on a plane lies on it, so a poor normal does no harm.
    """
    return cells.pooled(rows, _mean_shift(cells.table, cells.keys, cells.sums, rows))


def fringe(
    cells: Cells, standing: np.ndarray, doubted: np.ndarray, side: float, in_order: bool
) -> np.ndarray:
    """Which cells are stray readings of a heavier surface, too near it for rays to outvote them.

    They lie beside it, in neighbouring cubes of `side`, or their own rays went through it. Weights
    are compared, so the ridge of a faint thing such as a thin leg stays. With `in_order`, the
    surface must also have been seen since.
    """
    weights, seen = cells.sums[:, WEIGHT] * standing, cells.sums[:, LAST_VIEW].copy()
    positions = cells.positions()
    cubes, labels = np.unique(keys_of(positions / side), return_inverse=True)
    heaviest, latest = _greatest_around(cubes, labels, weights, seen)
    stray = weights[heaviest] > np.where(doubted, HEAVIER_IF_DOUBTED, FAR_HEAVIER) * weights
    # The next face of a box, or the back of a board, may just have been seen less.
    (rows,) = np.nonzero(stray & ~doubted)
    normals, theirs = (cells.sums[each, NORMAL : NORMAL + 3] for each in (rows, heaviest[rows]))
    normals = normals / cells.sums[rows, WEIGHT, None]  # short if they differ, or are unknown
    backs = cells.sums[rows, SENSOR : SENSOR + 3] - positions[rows]
    is_faced = dot(normals, backs) > FACED * np.linalg.norm(backs, axis=1)
    stray[rows] = ~is_faced | (dot(normals, theirs) > SAME_SIDE * np.linalg.norm(theirs, axis=1))
    stray |= _buried(cells.table, cells.keys, cells.sums, weights, np.flatnonzero(~stray))
    return stray & (seen[latest] > seen) if in_order else stray


def _greatest_around(
    cubes: np.ndarray, labels: np.ndarray, *values: np.ndarray
) -> list[np.ndarray]:
    """For each row, the one with the greatest value in its cube and the 26 round that."""
    owns = []
    for each in values:
        greatest, own = np.zeros(len(cubes), each.dtype), np.zeros(len(cubes), np.int64)
        np.maximum.at(greatest, labels, each)
        (rows,) = np.nonzero(each == greatest[labels])
        own[labels[rows]] = rows
        owns.append(own)
    bests = [own.copy() for own in owns]
    for step in np.array(list(product((-1, 0, 1), repeat=3))) @ key_strides():
        found = np.searchsorted(cubes, cubes + step).clip(max=len(cubes) - 1)
        exists = cubes[found] == cubes + step
        for each, own, best in zip(values, owns, bests, strict=True):
            np.copyto(best, own[found], where=exists & (each[own[found]] > each[best]))
    return [best[labels] for best in bests]


@numba.njit(cache=True, inline="always")
def _columns(sums: np.ndarray, row: int, first: int) -> Vector:
    x, y, z = sums[row, first], sums[row, first + 1], sums[row, first + 2]
    return np.float64(x), np.float64(y), np.float64(z)


@inlined
def _unit(along: Vector) -> Vector:
    """Zero stays zero."""
    return plus_scaled((0.0, 0.0, 0.0), along, 1 / np.sqrt(inner(along, along) + 1e-300))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _mean_shift(
    table: np.ndarray, keys: np.ndarray, sums: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    moved = np.empty((len(rows), 3))
    offsets, weights = np.empty((int(3 * MOST_DEPTH) + 1, 3)), np.empty(int(3 * MOST_DEPTH) + 1)
    for index in range(len(rows)):
        row = rows[index]
        mean = plus_scaled(corner_of(keys[row]), _columns(sums, row, OFFSET), 1 / sums[row, WEIGHT])
        normal, back = _unit(_columns(sums, row, NORMAL)), minus(_columns(sums, row, SENSOR), mean)
        depth = min(max(DEPTH * np.sqrt(inner(back, back)), LEAST_DEPTH), MOST_DEPTH)
        found, last = 0, -1
        for step in range(-int(1.5 * depth), int(1.5 * depth) + 1):
            key = key_of(plus_scaled(mean, normal, float(step)))
            other = table[slot_of(table, keys, key)] - 1
            if key != last and other >= 0:
                facing, weight = _columns(sums, other, NORMAL), sums[other, WEIGHT]
                layer = plus_scaled(corner_of(key), _columns(sums, other, OFFSET), 1 / weight)
                offsets[found, 0], offsets[found, 1], offsets[found, 2] = minus(layer, mean)
                weights[found] = weight
                found += inner(facing, normal) > SAME_SIDE * np.sqrt(inner(facing, facing))
            last = key
        shift = (0.0, 0.0, 0.0)
        for _ in range(3):
            total, moment = 1e-30, (0.0, 0.0, 0.0)
            for at in range(found):
                if abs(inner(minus(vector(offsets, at), shift), normal)) <= depth:
                    total += weights[at]
                    moment = plus_scaled(moment, vector(offsets, at), weights[at])
            shift = plus_scaled((0.0, 0.0, 0.0), moment, 1 / total)
        moved[index, 0], moved[index, 1], moved[index, 2] = plus_scaled(mean, shift, 1.0)
    return moved


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _buried(
    table: np.ndarray, keys: np.ndarray, sums: np.ndarray, weights: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Which cells' rays came through the front of a heavier surface just before."""
    buried = np.zeros(len(keys), np.bool_)
    for row in rows:
        mean = plus_scaled(corner_of(keys[row]), _columns(sums, row, OFFSET), 1 / sums[row, WEIGHT])
        back = _unit(minus(_columns(sums, row, SENSOR), mean))
        for step in range(2, DEEPEST):
            other = table[slot_of(table, keys, key_of(plus_scaled(mean, back, float(step))))] - 1
            if other >= 0 and weights[other] > HEAVIER * weights[row]:
                buried[row] |= step * inner(_unit(_columns(sums, other, NORMAL)), back) > BURIED
    return buried
