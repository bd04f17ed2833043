"""Points grouped by value or by voxel in one pass, as for voxel downsampling."""

from typing import NamedTuple

import numba
import numpy as np


class Groups(NamedTuple):
    labels: np.ndarray  # (n,) each row's group, numbered in order of first appearance
    firsts: np.ndarray  # (m,) each group's first row


def group_equal(points: np.ndarray) -> Groups:
    return Groups(*_group(np.ascontiguousarray(points, np.float64), 0.0))


def group_cells(points: np.ndarray, size: float) -> Groups:
    """One cell is centred on the origin, so quarter turns and flips leave the groups alone."""
    return Groups(*_group(np.ascontiguousarray(points, np.float64), 1 / size))


@numba.njit(cache=True, nogil=True)
def _group(points: np.ndarray, per_cell: float) -> tuple[np.ndarray, np.ndarray]:
    bits = 1
    while 1 << bits < 2 * len(points):
        bits += 1
    table = np.zeros(1 << bits, np.int32)  # group + 1, open addressing
    keys = np.empty((len(points), 3))
    words = keys.view(np.uint64)
    labels, firsts = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    count = 0
    for row in range(len(points)):
        digest = np.uint64(0)
        for axis in range(3):
            value = np.rint(points[row, axis] * per_cell) if per_cell else points[row, axis]
            keys[count, axis] = value + 0.0  # −0 becomes 0
            digest ^= words[count, axis]
            digest = (digest ^ (digest >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(digest >> np.uint64(64 - bits))
        while True:
            group = table[slot] - 1
            if group < 0:
                group, firsts[count] = count, row
                count += 1
                table[slot] = count
                break
            if (
                words[group, 0] == words[count, 0]
                and words[group, 1] == words[count, 1]
                and words[group, 2] == words[count, 2]
            ):
                break
            slot = (slot + 1) & (len(table) - 1)
        labels[row] = group
    return labels, firsts[:count].copy()


@numba.njit(cache=True, nogil=True)
def group_means(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    sums, sizes = np.zeros((count, 3)), np.zeros((count, 1))
    for row, group in enumerate(labels):
        sizes[group, 0] += 1
        for axis in range(3):
            sums[group, axis] += values[row, axis]
    return sums / sizes


@numba.njit(cache=True, nogil=True)
def group_covariances(points: np.ndarray, labels: np.ndarray, means: np.ndarray) -> np.ndarray:
    sums, sizes = np.zeros((len(means), 3, 3)), np.zeros((len(means), 1, 1))
    for row, group in enumerate(labels):
        sizes[group, 0, 0] += 1
        offset = (
            points[row, 0] - means[group, 0],
            points[row, 1] - means[group, 1],
            points[row, 2] - means[group, 2],
        )
        for i in range(3):
            for j in range(3):
                sums[group, i, j] += offset[i] * offset[j]
    return sums / sizes
