"""A small exact process for each patch, blended by a partition of unity (Ohtake et al. 2003).

Each conditions on the constraints near it, and on inducing points for all the rest.
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from amodal._util.threads import in_parallel
from amodal.gpis.kernels import Form, weighted_sums
from amodal.gpis.solvers.exact import ExactInterpolant, ExactSolver
from amodal.gpis.solvers.inducing_points import InducingPoints, process_around
from amodal.gpis.solvers.patches import patch_tree, share_out, support
from amodal.gpis.solvers.solver import batches

CROWD = 0.625  # of a patch's observations: with more constraints of its own, it is halved
# Wide patches, which lie in holes and open space, face more data and need more for their variance.
WIDE, MORE = 1.5, 1.375
JOB = 16_384  # pairs of a patch and a query that one thread takes
BATCH = 2_000_000  # queries shared out at a time


class PartitionOfUnity:
    def __init__(self, form: Form, inducing: InducingPoints, dimensions: int, size: int) -> None:
        self.form, self.inducing, self.size = form, inducing, size
        self.patches = patch_tree(inducing.tree, dimensions, round(CROWD * size))
        self.supports = support(self.patches.box)
        sizes = np.ptp(self.patches.box, axis=1).max(1)
        wide = sizes > WIDE * np.median(sizes[self.patches.child == 0])
        self.budgets = np.where(wide, round(MORE * size), size)

    def process(self, patch: int, most: int) -> tuple[np.ndarray, ExactSolver]:
        return process_around(self.form, self.inducing, self.supports[patch : patch + 1], most)

    def variance(self, at: np.ndarray) -> np.ndarray:
        def local(part: np.ndarray, patch: int) -> np.ndarray:
            return self.process(patch, self.budgets[patch])[1].variance(part)[:, None]

        return self.blend(at, partial(_patch_by_patch, local, 1))[:, 0]

    def blend(
        self, at: np.ndarray, local: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Weighted means (m, c) of `local(positions, their patches)`, given in order of patch."""

        def blended(part: np.ndarray) -> np.ndarray:
            shares = share_out(self.patches, part)
            answers = local(part.take(shares.query, 1), shares.patch)
            sums = [np.bincount(shares.query, shares.weight * column) for column in answers.T]
            return np.stack(sums, axis=1, dtype=float)

        return np.concatenate([blended(part) for part in batches(at, BATCH)])


def _patch_by_patch(
    local: Callable[[np.ndarray, int], np.ndarray], columns: int, at: np.ndarray, patch: np.ndarray
) -> np.ndarray:
    answers = np.empty((len(patch), columns))
    for start, stop in itertools.pairwise(np.flatnonzero(np.diff(patch, prepend=-1, append=-1))):
        answers[start:stop] = local(at[:, start:stop].copy(), patch[start])
    return answers


class PatchInterpolant:
    """Solves each patch when it is first asked about, and keeps its weights."""

    def __init__(self, partition: PartitionOfUnity, values: np.ndarray) -> None:
        self.partition, self.item_values = partition, values
        leaves = partition.patches.child == 0
        self.slot = np.cumsum(leaves) - 1
        self.solved = np.zeros(len(leaves), bool)
        self.items = np.zeros((leaves.sum(), partition.size), np.int32)
        self.weights = np.zeros((len(values), leaves.sum(), partition.size))

    def values(self, at: np.ndarray, sets: slice) -> np.ndarray:
        kernel, points = self.partition.form.compiled(), self.partition.inducing.points

        def local(positions: np.ndarray, patch: np.ndarray) -> np.ndarray:
            self._solve(patch)
            processes = points, self.items, self.weights[sets]

            def job(start: int) -> np.ndarray:
                part, slots = (
                    positions[:, start : start + JOB],
                    self.slot[patch[start : start + JOB]],
                )
                return weighted_sums(kernel, part.copy(), *processes, slots)

            return np.concatenate(in_parallel(job, range(0, max(len(patch), 1), JOB)))

        return self.partition.blend(at, local)

    def gradient(self, at: np.ndarray) -> np.ndarray:
        def local(part: np.ndarray, patch: int) -> np.ndarray:
            self._solve(np.array([patch]))
            slot, form = self.slot[patch], self.partition.form
            points = self.partition.inducing.points[self.items[slot]]
            return ExactInterpolant(form, points, self.weights[:1, slot]).gradient(part)

        return self.partition.blend(at, partial(_patch_by_patch, local, 3))

    def _solve(self, patches: np.ndarray) -> None:
        """On this thread alone: LAPACK has threads of its own, which would contend with ours."""
        for patch in np.unique(patches[~self.solved[patches]]):
            items, solver = self.partition.process(patch, self.partition.size)
            weights = solver.interpolant(self.item_values[:, items]).weights
            self.items[self.slot[patch], : len(items)] = items
            self.weights[:, self.slot[patch], : len(items)] = weights
            self.solved[patch] = True
