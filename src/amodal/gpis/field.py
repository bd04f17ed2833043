"""A Gaussian process whose zero set is a surface (Williams and Fitzgibbon 2006)."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from amodal.errors import InputError
from amodal.gpis import checks, tuning
from amodal.gpis.domain import Domain, corners
from amodal.gpis.kernels import Kernel, ThinPlate, axes
from amodal.gpis.posterior import Posterior
from amodal.gpis.solvers.exact import ExactSolver
from amodal.gpis.solvers.scalable import ScalableSolver
from amodal.scan.options import finite_numbers

SolverName = Literal["auto", "exact", "scalable"]

EXACT_UP_TO = 4000
EXACT_LIMIT = 25_000  # its matrix takes 5 GB


@dataclass(frozen=True)
class GPIS:
    """A prior over fields in 1, 2 or 3 dimensions; `fit` returns the posterior.

    `noise` is the standard deviation of the values: one number, or one for each point. Left out,
    it is chosen by marginal likelihood, and so is the scale of the default thin-plate kernel.

    >>> field = GPIS(noise=0.01).fit([-1.0, 0.0, 1.0], [1.0, -1.0, 1.0])
    >>> len(field.surface().vertices)
    2
    """

    kernel: Kernel | None = None
    noise: ArrayLike | None = None
    solver: SolverName = "auto"
    patch_size: ClassVar[int] = 384  # observations that each patch of the scalable solver takes

    def fit(
        self,
        points: ArrayLike,
        values: ArrayLike,
        *,
        bounds: ArrayLike | None = None,
        tune: Collection[tuning.Parameter] = (),
    ) -> Posterior:
        """Condition on `values` (n,) at `points` (n, d): negative inside, positive outside.

        The domain covers `bounds`, a low and a high corner, as well as the points. `tune` names
        more parameters to choose by marginal likelihood.
        """
        points = checks.positions("points", points)
        count, dimensions = points.shape
        if not count:
            raise InputError("points: there are none")
        values = checks.one_each("values", values, count)
        exact = self._exact(count)
        needed = data = Domain.around(points)
        if bounds is not None:
            needed = Domain.around(np.r_[points, corners(checks.box("bounds", bounds, dimensions))])
        kernel, domain = (self.kernel or ThinPlate()).cover(needed, data)
        points -= domain.centre

        free: set[str] = {tune} if isinstance(tune, str) else set(tune)
        if self.kernel is None:
            free.add("scale")
        if self.noise is None:
            free.add("noise")
        kernel, noise = tuning.tune(kernel, points, values, self._noise(values), free)
        problem = kernel.form(dimensions), axes(points), noise**2
        patches = dimensions, self.patch_size
        solver = ExactSolver(*problem) if exact else ScalableSolver(*problem, *patches)
        return Posterior(kernel, noise, domain, points, values, solver)

    def _exact(self, count: int) -> bool:
        if self.solver not in get_args(SolverName):
            raise InputError(f"solver must be auto, exact or scalable, not {self.solver!r}")
        if self.solver == "exact" and count > EXACT_LIMIT:
            raise InputError(
                f"the exact solver takes at most {EXACT_LIMIT:,} points, not {count:,}: "
                "leave the solver at auto"
            )
        return self.solver == "exact" or (self.solver == "auto" and count <= EXACT_UP_TO)

    def _noise(self, values: np.ndarray) -> np.ndarray:
        if self.noise is None:
            return np.full(len(values), 0.01 * np.abs(values).max())
        noise = finite_numbers("noise", self.noise)
        if (noise < 0).any():
            raise InputError("noise is a standard deviation, and cannot be negative")
        if noise.ndim == 0:
            return np.full(len(values), noise)
        return checks.one_each("noise", noise, len(values))
