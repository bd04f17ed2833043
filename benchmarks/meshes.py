"""How light, how well marked and how well coloured the meshes are.

python benchmarks/meshes.py                        the demo room, simplified beside the peers
python benchmarks/meshes.py SCAN... [--ball 0.1]   twenty balls cut from each coloured scan
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import fast_simplification
import numpy as np
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal.geometry.meshes.bvh import BVH
from amodal.geometry.meshes.mesh import Mesh
from amodal.result.finishing.finisher import Finisher
from amodal.scan.scan import select
from amodal.scenes import demo_scene


def simplifying(result: amodal.Result) -> None:
    import open3d

    finisher, full = Finisher(result.record, result.support), result.record.estimate.best
    painted, count = finisher.painted(full), len(result.best.faces)
    vectors = open3d.utility
    theirs = open3d.geometry.TriangleMesh(
        vectors.Vector3dVector(full.vertices.astype(float)), vectors.Vector3iVector(full.faces)
    )

    def ours() -> tuple[np.ndarray, np.ndarray]:
        light = finisher.lightened(painted).mesh
        return light.vertices, light.faces

    def by_open3d() -> tuple[np.ndarray, np.ndarray]:
        light = theirs.simplify_quadric_decimation(count)
        return np.array(light.vertices), np.array(light.triangles)

    tools: dict[str, Callable[[], tuple[np.ndarray, np.ndarray]]] = {
        "amodal": ours,
        "fast-simplification": lambda: fast_simplification.simplify(
            full.vertices, full.faces, target_count=count
        ),
        "Open3D": by_open3d,
    }
    print(f"From {len(full.faces):,} faces")
    for name, tool in tools.items():
        started = time.process_time()
        vertices, faces = tool()
        seconds = time.process_time() - started
        gaps = 1000 * BVH(Mesh(vertices, faces, vertices[:, 0])).distance(full.vertices)
        errors = f"mean {gaps.mean():.2f} mm, largest {gaps.max():.1f} mm"
        print(f"{name:20} {len(faces):7,} faces in {seconds:.2f} core-seconds; {errors}")


def with_holes(scan: amodal.Scan, ball: float) -> tuple[amodal.Scan, np.ndarray, np.ndarray]:
    """The scan that is left, which points were cut, and the balls' centres."""
    centres = scan.points[np.random.default_rng(0).choice(len(scan.points), 20)]
    cut = KDTree(centres).query(scan.points)[0] < ball / 2
    parts = ("points", "colors", "normals", "sensors")
    return (
        replace(scan, **{name: select(getattr(scan, name), ~cut) for name in parts}),
        cut,
        centres,
    )


def judge(scan: amodal.Scan, ball: float, best: amodal.Surface) -> str:
    """Colour errors are mean distances in RGB, at the points that were cut."""
    left, cut, centres = with_holes(scan, ball)
    observed = best.observed[KDTree(centres).query(best.vertices)[0] < ball / 4]
    mesh, points = best.to_trimesh(), scan.points[cut]
    feet, _, faces = trimesh.proximity.closest_point(mesh, points[:: 1 + len(points) // 2000])
    weights = trimesh.triangles.points_to_barycentric(mesh.triangles[faces], feet)
    rows = np.flatnonzero(cut)[:: 1 + len(points) // 2000]
    guesses = {
        "ours": np.einsum("nc,ncd->nd", weights, best.colors[best.faces[faces]]),
        "nearest point": left.colors[KDTree(left.points).query(scan.points[rows])[1]],
        "mean colour": left.colors.mean(axis=0),
    }
    errors = ", ".join(
        f"{name} {np.linalg.norm(guess - scan.colors[rows].astype(float), axis=1).mean():.1f}"
        for name, guess in guesses.items()
    )
    return f"{observed.sum()} of {len(observed)} central vertices observed; colour error: {errors}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scans", nargs="*", type=Path, help="clouds in metres")
    parser.add_argument("--ball", type=float, default=0.1, help="its diameter")
    given = parser.parse_args()
    for path in given.scans:
        scan = amodal.read(path)
        best = amodal.complete(with_holes(scan, given.ball)[0], samples=0).best
        print(f"{path.name}: {judge(scan, given.ball, best)}", flush=True)
    if not given.scans:
        scene = demo_scene()
        room = amodal.Scan(scene.scan, sensors=scene.sensors)
        simplifying(amodal.complete(room, samples=0, units="m", up="+z"))


if __name__ == "__main__":
    main()
