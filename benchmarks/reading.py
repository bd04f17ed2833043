"""Reading and levelling."""

import tempfile
from pathlib import Path

import laspy
import numpy as np
from measuring import Options, in_fresh_process, peak_gb, timed

from amodal.scan import Scan, level, read

MILLION = 1_000_000
FILES = {  # and how Open3D is to write each
    "binary.ply": {},
    "text.ply": {"write_ascii": True},
    "binary.pcd": {},
    "compressed.pcd": {"compressed": True},
    "text.xyz": {},
}


def bare_room(count, rng, size=(5.0, 4.0, 2.6)):
    """Noisy points on a floor and four walls."""
    points = rng.random((count, 3))
    side = rng.integers(5, size=count)
    points[np.arange(count), side // 2] = side % 2
    return points * size + rng.normal(0, 0.002, points.shape)


def formats(options: Options) -> None:
    import open3d
    import trimesh

    for count in options.size([15_000, MILLION], quick=[1000]):
        points = bare_room(count, np.random.default_rng(0))
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        print(f"{f'{count:,} points, ms':22}   amodal   Open3D  trimesh")
        with tempfile.TemporaryDirectory() as folder:
            for name, how in FILES.items():
                open3d.io.write_point_cloud(path := f"{folder}/{name}", cloud, **how)
                readers = [read, open3d.io.read_point_cloud] + [trimesh.load] * ("pcd" not in name)
                times = (timed(reader, path, repeats=options.repeats).wall for reader in readers)
                print(f"{name:22}", *(f"{1000 * seconds:8.1f}" for seconds in times), flush=True)


def levelling(options: Options) -> None:
    for count in options.size([15_000, 100_000, MILLION], quick=[1000]):
        scan = Scan(bare_room(count, np.random.default_rng(0)))
        print(f"{count:9,} points {1000 * timed(level, scan, repeats=5).wall:6.1f} ms")


def large_laz(options: Options) -> None:
    rng, at_once = np.random.default_rng(0), options.size(MILLION, quick=1000)
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.scales = [0.001] * 3
    for chunks in options.size([50, 100], quick=[50]):
        with tempfile.TemporaryDirectory() as folder:
            with laspy.open(path := Path(folder, "large.laz"), "w", header=header) as file:
                for _ in range(chunks):
                    chunk = laspy.ScaleAwarePointRecord.zeros(at_once, header=header)
                    points = bare_room(at_once, rng, (28, 20, 4))
                    chunk.x, chunk.y, chunk.z = points[points[:, 0].argsort()].T
                    chunk.red = chunk.green = chunk.blue = np.full(at_once, 30_000)
                    file.write_points(chunk)
            print(f"{chunks * at_once:,} points, {path.stat().st_size / 1e6:.0f} MB")
            print(in_fresh_process(read_and_level, path))


def read_and_level(path: Path) -> str:
    reading = timed(read, path)
    return f"read {reading}; level {timed(level, reading.answer)}; peak {peak_gb():.2f} GB"
