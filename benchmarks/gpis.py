"""GPIS on a generated lumpy ball, beside ferreus_rbf and gpytoolbox."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from inputs import saved
from measuring import AMODAL, command_seconds, in_fresh_process, peak_gb, timed
from scipy.spatial import KDTree

import amodal
from amodal.gpis import GPIS, Matern, SquaredExponential, ThinPlate, along_normals, inside_outside

WAVES = np.array([[3.0, 1, 0], [0, 4, 3], [-5, 2, 6], [11, -9, 4], [-8, -17, 15]])
HEIGHTS = np.array([0.12, 0.08, 0.04, 0.015, 0.005])
POISSON_SCRIPT = """
import sys, open3d
cloud = open3d.io.read_point_cloud(sys.argv[1])
cloud.estimate_normals()
cloud.orient_normals_consistent_tangent_plane(15)
mesh, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, int(sys.argv[3]))
open3d.io.write_triangle_mesh(sys.argv[2], mesh)
"""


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


def accuracy(options):
    """The scalable solver against the exact one. It is no timing."""
    rng = np.random.default_rng(0)
    points, normals = lumpy_ball(options.size(3500, quick=300), rng)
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
    near = rng.normal(points[~hole][:1500], spacing / 4)
    regions = {"data": near, "hole": points[hole], "anywhere": rng.uniform(-1.2, 1.2, near.shape)}
    print("median / 99th percentile / worst; surface in point spacings, deviation in per cent")
    for name, (kernel, noise, (positions, values)) in cases.items():
        values = values + rng.normal(0, noise, len(values))
        exact, fast = (GPIS(kernel, noise, s).fit(positions, values) for s in ("exact", "scalable"))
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


def mean(options):
    from ferreus_rbf import RBFInterpolator
    from ferreus_rbf import interpolant_config as config

    rng, (count, half) = np.random.default_rng(0), options.size((40_000, 50_000), quick=(300, 300))
    positions, values = along_normals(*lumpy_ball(count, rng), 0.005)
    # Half of the queries are on the true surface, where the field's value is its error.
    queries = np.r_[lumpy_ball(half, rng)[0], rng.uniform(-1.2, 1.2, (half, 3))]

    def ours():
        return GPIS(ThinPlate(), 1e-6).fit(positions, values).mean(queries)

    def peer(tolerance):
        stop = config.FittingAccuracy(tolerance, config.FittingAccuracyType.Relative)
        settings = config.InterpolantSettings(config.RBFKernelType.Linear, fitting_accuracy=stop)
        return RBFInterpolator(positions, values[:, None], settings).evaluate(queries).ravel()

    ours()  # compiles
    runs = {
        "amodal": ours,
        "ferreus_rbf, default tolerance 1e-6": lambda: peer(1e-6),
        "ferreus_rbf, tolerance 1e-2": lambda: peer(1e-2),
    }
    for name, run in runs.items():
        timing = timed(run, repeats=options.size(2, quick=1))
        error = np.sqrt(np.mean(timing.answer[:half] ** 2))
        print(f"{name:36} {timing}, rms error {error:.1e}", flush=True)


def variance(options):
    from gpytoolbox import stochastic_poisson_surface_reconstruction as poisson

    count, side = options.size((10_000, 40), quick=(300, 10))
    points, normals = lumpy_ball(count, np.random.default_rng(0))
    ticks = np.linspace(-1.5, 1.5, side)
    grid = np.stack(np.meshgrid(ticks, ticks, ticks), axis=-1).reshape(-1, 3)
    layout = {"gs": np.full(3, side), "h": np.full(3, 3 / (side - 1)), "corner": np.full(3, -1.5)}

    def ours():
        field = GPIS(ThinPlate(), 1e-4).fit(*along_normals(points, normals))
        return field.mean_and_variance(grid)

    def peer(modes):
        return poisson(points, normals, output_variance=True, solve_subspace_dim=modes, **layout)

    print(f"{'amodal':36} {timed(ours, repeats=options.repeats)}")
    for modes in options.size([300, 1000], quick=[30]):
        print(f"{f'gpytoolbox, {modes} modes':36} {timed(peer, modes)}", flush=True)


def measured(task, count):
    points, normals = lumpy_ball(count, np.random.default_rng(0))

    def fit():
        field = GPIS(ThinPlate(), 1e-6).fit(*along_normals(points, normals))
        return np.abs(field.mean(points)).mean()

    def complete():
        best = amodal.complete(amodal.Scan(points), method="gpis", up="+z", units="m").best
        return np.median(KDTree(points).query(best.vertices)[0])

    timing = timed({"fit": fit, "complete": complete}[task])
    return f"{timing}, peak {peak_gb():.2f} GB, off the points by {timing.answer:.1e}"


def growth(options):
    for task in ("fit", "complete"):
        for count in options.size([10_000, 100_000, 1_000_000], quick=[300]):
            print(f"{task:8} {count:9,}", in_fresh_process(measured, task, count))


def command(options):
    """From file to mesh, for the Stanford bunny if AMODAL_TEST_DATA has it, or half a ball."""
    import open3d  # noqa: F401 (so that its absence is told as for the other parts)

    with tempfile.TemporaryDirectory() as name:
        scan = Path(os.environ.get("AMODAL_TEST_DATA", name), "scans/bunny/bun000.ply")
        if options.quick or not scan.exists():
            points = 0.07 * lumpy_ball(options.size(80_000, quick=600), np.random.default_rng(0))[0]
            scan = saved(points[points[:, 2] > 0], Path(name, "ball.ply"))
        out, seconds = Path(name, "mesh.ply"), partial(command_seconds, repeats=options.repeats)
        ours = [*AMODAL, "complete", scan, "-o", out, "--method", "gpis", "--overwrite"]
        peer = [sys.executable, "-c", POISSON_SCRIPT, scan, out, str(options.size(8, quick=4))]
        print(f"{scan.name}: amodal {seconds(ours):.2f} s, Open3D script {seconds(peer):.2f} s")
