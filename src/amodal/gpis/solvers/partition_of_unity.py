"""A small exact process for each patch, blended by a partition of unity (Ohtake et al. 2003).

Each conditions on the constraints near it, and on inducing points for all the rest.
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from amodal._util.threads import in_parallel
from amodal.gpis.compiling import compiled
from amodal.gpis.kernels import JITTER, Form, fill_row, weighted_slopes, weighted_sums
from amodal.gpis.solvers.cholesky import BLOCK, factorise, solve, whiten, whiten_columns
from amodal.gpis.solvers.inducing_points import KEPT, InducingPoints, view_from
from amodal.gpis.solvers.patches import Shares, patch_tree, share_out, support
from amodal.gpis.solvers.solver import batches

ITEMS = 384  # observations that a patch conditions on
# Wide patches, which lie in holes and open space, face more data and need more for their variance.
WIDE, MORE_ITEMS = 1.5, 528
TILE = 256  # queries whose covariances with a patch's items fit the processor's cache
BATCH = 2_000_000  # queries shared out at a time


class PartitionOfUnity:
    def __init__(self, form: Form, inducing: InducingPoints, dimensions: int) -> None:
        self.form, self.inducing = form, inducing
        self.patches = patch_tree(inducing.tree, dimensions)
        self.supports = support(self.patches.box)
        sizes = np.ptp(self.patches.box, axis=1).max(1)
        wide = sizes > WIDE * np.median(sizes[self.patches.child == 0])
        self.budgets = np.where(wide, MORE_ITEMS, ITEMS)

    def variance(self, at: np.ndarray) -> np.ndarray:
        zeros = np.zeros(len(self.inducing.points))
        return self.blend(at, partial(self.local_moments, zeros))[:, 1]

    def local_moments(self, values: np.ndarray, at: np.ndarray, patch: np.ndarray) -> np.ndarray:
        """Mean and variance (m, 2) in the patch of each position, from the values of the items."""
        return _moments(self.form, self.inducing, values, self.supports, self.budgets, patch, at)

    def blend(
        self, at: np.ndarray, local: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Weighted means (m, c) of `local(positions, their patches)`, which gets whole patches."""

        def blended(part: np.ndarray) -> np.ndarray:
            shares = share_out(self.patches, part)

            def job(span: tuple[int, int]) -> np.ndarray:
                return local(part.take(shares.query[slice(*span)], 1), shares.patch[slice(*span)])

            answers = np.concatenate(in_parallel(job, itertools.pairwise(_cuts(shares))))
            sums = [np.bincount(shares.query, shares.weight * column) for column in answers.T]
            return np.stack(sums, axis=1, dtype=float)

        return np.concatenate([blended(part) for part in batches(at, BATCH)])


def _cuts(shares: Shares) -> list[int]:
    """Where to cut the shares into jobs: between patches, and often enough to fill all threads."""
    starts = np.flatnonzero(np.diff(shares.patch, prepend=-1))
    step = max(32, len(starts) // 64)
    return [0, *starts[step::step], len(shares.patch)]


class PatchInterpolant:
    """Solves each patch when it is first asked about, and keeps its weights."""

    def __init__(self, partition: PartitionOfUnity, values: np.ndarray) -> None:
        self.partition, self.item_values = partition, values
        leaves = partition.patches.child == 0
        self.slot = np.cumsum(leaves) - 1
        self.solved = np.zeros(leaves.sum(), bool)
        self.items = np.empty((len(self.solved), ITEMS), np.int32)
        self.weights = np.empty((len(self.solved), len(values), ITEMS))

    def values(self, at: np.ndarray, sets: slice) -> np.ndarray:
        return self.partition.blend(at, partial(self._local, sets=sets))

    def gradient(self, at: np.ndarray) -> np.ndarray:
        return self.partition.blend(at, partial(self._local, slopes=True))

    def moments(self, at: np.ndarray) -> np.ndarray:
        def local(part: np.ndarray, patch: np.ndarray) -> np.ndarray:
            found = self.partition.local_moments(self.item_values[0], part, patch)
            wide = self.partition.budgets[patch] != ITEMS  # their mean must be that of `values`
            found[wide, :1] = self._local(part.compress(wide, 1), patch[wide])
            return found

        return self.partition.blend(at, local)

    def _local(
        self, at: np.ndarray, patch: np.ndarray, sets: slice = slice(1), slopes: bool = False
    ) -> np.ndarray:
        form, inducing, slots = self.partition.form, self.partition.inducing, self.slot[patch]
        fresh = np.unique(patch[~self.solved[slots]])
        solution = _solved(form, inducing, self.partition.supports[fresh], self.item_values)
        self.items[self.slot[fresh]], self.weights[self.slot[fresh]] = solution
        self.solved[self.slot[fresh]] = True
        first, stop, _ = sets.indices(len(self.item_values))
        return _evaluated(
            form, inducing.points, self.items, self.weights, slots, at, first, stop, slopes
        )


@compiled
def _positions(points: np.ndarray, items: np.ndarray) -> np.ndarray:
    positions = np.empty((3, len(items)))
    for i in range(len(items)):
        for axis in range(3):
            positions[axis, i] = points[max(items[i], 0), axis]
    return positions


@compiled
def _gather(values: np.ndarray, items: np.ndarray, out: np.ndarray) -> None:
    """In place, since numba takes seconds to compile the assignment of one array to another."""
    for i in range(len(out)):
        out[i] = values[items[i]] if items[i] >= 0 else 0.0


@compiled
def _count(items: np.ndarray) -> int:
    count = 0
    for item in items:
        count += item >= 0
    return count


@compiled
def _factorised(form: Form, inducing: InducingPoints, items: np.ndarray) -> np.ndarray:
    """U, where Uᵀ U is the items' noisy covariance, padded to whole blocks."""
    count = _count(items)
    size = count + -count % BLOCK
    positions, rows = _positions(inducing.points, items[:size]), np.empty((size, size))
    for i in range(count):
        fill_row(form, positions[0, i], positions[1, i], positions[2, i], positions, rows[i, i:])
        rows[i, i - i % BLOCK : i] = 0.0  # unused, but `factorise` sweeps over it
        rows[i, count:size] = 0.0
        rows[i, i] += JITTER * form.variance
        for j in range(min(KEPT, count - i)):
            rows[i, i + j] += inducing.noise[items[i], j]
    for i in range(count, size):
        rows[i, :] = 0.0
        rows[i, i] = form.variance
    factorise(rows, JITTER * form.variance)
    return rows


@compiled
def _solved(
    form: Form, inducing: InducingPoints, boxes: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    items = np.empty((len(boxes), ITEMS), np.int32)
    weights = np.empty((len(boxes), len(values), ITEMS))
    for patch in range(len(boxes)):
        view_from(inducing, boxes[patch : patch + 1], items[patch])
        upper = _factorised(form, inducing, items[patch])
        for row in range(len(values)):
            _gather(values[row], items[patch], weights[patch, row])
            solve(upper, weights[patch, row, : len(upper)])
    return items, weights


@compiled
def _run_end(labels: np.ndarray, start: int) -> int:
    stop = start + 1
    while stop < len(labels) and labels[stop] == labels[start]:
        stop += 1
    return stop


@compiled
def _evaluated(
    form: Form,
    points: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    at: np.ndarray,
    first_set: int,
    stop_set: int,
    slopes: bool,
) -> np.ndarray:
    answers, start = np.empty((len(slots), 3 if slopes else stop_set - first_set)), 0
    while start < len(slots):
        stop, slot = _run_end(slots, start), slots[start]
        positions, here = _positions(points, items[slot]), at[:, start:stop].copy()
        if slopes:
            found = weighted_slopes(form, here, positions, weights[slot, first_set])
        else:
            found = weighted_sums(form, here, positions, weights[slot, first_set:stop_set])
        for i in range(stop - start):
            for column in range(answers.shape[1]):
                answers[start + i, column] = found[i, column]
        start = stop
    return answers


@compiled
def _moments(
    form: Form,
    inducing: InducingPoints,
    values: np.ndarray,
    boxes: np.ndarray,
    budgets: np.ndarray,
    patch: np.ndarray,
    at: np.ndarray,
) -> np.ndarray:
    moments, start = np.empty((len(patch), 2)), 0
    while start < len(patch):
        stop, items = _run_end(patch, start), np.empty(budgets[patch[start]], np.int32)
        view_from(inducing, boxes[patch[start] : patch[start] + 1], items)
        upper = _factorised(form, inducing, items)
        positions, whitened = _positions(inducing.points, items), np.empty(len(upper))
        _gather(values, items, whitened)
        whiten(upper, whitened)
        for first in range(start, stop, TILE):
            here = at[:, first : min(first + TILE, stop)].copy()
            cross = np.zeros((len(upper), here.shape[1]))
            for i in range(_count(items)):
                fill_row(form, positions[0, i], positions[1, i], positions[2, i], here, cross[i])
            whiten_columns(upper, cross)
            means, variances = np.zeros(here.shape[1]), np.full(here.shape[1], form.variance)
            for i in range(len(cross)):
                for j in range(len(means)):
                    means[j] += whitened[i] * cross[i, j]
                    variances[j] -= cross[i, j] ** 2
            for j in range(len(means)):
                moments[first + j, 0], moments[first + j, 1] = means[j], variances[j]
        start = stop
    return moments
