"""Redraw the figures of Williams and Fitzgibbon's "Gaussian Process Implicit Surfaces" (2006).

python examples/gpis_figures.py [FOLDER]    # needs matplotlib
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from amodal.gpis import GPIS, SquaredExponential, ThinPlate, along_normals, inside_outside

BOUNDS = (-1.5, 1.5)
TICKS = np.linspace(*BOUNDS, 200)
GRID = np.stack(np.meshgrid(TICKS, TICKS), axis=-1).reshape(-1, 2)


def regression():
    """Thin plate against squared exponential, with three standard deviations."""
    x, y = [-1.5, -1.1, -0.4, -0.2, 0.7, 1.0, 1.4], [-0.6, 0.3, 0.9, 0.6, -0.8, -0.5, 0.4]
    line = np.linspace(-2, 2, 400)
    figure = Figure((9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)

    def plot(axes, kernel, label, bars):
        mean, variance = GPIS(kernel, noise=0.05).fit(x, y).mean_and_variance(line)
        axes.plot(line, mean, label=label)
        if bars:
            axes.fill_between(line, mean - 3 * variance**0.5, mean + 3 * variance**0.5, color=".88")

    plot(left, ThinPlate(radius=4.2), "R = 4.2", bars=True)
    for alpha in (2, 10, 100):
        plot(right, SquaredExponential(length=(2 * alpha) ** -0.5), f"α = {alpha}", alpha == 10)
    for axes, title in [(left, "Thin plate"), (right, "Squared exponential")]:
        axes.plot(x, y, "ko")
        axes.set(title=title, ylim=(-3, 3))
        axes.legend()
    return figure


def curves():
    """Both kinds of constraint: the mean curve, samples, and the likelihood of f = 0."""
    turns = np.array([0.1, 0.6, 1.1, 1.7, 2.3, 2.8, 3.3, 3.8, 4.3])
    points = np.c_[0.9 * np.cos(turns), 0.6 * np.sin(turns)]
    around = np.arange(8) * np.pi / 4
    constraints = {
        "Inside and outside": inside_outside(
            points, [[0, 0]], 1.4 * np.c_[np.cos(around), np.sin(around)]
        ),
        "Along normals": along_normals(points, points / [0.81, 0.36], offset=0.1),
    }
    figure = Figure((10, 6.8), layout="constrained")
    for row, (name, (places, values)) in zip(
        figure.subplots(2, 3), constraints.items(), strict=True
    ):
        size = values.max()  # how large the field is
        field = GPIS(ThinPlate(scale=size**0.5 / 5), noise=0.02 * size).fit(
            places, values, bounds=BOUNDS
        )
        draw(row[0], field.surface(bounds=BOUNDS), color="k")
        for index, sample in enumerate(field.draw(8, seed=0)):
            draw(row[1], sample.surface(bounds=BOUNDS), color=f"C{index}", linewidth=0.8)
        likelihood = field.surface_likelihood(GRID).reshape(len(TICKS), -1)
        row[2].pcolormesh(TICKS, TICKS, likelihood, cmap="Greys", vmax=likelihood.max() / 4)
        for axes, title in zip(row, [name, "Samples", "Likelihood of f = 0"], strict=True):
            mark(axes, places, values, title)
    return figure


def topology():
    """Two rings of points become one curve as they near, with no change to the method."""
    turns = np.arange(-3, 4) * np.pi / 5  # the sides that face each other are not seen
    arc = np.c_[np.cos(turns), np.sin(turns)]
    figure = Figure((12, 3.4), layout="constrained")
    for axes, shift in zip(figure.subplots(1, 4), [1.1, 0.85, 0.65, 0.4], strict=True):
        normals = np.r_[arc, -arc]
        points = 0.3 * normals + np.repeat([[shift, 0], [-shift, 0]], len(arc), axis=0)
        places, values = along_normals(points, normals, offset=0.06)
        found = GPIS(ThinPlate(), noise=0.001).fit(places, values).surface(bounds=BOUNDS)
        draw(axes, found, color="k")
        count = len(found.curves())
        mark(axes, places, values, f"{count} curve{'s' * (count != 1)}")
    return figure


def draw(axes, contour, **style):
    for curve in contour.curves():
        axes.plot(*curve.T, **style)


def mark(axes, places, values, title):
    axes.scatter(*places.T, c=np.sign(values), cmap="coolwarm", s=14, edgecolors="k", zorder=3)
    axes.set(title=title, xlim=BOUNDS, ylim=BOUNDS, aspect=1, xticks=[], yticks=[])


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
    folder.mkdir(parents=True, exist_ok=True)
    for make in (regression, curves, topology):
        path = folder / f"gpis_{make.__name__}.png"
        make().savefig(path, dpi=120)
        print(path)
