"""A fitted field, and functions drawn from it by pathwise conditioning (Wilson et al. 2020)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from amodal.errors import InputError
from amodal.geometry.meshes.marching_cubes import (
    WIDEST,
    Contour,
    Field,
    marching_cubes,
    sign_changes,
)
from amodal.gpis import checks
from amodal.gpis.domain import Domain
from amodal.gpis.kernels import JITTER, Kernel, axes
from amodal.gpis.prior import PriorDraws
from amodal.gpis.solvers.exact import ExactSolver, lower_factor
from amodal.gpis.solvers.solver import Interpolant, Solver

DRAWS_AT_ONCE = 16  # bounds the memory of `sample`
COVARIANCE_LIMIT = 20_000  # queries; the matrix takes 3 GB


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """What `GPIS.fit` returns. Queries are (m, d), and must lie in `domain`."""

    kernel: Kernel  # with the radius and scale that were chosen
    noise: np.ndarray  # (n,) standard deviations
    domain: Domain
    _points: np.ndarray  # about the domain's centre
    _values: np.ndarray
    _solver: Solver

    @property
    def solver(self) -> str:
        return "exact" if isinstance(self._solver, ExactSolver) else "scalable"

    def mean(self, queries: ArrayLike) -> np.ndarray:
        return self._mean.values(self._local(queries), slice(1))[:, 0]

    def gradient(self, queries: ArrayLike) -> np.ndarray:
        """(m, d), of the mean. On the surface it is the outward normal, not of unit length."""
        return self._mean.gradient(self._local(queries))[:, : self._dimensions]

    def variance(self, queries: ArrayLike) -> np.ndarray:
        """Of the field itself, without observation noise."""
        # Within the domain, only rounding can take it below zero.
        return self._solver.variance(self._local(queries)).clip(0)

    def mean_and_variance(self, queries: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return self.mean(queries), self.variance(queries)

    def covariance(self, queries: ArrayLike) -> np.ndarray:
        at = self._local(queries)
        if at.shape[1] > COVARIANCE_LIMIT:
            raise InputError(f"a covariance matrix takes at most {COVARIANCE_LIMIT:,} queries")
        return self._solver.covariance(at)

    def probability_inside(self, queries: ArrayLike) -> np.ndarray:
        """The probability that the field is negative."""
        mean, deviation = self._marginals(queries)
        return special.ndtr(-mean / deviation)

    def surface_likelihood(self, queries: ArrayLike) -> np.ndarray:
        """The probability density of the field being zero."""
        mean, deviation = self._marginals(queries)
        return np.exp(-((mean / deviation) ** 2) / 2) / (math.sqrt(2 * math.pi) * deviation)

    def log_likelihood(self) -> float:
        """The log marginal likelihood of the values. Only the exact solver gives it."""
        if not isinstance(self._solver, ExactSolver):
            raise InputError('the log likelihood needs solver="exact"')
        return self._solver.log_likelihood(self._values)

    def sample(self, queries: ArrayLike, count: int = 1, seed: int = 0) -> np.ndarray:
        """Joint samples (count, m) of the field."""
        at, rng = self._local(queries), _generator(count, seed)
        if at.shape[1] <= self._solver.joint_limit:
            lower = lower_factor(self._solver.covariance(at), 0.0, 10 * self._prior_variance)
            return self.mean(queries) + rng.normal(size=(count, at.shape[1])) @ lower.T
        samples = np.empty((count, at.shape[1]))
        for start in range(0, count, DRAWS_AT_ONCE):
            part = samples[start : start + DRAWS_AT_ONCE]
            prior, corrections = self._paths(len(part), rng)
            part[:] = corrections.values(at, slice(1, None)).T
            part += [prior.values(at, index) for index in range(len(part))]
        return samples

    def draw(self, count: int = 1, seed: int = 0) -> tuple["Draw", ...]:
        """Samples as functions, which can be asked about any points later, or meshed."""
        prior, corrections = self._paths(count, _generator(count, seed))
        vars(self).setdefault("_mean", corrections)  # the mean then shares their factorisations
        return tuple(Draw(self, prior, corrections, index) for index in range(count))

    def surface(self, cell: float | None = None, bounds: ArrayLike | None = None) -> Contour:
        """The zero set of the mean, on a lattice of side `cell`.

        By default it reaches half the data's size beyond the data, or to the end of the domain.
        """
        return self._zero_set(self.mean, cell, bounds)

    def _zero_set(self, field: Field, cell: float | None, bounds: ArrayLike | None) -> Contour:
        centre, dimensions = self.domain.centre, self._dimensions
        if not self._values.any():
            raise InputError("every value is zero, so nothing tells inside from outside")
        size = np.ptp(self._points, axis=0).max() or 1.0
        box = np.array([self._points.min(0) - size / 2, self._points.max(0) + size / 2])
        if bounds is not None:
            box = checks.box("bounds", bounds, dimensions) - centre
        width = float(np.ptp(box, axis=0).max())
        if cell is None:
            across = {1: 4096, 2: 512, 3: np.clip(math.sqrt(len(self._points)), 128, 512)}
            cell = width / across[dimensions]
        if not 0 < np.abs(box).max() / WIDEST * 4 < cell < math.inf:
            raise InputError(f"cell must be a positive length that suits the bounds, not {cell}")

        def allowed(queries: np.ndarray) -> np.ndarray:
            within = ((queries >= box[0]) & (queries <= box[1])).all(1)
            return within & self.domain.holds(np.linalg.norm(queries, axis=1) + cell)

        def local(queries: np.ndarray) -> np.ndarray:
            return field(queries + centre)

        step = math.ceil(width / cell / {1: 1e6, 2: 512, 3: 48}[dimensions])
        seeds = sign_changes(local, box, cell, allowed, step)
        found = marching_cubes(
            local, cell, np.r_[seeds, self._points[allowed(self._points)]], allowed
        )
        return Contour(found.vertices + centre, found.faces)

    def _paths(self, count: int, rng: np.random.Generator) -> tuple[PriorDraws, Interpolant]:
        """Matheron's rule: a prior draw, plus the mean of what it leaves unexplained.

        The first set of the interpolant is the posterior mean.
        """
        prior, points = PriorDraws.of(self.kernel, self._dimensions, count, rng), axes(self._points)
        values = np.tile(self._values, (count + 1, 1))
        for index, row in enumerate(values[1:]):
            row -= prior.values(points, index) + self.noise * rng.normal(size=len(row))
        return prior, self._solver.interpolant(values)

    @cached_property
    def _mean(self) -> Interpolant:
        return self._solver.interpolant(self._values[None])

    @property
    def _dimensions(self) -> int:
        return self._points.shape[1]

    @property
    def _prior_variance(self) -> float:
        return self.kernel.form(self._dimensions).variance

    def _marginals(self, queries: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self.mean_and_variance(queries)
        return mean, np.sqrt(variance.clip(JITTER * self._prior_variance))

    def _local(self, queries: ArrayLike) -> np.ndarray:
        points = checks.positions("queries", queries, self._dimensions)
        outside = ~self.domain.contains(points)
        if outside.any():
            raise InputError(
                f"{outside.sum()} of the queries, such as {points[outside][0]}, lie outside the "
                f"domain, a ball of radius {self.domain.radius:g} around {self.domain.centre}: "
                "widen it with fit(..., bounds=) or a larger radius"
            )
        return axes(points - self.domain.centre)


@dataclass(frozen=True, eq=False, repr=False)
class Draw:
    """One function from a posterior."""

    _posterior: Posterior
    _prior: PriorDraws
    _corrections: Interpolant
    _index: int

    def __call__(self, queries: ArrayLike) -> np.ndarray:
        at, own = self._posterior._local(queries), slice(self._index + 1, self._index + 2)
        return self._prior.values(at, self._index) + self._corrections.values(at, own)[:, 0]

    def surface(self, cell: float | None = None, bounds: ArrayLike | None = None) -> Contour:
        """Its zero set; see `Posterior.surface`."""
        return self._posterior._zero_set(self, cell, bounds)


def _generator(count: int, seed: int) -> np.random.Generator:
    if count < 0 or seed < 0:
        raise InputError(f"count and seed cannot be negative: {count} and {seed}")
    return np.random.default_rng(seed)
