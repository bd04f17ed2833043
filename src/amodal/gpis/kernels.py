"""Covariance functions of the distance between two points.

The thin plates are from Williams and Fitzgibbon (2006), and the rest from Rasmussen and Williams
(2006, chapter 4).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from amodal.errors import InputError
from amodal.gpis.compiling import compiled
from amodal.gpis.domain import Domain

CUBIC, LOGARITHMIC, GAUSSIAN, MATERN_3_2, MATERN_5_2 = range(5)

# The least radius, in diameters of the domain, at which a thin plate is positive definite.
# In 3D it was found from the eigenvalues of each spherical harmonic over a ball.
LEAST_RADIUS = {1: 1.0, 2: 1.0, 3: 4 / 3}
ROOM = 3.0  # a default domain is this many times as wide as the data
JITTER = 4e-13  # the share of the prior variance that rounding can hide


class Form(NamedTuple):
    """A kernel as compiled code takes it: `variance` times a function of distance / `size`."""

    kind: int
    size: float
    variance: float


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
        return covariances(self.form(np.shape(a)[1]), axes(a), axes(b))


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
        kind = LOGARITHMIC if dimensions == 2 else CUBIC
        return Form(kind, float(self.radius), float(self.scale**2 * variance))

    def spectrum(self, dimensions: int, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A power law, cut off where it gives slopes the variance that the kernel gives them.
        span, lowest = math.log(1e5), 1.7
        features = lowest * np.exp(span * steps)
        factor, power = {1: (24 / math.pi, 3), 2: (8, 2), 3: (96 / math.pi, 3)}[dimensions]
        form = self.form(dimensions)
        return features / form.size, form.variance * factor / features**power * span / len(steps)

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
        return Form(GAUSSIAN, float(self.length), float(self.scale**2))

    def spectrum(self, dimensions: int, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features = 0.01 * 800**steps
        shares = features**dimensions * np.exp(-(features**2) / 2)
        return features / self.length, self.scale**2 * shares / shares.sum()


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
        kind = MATERN_3_2 if self.smoothness == 1.5 else MATERN_5_2
        return Form(kind, self.length / math.sqrt(2 * self.smoothness), float(self.scale**2))

    def spectrum(self, dimensions: int, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features = 0.01 * 1e6**steps
        shares = features**dimensions / (1 + features**2) ** (self.smoothness + dimensions / 2)
        return features / self.form(dimensions).size, self.scale**2 * shares / shares.sum()


def axes(points: np.ndarray) -> np.ndarray:
    """Points (n, d) as compiled code takes them: (3, n), with zeros on the missing axes."""
    laid = np.zeros((3, len(points)))
    laid[: np.shape(points)[1]] = np.transpose(points)
    return laid


@compiled
def fill_row(form: Form, x: float, y: float, z: float, others: np.ndarray, row: np.ndarray) -> None:
    """The covariances of one point with the last `len(row)` of `others` (3, n)."""
    first, unit, variance = others.shape[1] - len(row), 1 / form.size**2, form.variance
    xs, ys, zs = others[0, first:], others[1, first:], others[2, first:]
    for j in range(len(row)):
        row[j] = ((xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2) * unit
    if form.kind == CUBIC:
        for j in range(len(row)):
            row[j] = variance * (1 + row[j] * (2 * math.sqrt(row[j]) - 3))
    elif form.kind == LOGARITHMIC:
        for j in range(len(row)):
            row[j] = variance * (1 + row[j] * (math.log(max(row[j], 1e-300)) - 1))
    elif form.kind == GAUSSIAN:
        for j in range(len(row)):
            row[j] = variance * math.exp(-row[j] / 2)
    else:
        third = 1 / 3 if form.kind == MATERN_5_2 else 0.0
        for j in range(len(row)):
            r = math.sqrt(row[j])
            row[j] = variance * (1 + r + third * row[j]) * math.exp(-r)


@compiled
def covariances(form: Form, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    matrix = np.empty((a.shape[1], b.shape[1]))
    for i in range(len(matrix)):
        fill_row(form, a[0, i], a[1, i], a[2, i], b, matrix[i])
    return matrix


@compiled
def weighted_sums(
    form: Form, at: np.ndarray, points: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Σ weight × covariance (m, c) at each of `at` (3, m), for each row of `weights` (c, n)."""
    sums, row = np.empty((at.shape[1], len(weights))), np.empty(points.shape[1])
    for i in range(len(sums)):
        fill_row(form, at[0, i], at[1, i], at[2, i], points, row)
        for column in range(len(weights)):
            total = 0.0
            for j in range(len(row)):
                total += row[j] * weights[column, j]
            sums[i, column] = total
    return sums


@compiled
def weighted_slopes(
    form: Form, at: np.ndarray, points: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The gradients (m, 3) of `weighted_sums` for one row of weights (n,)."""
    slopes, unit = np.empty((at.shape[1], 3)), 1 / form.size**2
    for i in range(len(slopes)):
        x = y = z = 0.0
        for j in range(points.shape[1]):
            dx, dy, dz = at[0, i] - points[0, j], at[1, i] - points[1, j], at[2, i] - points[2, j]
            pull = weights[j] * _slope_over_distance(form.kind, (dx**2 + dy**2 + dz**2) * unit)
            x, y, z = x + pull * dx, y + pull * dy, z + pull * dz
        slopes[i, 0], slopes[i, 1], slopes[i, 2] = x, y, z
    return slopes * (form.variance * unit)


@compiled
def _slope_over_distance(kind: int, squared: float) -> float:
    r = math.sqrt(squared)
    if kind == CUBIC:
        return 6 * (r - 1)
    if kind == LOGARITHMIC:
        return 2 * math.log(max(squared, 1e-300))
    if kind == GAUSSIAN:
        return -math.exp(-squared / 2)
    return -math.exp(-r) * (1.0 if kind == MATERN_3_2 else (1 + r) / 3)
