"""Time and memory of a whole cGCA completion, beside Open3D's screened Poisson.

python benchmarks/completion.py [rooms] [command] [buildings] [--device cpu]

Needs the bench extra. The scans are of generated rooms; each part prints a table.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import trimesh

import amodal
from amodal.scenes import Library, SceneSettings, demo_scene, draw_scene

PLAIN = SceneSettings(plain=1, ceilings=0)
POISSON_CELL = 0.03
POISSON_SCRIPT = """
import sys, open3d
cloud = open3d.io.read_point_cloud(sys.argv[1])
cloud.estimate_normals()
cloud.orient_normals_towards_camera_location(cloud.get_center())
mesh, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, depth=8)
open3d.io.write_triangle_mesh(sys.argv[2], mesh)
"""


def seconds(action, *arguments) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def complete(points: np.ndarray, samples: int, device: str) -> None:
    result = amodal.complete(points, samples=samples, units="m", up="+z", device=device)
    assert all(len(surface.observed) for surface in (result.best, *result.samples))


def poisson_seconds(points: np.ndarray) -> float:
    """Normals are left out of the time."""
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))
    cloud.estimate_normals()
    cloud.orient_normals_towards_camera_location(cloud.get_center())
    depth = min(8, round(np.log2(1.1 * np.ptp(points, axis=0).max() / POISSON_CELL)))
    return seconds(open3d.geometry.TriangleMesh.create_from_point_cloud_poisson, cloud, depth)


def rooms(device: str) -> None:
    library, rng = Library.build([], 100, seed=1), np.random.default_rng(1)
    scans = [draw_scene(library, rng, PLAIN, kind).scan for kind in ["holes", "sweeps"] * 4]
    complete(scans[0], 1, device)
    print("eight rooms, warm: mean seconds, and times Poisson's")
    poisson = statistics.mean(map(poisson_seconds, scans))
    print(f"  Poisson                  {poisson:6.2f}")
    for samples in (0, 1, 5):
        ours = statistics.mean(seconds(complete, scan, samples, device) for scan in scans)
        print(f"  best guess and {samples} samples {ours:6.2f} {ours / poisson:6.2f}")


def command(device: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scan, out = Path(folder, "room.ply"), Path(folder, "out")
        trimesh.PointCloud(demo_scene(0).scan).export(scan)
        ours = [sys.executable, "-m", "amodal"]
        lines = {
            "import typer": [sys.executable, "-c", "import typer"],
            "amodal --help": [*ours, "--help"],
            "Open3D script": [sys.executable, "-c", POISSON_SCRIPT, scan, out.with_suffix(".ply")],
            "amodal complete": [
                *ours,
                "complete",
                scan,
                "-o",
                out,
                "--overwrite",
                "--device",
                device,
            ],
        }
        print("whole commands on one room: best of three, in seconds")
        for name, line in lines.items():
            best = min(seconds(run_quietly, line) for _ in range(3))
            print(f"  {name:24} {best:6.2f}")


def run_quietly(line: list) -> None:
    subprocess.run(line, check=True, capture_output=True)


def buildings(device: str) -> None:
    print("rooms side by side, five samples: seconds, and peak GB")
    for rows, columns in [(1, 1), (2, 2), (5, 8)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            taken, peak = fresh.submit(building, rows, columns, device).result()
        print(f"  {rows * columns:3} rooms {taken:6.1f} {peak / 1e9:6.2f}")


def building(rows: int, columns: int, device: str) -> tuple[float, float]:
    room = demo_scene(0).scan
    complete(room[::20], 1, device)
    pitch = (np.ptp(room, axis=0) + 0.15) * [1, 1, 0]
    points = np.concatenate([room + pitch * [*place, 0] for place in np.ndindex(rows, columns)])
    taken = seconds(complete, points, 5, device)
    unit = 1 if sys.platform == "darwin" else 1024
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main() -> None:
    parts = {part.__name__: part for part in (rooms, command, buildings)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.device)


if __name__ == "__main__":
    main()
