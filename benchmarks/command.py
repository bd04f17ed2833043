"""Whole commands, from the start of the interpreter to its exit."""

import sys
import tempfile
from pathlib import Path

from inputs import chair, room, saved
from measuring import AMODAL, Options, command_seconds

POISSON_SCRIPT = """
import sys, open3d
cloud = open3d.io.read_point_cloud(sys.argv[1])
cloud.estimate_normals()
cloud.orient_normals_towards_camera_location(cloud.get_center())
mesh, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, int(sys.argv[3]))
open3d.io.write_triangle_mesh(sys.argv[2], mesh)
"""


def our_commands(folder: Path, options: Options) -> dict[str, list]:
    large, small = (saved(scan(options), folder / f"{scan.__name__}.ply") for scan in (room, chair))
    complete = [*AMODAL, "complete", "--overwrite", "--device", options.device]
    whole, mesh = ["-o", folder / "out"], ["-o", folder / "best.ply", "--samples", "0"]
    lines = {
        "info, room": [*AMODAL, "info", large],
        "complete, room": [*complete, large, *whole],
        "complete, room, best guess alone": [*complete, large, *mesh],
        "complete, chair": [*complete, small, *whole],
        "complete, chair, GPIS": [*complete, small, *whole, "--method", "gpis"],
    }
    return dict(list(lines.items())[: options.size(None, quick=2)])


def warm(options: Options) -> None:
    import open3d  # noqa: F401 (so that its absence is told as for the other parts)

    with tempfile.TemporaryDirectory() as name:
        folder, depth = Path(name), str(options.size(8, quick=4))
        files = folder / "room.ply", folder / "poisson.ply"
        lines = {
            "import typer": [sys.executable, "-c", "import typer"],
            "--help": [*AMODAL, "--help"],
            "Open3D script, room": [sys.executable, "-c", POISSON_SCRIPT, *files, depth],
            **our_commands(folder, options),
        }
        print(f"seconds, best of {options.repeats}")
        for label, line in lines.items():
            print(f"{label:34}{command_seconds(line, options.repeats):6.2f}", flush=True)


def first_run(options: Options) -> None:
    """Each command starts with no compiled kernels, as it would just after an install."""
    labels = options.size(["complete, room", "complete, chair, GPIS"], quick=["info, room"])
    with tempfile.TemporaryDirectory() as name:
        lines = our_commands(Path(name), options)
        print("seconds, with every kernel to compile")
        for number, label in enumerate(labels):
            seconds = command_seconds(lines[label], NUMBA_CACHE_DIR=f"{name}/kernels-{number}")
            print(f"{label:34}{seconds:6.2f}", flush=True)
