"""A whole cGCA completion through the library, beside Open3D's screened Poisson."""

import os
import statistics
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from inputs import room
from measuring import Options, in_fresh_process, peak_gb, timed

import amodal
from amodal.scenes import Library, SceneSettings, draw_scene

PLAIN = SceneSettings(plain=1, ceilings=0)
POISSON_CELL = 0.03


def complete_seconds(points: np.ndarray, samples: int, device: str) -> float:
    def complete() -> None:
        result = amodal.complete(points, samples=samples, units="m", up="+z", device=device)
        assert all(len(surface.observed) for surface in (result.best, *result.samples))

    return timed(complete).wall


def poisson_seconds(points: np.ndarray) -> float:
    """Normals are left out of the time."""
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))
    cloud.estimate_normals()
    cloud.orient_normals_towards_camera_location(cloud.get_center())
    depth = min(8, round(np.log2(1.1 * np.ptp(points, axis=0).max() / POISSON_CELL)))
    poisson = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson
    with standard_error_closed():
        return timed(poisson, cloud, depth).wall


@contextmanager
def standard_error_closed() -> Iterator[None]:
    """Poisson's C++ can write thousands of warnings."""
    kept = os.dup(2)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def rooms(options: Options) -> None:
    library, rng = Library.build([], options.size(100, quick=8), seed=1), np.random.default_rng(1)
    kinds = options.size(["holes", "sweeps"] * 4, quick=["object"])
    scans = [draw_scene(library, rng, PLAIN, kind).scan for kind in kinds]
    cold = complete_seconds(scans[0], 1, options.device)
    print(f"the first call, which imports torch and loads the model and kernels: {cold:.2f} s")
    print(f"{len(scans)} scans, warm: mean seconds, and times Poisson's")
    poisson = statistics.mean(map(poisson_seconds, scans))
    print(f"Poisson                  {poisson:6.2f}")
    for samples in (0, 1, 5):
        ours = statistics.mean(complete_seconds(scan, samples, options.device) for scan in scans)
        print(f"best guess and {samples} samples {ours:6.2f} {ours / poisson:6.2f}", flush=True)


def buildings(options: Options) -> None:
    print("rooms side by side, five samples: seconds, and peak GB")
    for rows, columns in options.size([(1, 1), (2, 2), (5, 8)], quick=[(1, 2)]):
        seconds, peak = in_fresh_process(building, rows, columns, options)
        print(f"{rows * columns:3} rooms {seconds:6.1f} {peak:6.2f}")


def building(rows: int, columns: int, options: Options) -> tuple[float, float]:
    one = room(options)
    complete_seconds(one[::20], 1, options.device)
    pitch = (np.ptp(one, axis=0) + 0.15) * [1, 1, 0]
    points = np.concatenate([one + pitch * [*place, 0] for place in np.ndindex(rows, columns)])
    return complete_seconds(points, 5, options.device), peak_gb()
