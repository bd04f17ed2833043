"""Measure GPIS on a generated lumpy ball. The peers come with `pip install .[bench]`.

python benchmarks/gpis.py accuracy    # the scalable solver against the exact one
python benchmarks/gpis.py mean        # against ferreus_rbf
python benchmarks/gpis.py variance    # against gpytoolbox's stochastic Poisson
python benchmarks/gpis.py growth      # time and peak memory up to a million points
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.spatial import KDTree

import amodal
from amodal.gpis import GPIS, Matern, SquaredExponential, ThinPlate, along_normals, inside_outside

WAVES = np.array([[3.0, 1, 0], [0, 4, 3], [-5, 2, 6], [11, -9, 4], [-8, -17, 15]])
HEIGHTS = np.array([0.12, 0.08, 0.04, 0.015, 0.005])


def directions(count, rng):
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def lumpy_ball(count, rng):
    """Random points of a surface about two units across, and its normals there."""
    out = directions(count, rng)
    radius = 1 + np.sin(out @ WAVES.T) @ HEIGHTS
    slope = np.cos(out @ WAVES.T) * HEIGHTS @ WAVES
    normals = out - (slope - (slope * out).sum(1, keepdims=True) * out) / radius[:, None]
    return radius[:, None] * out, normals / np.linalg.norm(normals, axis=1, keepdims=True)


def timed(work, repeats=1):
    """The answer, and the least wall and CPU seconds."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        answer = work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return answer, *np.min(times, axis=0)


def accuracy(rng):
    points, normals = lumpy_ball(3500, rng)
    hole = points[:, 2] > 0.75
    spacing = np.sqrt(4 * np.pi / len(points))
    offsets = along_normals(points[~hole], normals[~hole], 0.02)
    signs = inside_outside(points[~hole], [[0, 0, 0]], 1.6 * directions(30, rng))
    plate = ThinPlate(radius=6)
    cases = {
        "thin plate, normals": (plate, 0.001, offsets),
        "thin plate, normals, noisy": (plate, 0.02, offsets),
        "thin plate, inside and outside": (plate, 0.01, signs),
        "Matérn 3/2, normals": (Matern(length=1.0), 0.002, offsets),
        "squared exponential, normals": (SquaredExponential(length=0.25), 0.005, offsets),
    }
    near = points[~hole][:1500] + rng.normal(0, spacing / 4, (1500, 3))
    regions = {"data": near, "hole": points[hole], "anywhere": rng.uniform(-1.2, 1.2, (1500, 3))}
    print("median / 99th percentile / worst; surface in point spacings, deviation in per cent")
    for name, (kernel, noise, (places, values)) in cases.items():
        values = values + rng.normal(0, noise, len(values))
        exact, fast = (GPIS(kernel, noise, s).fit(places, values) for s in ("exact", "scalable"))
        print(f"{name} ({len(values):,} constraints)")
        for region, at in regions.items():
            (mean, variance), (guess, spread) = (f.mean_and_variance(at) for f in (exact, fast))
            slope = np.linalg.norm(exact.gradient(at), axis=1)
            shift = np.percentile(np.abs(guess - mean) / slope / spacing, [50, 99, 100])
            ratio = np.percentile(100 * np.abs(np.sqrt(spread / variance) - 1), [50, 99, 100])
            line = f"  {region:9} deviation " + " / ".join(f"{x:.1f}" for x in ratio)
            if region != "anywhere":
                line += "   surface " + " / ".join(f"{x:.3f}" for x in shift)
            print(line, flush=True)


def mean(rng):
    from ferreus_rbf import RBFInterpolator
    from ferreus_rbf import interpolant_config as config

    places, values = along_normals(*lumpy_ball(40_000, rng), 0.005)
    # Half of the queries are on the true surface, where the field's value is its error.
    queries = np.r_[lumpy_ball(50_000, rng)[0], rng.uniform(-1.2, 1.2, (50_000, 3))]

    def ours():
        return GPIS(ThinPlate(), 1e-6).fit(places, values).mean(queries)

    def peer(tolerance):
        stop = config.FittingAccuracy(tolerance, config.FittingAccuracyType.Relative)
        settings = config.InterpolantSettings(config.RBFKernelType.Linear, fitting_accuracy=stop)
        return RBFInterpolator(places, values[:, None], settings).evaluate(queries).ravel()

    ours()  # compiles
    runs = {
        "amodal": ours,
        "ferreus_rbf, default tolerance 1e-6": lambda: peer(1e-6),
        "ferreus_rbf, tolerance 1e-2": lambda: peer(1e-2),
    }
    for name, run in runs.items():
        field, wall, cpu = timed(run, repeats=2)
        error = np.sqrt(np.mean(field[:50_000] ** 2))
        print(f"{name:36} {wall:5.2f} s, CPU {cpu:5.2f} s, rms error {error:.1e}", flush=True)


def variance(rng):
    from gpytoolbox import stochastic_poisson_surface_reconstruction as poisson

    points, normals = lumpy_ball(10_000, rng)
    ticks = np.linspace(-1.5, 1.5, 40)
    grid = np.stack(np.meshgrid(ticks, ticks, ticks), axis=-1).reshape(-1, 3)
    layout = {"gs": np.full(3, 40), "h": np.full(3, 3 / 39), "corner": np.full(3, -1.5)}

    def ours():
        field = GPIS(ThinPlate(), 1e-4).fit(*along_normals(points, normals))
        return field.mean_and_variance(grid)

    def peer(modes):
        return poisson(points, normals, output_variance=True, solve_subspace_dim=modes, **layout)

    print("{:36} {:5.2f} s, CPU {:5.2f} s".format("amodal", *timed(ours, repeats=3)[1:]))
    for modes in (300, 1000):
        _, wall, cpu = timed(lambda modes=modes: peer(modes))
        print(f"{f'gpytoolbox, {modes} modes':36} {wall:5.2f} s, CPU {cpu:5.2f} s", flush=True)


def measured(task, count):
    """Runs in a process of its own, so that the peak memory is the task's."""
    rng = np.random.default_rng(0)
    points, normals = lumpy_ball(count, rng)

    def fit():
        field = GPIS(ThinPlate(), 1e-6).fit(*along_normals(points, normals))
        return np.abs(field.mean(points)).mean()

    def complete():
        best = amodal.complete(amodal.Scan(points), method="gpis", up="+z", units="m").best
        return np.median(KDTree(points).query(best.vertices)[0])

    error, wall, cpu = timed({"fit": fit, "complete": complete}[task])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak /= 1e9 if sys.platform == "darwin" else 1e9 / 1024
    return f"{wall:5.1f} s, CPU {cpu:5.1f} s, peak {peak:.2f} GB, off the points by {error:.1e}"


def growth(_):
    for task in ("fit", "complete"):
        for count in (10_000, 100_000, 1_000_000):
            with ProcessPoolExecutor(1) as pool:
                print(
                    f"{task:8} {count:9,}", pool.submit(measured, task, count).result(), flush=True
                )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, mean, variance, growth)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part](np.random.default_rng(0))
