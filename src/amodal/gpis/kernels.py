"""Covariance functions of the distance between two points.

The thin plates are from Williams and Fitzgibbon (2006), and the rest from Rasmussen and Williams
(2006, chapter 4).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from amodal.errors import InputError
from amodal.gpis.compiling import RowFunction, as_c_function, call_on_row, compiled, internal
from amodal.gpis.domain import Domain

# The least radius, in diameters of the domain, at which a thin plate is positive definite.
# In 3D it was found from the eigenvalues of each spherical harmonic over a ball.
LEAST_RADIUS = {1: 1.0, 2: 1.0, 3: 4 / 3}
ROOM = 3.0  # a default domain is this many times as wide as the data
JITTER = 4e-13  # the share of the prior variance that rounding can hide

Compiled = tuple[int, float, float]  # a row function's address, 1 / size², and its factor


@dataclass(frozen=True)
class Form:
    """A kernel as the solvers take it: `variance` times a profile of r = distance / `size`.

    Both functions are given r². `profile` is 1 at zero, and `slope` is its derivative over r.
    """

    profile: RowFunction
    slope: RowFunction
    size: float
    variance: float

    def compiled(self, slope: bool = False) -> Compiled:
        unit = 1 / self.size**2
        function = as_c_function(self.slope if slope else self.profile)
        return function.address, float(unit), float(self.variance * (unit if slope else 1))

    def matrix(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The covariances (n, m) between points (3, n) and (3, m)."""
        matrix = np.empty((a.shape[1], b.shape[1]))
        _fill_matrix(self.compiled(), a, b, matrix)
        return matrix


@dataclass(frozen=True, kw_only=True)
class Kernel(ABC):
    """A stationary prior. `scale` multiplies the field, so its square multiplies the covariance."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"the kernel's {name} must be a positive number, not {value}")

    @abstractmethod
    def form(self, dimensions: int) -> Form: ...

    @abstractmethod
    def spectrum(self, dimensions: int, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Angular frequencies at `steps` from 0 to 1, and the variance that each stands for."""

    def cover(self, needed: Domain, data: Domain) -> tuple["Kernel", Domain]:
        """This kernel with its defaults settled, and the domain where it is positive definite."""
        return self, Domain(needed.centre, math.inf)

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The covariances (n, m) between points (n, d) and (m, d)."""
        return self.form(np.shape(a)[1]).matrix(axes(a), axes(b))


@dataclass(frozen=True)
class ThinPlate(Kernel):
    """The covariance of Williams and Fitzgibbon, whose mean is the thin-plate spline.

    `radius` is their R. By default it leaves room around the data.
    """

    radius: float | None = None

    def form(self, dimensions: int) -> Form:
        if self.radius is None:
            raise InputError("a thin plate has no radius until it is given one or fitted")
        variance = {1: self.radius**3 / 12, 2: self.radius**2, 3: self.radius**3}[dimensions]
        shape = (_logarithmic, _logarithmic_slope) if dimensions == 2 else (_cubic, _cubic_slope)
        return Form(*shape, self.radius, self.scale**2 * variance)

    def spectrum(self, dimensions: int, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A power law, cut off where it gives slopes the variance that the kernel gives them.
        span, lowest = math.log(1e5), 1.7
        frequencies = lowest * np.exp(span * steps)
        factor, power = {1: (24 / math.pi, 3), 2: (8, 2), 3: (96 / math.pi, 3)}[dimensions]
        form = self.form(dimensions)
        shares = factor / frequencies**power * span / len(steps)
        return frequencies / form.size, form.variance * shares

    def cover(self, needed: Domain, data: Domain) -> tuple[Kernel, Domain]:
        factor = 2 * LEAST_RADIUS[len(needed.centre)]
        radius = self.radius or factor * (max(needed.radius, ROOM * data.radius) or 1.0)
        domain = Domain(needed.centre, radius / factor)
        if not domain.holds(needed.radius):
            raise InputError(
                f"the thin plate's radius {radius:g} is too small: it must be at least "
                f"{factor * needed.radius:.6g} to be positive definite over the points and bounds"
            )
        return replace(self, radius=radius), domain


@dataclass(frozen=True)
class SquaredExponential(Kernel):
    """exp(-r² / (2 length²)): very smooth, and back at zero a few lengths from the data."""

    length: float = 1.0

    def form(self, dimensions: int) -> Form:
        return Form(_gaussian, _gaussian_slope, self.length, self.scale**2)

    def spectrum(self, dimensions: int, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        frequencies = 0.01 * 800**steps
        shares = frequencies**dimensions * np.exp(-(frequencies**2) / 2)
        return frequencies / self.length, self.scale**2 * shares / shares.sum()


@dataclass(frozen=True)
class Matern(Kernel):
    """Matérn's covariance. At `smoothness` 1.5 it is as rough as the 3D thin plate."""

    length: float = 1.0
    smoothness: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.smoothness not in (1.5, 2.5):
            raise InputError(f"Matérn's smoothness must be 1.5 or 2.5, not {self.smoothness}")

    def form(self, dimensions: int) -> Form:
        rough = self.smoothness == 1.5
        shape = (_matern_3, _matern_3_slope) if rough else (_matern_5, _matern_5_slope)
        return Form(*shape, self.length / math.sqrt(2 * self.smoothness), self.scale**2)

    def spectrum(self, dimensions: int, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        frequencies = 0.01 * 1e6**steps
        shares = frequencies**dimensions / (1 + frequencies**2) ** (
            self.smoothness + dimensions / 2
        )
        return frequencies / self.form(dimensions).size, self.scale**2 * shares / shares.sum()


def _cubic(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = factor * (1 + row[j] * (2 * math.sqrt(row[j]) - 3))


def _cubic_slope(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = factor * 6 * (math.sqrt(row[j]) - 1)


def _logarithmic(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = factor * (1 + row[j] * (math.log(max(row[j], 1e-300)) - 1))


def _logarithmic_slope(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = factor * 2 * math.log(max(row[j], 1e-300))


def _gaussian(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = factor * math.exp(-row[j] / 2)


def _gaussian_slope(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = -factor * math.exp(-row[j] / 2)


def _matern_3(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = factor * (1 + math.sqrt(row[j])) * math.exp(-math.sqrt(row[j]))


def _matern_3_slope(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = -factor * math.exp(-math.sqrt(row[j]))


def _matern_5(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = factor * (1 + math.sqrt(row[j]) + row[j] / 3) * math.exp(-math.sqrt(row[j]))


def _matern_5_slope(row: np.ndarray, count: int, factor: float) -> None:
    for j in range(count):
        row[j] = -factor * (1 + math.sqrt(row[j])) / 3 * math.exp(-math.sqrt(row[j]))


def axes(points: np.ndarray) -> np.ndarray:
    """Points (n, d) as compiled code takes them: (3, n), with zeros on the missing axes."""
    laid = np.zeros((3, len(points)))
    laid[: np.shape(points)[1]] = np.transpose(points)
    return laid


@internal
def fill_row(
    kernel: Compiled, x: float, y: float, z: float, others: np.ndarray, row: np.ndarray
) -> None:
    """The covariances of one point with `others` (3, n)."""
    address, unit, factor = kernel
    for j in range(len(row)):
        dx, dy, dz = others[0, j] - x, others[1, j] - y, others[2, j] - z
        row[j] = (dx * dx + dy * dy + dz * dz) * unit
    call_on_row(address, row, factor)  # type: ignore[call-arg]


@compiled
def _fill_matrix(kernel: Compiled, a: np.ndarray, b: np.ndarray, matrix: np.ndarray) -> None:
    for i in range(len(matrix)):
        fill_row(kernel, a[0, i], a[1, i], a[2, i], b, matrix[i])


def weighted_sums(
    kernel: Compiled,
    at: np.ndarray,
    points: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    process: np.ndarray,
) -> np.ndarray:
    """Σ weight × covariance (m, c) at each of `at` (3, m), each in its own `process` (m,).

    Process p has `weights[:, p]` (c, k) on the rows `items[p]` (k,) of `points` (n, 3).
    """
    sums, scratch = np.empty((len(process), len(weights))), np.empty((4, items.shape[1]))
    _fill_sums(kernel, at, points, items, weights, process, scratch, sums)
    return sums


@compiled
def _fill_sums(
    kernel: Compiled,
    at: np.ndarray,
    points: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    process: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    row, last = scratch[3], -1
    for i in range(len(sums)):
        if process[i] != last:
            last = process[i]
            for j in range(len(row)):
                for axis in range(3):
                    scratch[axis, j] = points[items[last, j], axis]
        fill_row(kernel, at[0, i], at[1, i], at[2, i], scratch, row)
        for column in range(sums.shape[1]):
            total = 0.0
            for j in range(len(row)):
                total += row[j] * weights[column, last, j]
            sums[i, column] = total
