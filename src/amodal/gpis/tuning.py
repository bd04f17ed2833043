"""Hyperparameters by marginal likelihood (Rasmussen and Williams 2006, chapter 5)."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy import optimize
from scipy.spatial import KDTree

from amodal.errors import InputError
from amodal.gpis.kernels import Kernel, axes
from amodal.gpis.solvers.exact import ExactSolver

Parameter = Literal["noise", "scale", "length"]

WHOLE = 600  # up to this many constraints, the likelihood is exact
BLOCKS, BLOCK = 12, 128  # beyond, it is the product over this many neighbourhoods of this size
SPAN = 16.0  # how far the search may move a parameter, in natural logarithms


def tune(
    kernel: Kernel,
    points: np.ndarray,
    values: np.ndarray,
    noise: np.ndarray,
    parameters: Collection[str],
) -> tuple[Kernel, np.ndarray]:
    """The likeliest kernel and noise. Points keep the ratios between their noise."""
    names = sorted(parameters)
    for name in names:
        if name != "noise" and name not in {"scale", "length"} & vars(kernel).keys():
            raise InputError(f"tune: {type(kernel).__name__} has no {name!r} to choose")
    if not names or not values.any():
        return kernel, noise
    blocks = _blocks(points)

    def solver(trial: Kernel, spread: np.ndarray, block: np.ndarray) -> ExactSolver:
        return ExactSolver(trial.form(points.shape[1]), axes(points[block]), spread[block] ** 2)

    def moved(steps: np.ndarray) -> tuple[Kernel, np.ndarray]:
        factors = dict(zip(names, np.exp(steps), strict=True))
        louder = factors.pop("noise", 1.0)
        changes = {name: float(getattr(kernel, name) * factors[name]) for name in factors}
        return replace(kernel, **changes), noise * louder

    def cost(steps: np.ndarray) -> float:
        trial, spread = moved(steps)
        return -sum(solver(trial, spread, b).log_likelihood(values[b]) for b in blocks)

    # Start from the scale at which the prior explains the values, so that units do not matter.
    start = np.zeros(len(names))
    if "scale" in names:
        form, size = kernel.form(points.shape[1]), np.abs(values).max()
        quiet = noise / size * math.sqrt(form.variance) * 1e-4
        needed = sum(solver(kernel, quiet, b).misfit(values[b]) for b in blocks)
        needed /= sum(map(len, blocks))
        start[names.index("scale")] = math.log(max(needed, size**2 / form.variance)) / 2
    options = {"initial_simplex": np.r_[[start], start - np.eye(len(names))]}
    found = optimize.minimize(
        cost,
        start,
        method="Nelder-Mead",
        bounds=np.c_[start - SPAN, start + SPAN],
        options=options | {"xatol": 0.05, "fatol": 0.1},
    )
    return moved(found.x)


def _blocks(points: np.ndarray) -> list[np.ndarray]:
    if len(points) <= WHOLE:
        return [np.arange(len(points))]
    centres = points[np.random.default_rng(0).choice(len(points), BLOCKS, replace=False)]
    return list(KDTree(points, leafsize=64, balanced_tree=False).query(centres, BLOCK)[1])
