"""The posterior in linear time and memory, blended from small processes that each see everything.

A patch conditions on the constraints near it as they are, and on ever sparser inducing points for
the rest, so a patch in a wide hole sees its whole boundary. Far from all constraints, where patches
would differ most, one overview of the whole takes over the mean.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from amodal.gpis.kernels import JITTER, Form
from amodal.gpis.solvers.inducing_points import inducing_points, item_values
from amodal.gpis.solvers.overview import Overview
from amodal.gpis.solvers.partition_of_unity import PartitionOfUnity, PatchInterpolant

OVERVIEW = 6.25  # times as many observations as a patch takes


class ScalableSolver:
    joint_limit = 200

    def __init__(
        self, form: Form, points: np.ndarray, noise_variance: np.ndarray, dimensions: int, size: int
    ) -> None:
        """`size` is the number of observations that a patch conditions on."""
        self.form, self.overview_size = form, round(OVERVIEW * size)
        self.inducing = inducing_points(form, points, noise_variance, dimensions)
        self.partition = PartitionOfUnity(form, self.inducing, dimensions, size)

    @cached_property
    def overview(self) -> Overview:
        return Overview(self.form, self.inducing, self.inducing.tree.box[:1], self.overview_size)

    def interpolant(self, values: np.ndarray) -> "ScalableInterpolant":
        return ScalableInterpolant(self, item_values(self.inducing, values))

    def variance(self, at: np.ndarray) -> np.ndarray:
        return self.partition.variance(at)

    def covariance(self, at: np.ndarray) -> np.ndarray:
        """Correlations from one view around all the queries, scaled to agree with `variance`."""
        if not at.size:
            return np.empty((0, 0))
        boxes = np.stack([at.T, at.T], axis=1).copy()
        matrix = Overview(self.form, self.inducing, boxes, self.overview_size).solver.covariance(at)
        rounding = JITTER * self.form.variance
        factor = np.sqrt(self.variance(at).clip(rounding) / matrix.diagonal().clip(rounding))
        return matrix * np.outer(factor, factor)


class ScalableInterpolant:
    def __init__(self, solver: ScalableSolver, values: np.ndarray) -> None:
        self.overview = solver.overview
        self.near = PatchInterpolant(solver.partition, values)
        self.far = self.overview.solver.interpolant(values[:, self.overview.items])

    def values(self, at: np.ndarray, sets: slice) -> np.ndarray:
        return self._mix(
            at, lambda part: self.near.values(part, sets), lambda part: self.far.values(part, sets)
        )

    def gradient(self, at: np.ndarray) -> np.ndarray:
        return self._mix(at, self.near.gradient, self.far.gradient)

    def _mix(
        self,
        at: np.ndarray,
        near: Callable[[np.ndarray], np.ndarray],
        far: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        share = self.overview.share(at)
        close, distant = share < 1, share > 0
        nearby = (1 - share[close, None]) * near(at.compress(close, 1))
        mixed = np.zeros((len(share), nearby.shape[1]))
        mixed[close] = nearby
        mixed[distant] += share[distant, None] * far(at.compress(distant, 1))
        return mixed
