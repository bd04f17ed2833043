"""Time reading and levelling on a generated room.

python benchmarks/reading.py              # each format against Open3D and trimesh, then `level`
python benchmarks/reading.py --laz 50     # time and peak memory for a LAZ of 50 million points
python benchmarks/reading.py --up 200     # how often up is found, on 200 scenes of each kind
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import laspy
import numpy as np
from scipy.spatial.transform import Rotation

from amodal.scan import Scan, level, read

MILLION = 1_000_000
MEASURE = """
import resource, sys, time
from amodal.scan import level, read
start = time.perf_counter()
scan = read(sys.argv[1])
middle = time.perf_counter()
print(*level(scan).findings.notes, sep="\\n")
usage = resource.getrusage(resource.RUSAGE_SELF)
peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
print(f"read {middle - start:.1f} s, level {time.perf_counter() - middle:.1f} s,",
      f"CPU {usage.ru_utime + usage.ru_stime:.1f} s, peak {peak:.2f} GB")
"""


def room(count, rng, size=(5.0, 4.0, 2.6)):
    """Noisy points on a floor and four walls."""
    points = rng.random((count, 3))
    side = rng.integers(5, size=count)
    points[np.arange(count), side // 2] = side % 2
    return points * size + rng.normal(0, 0.002, points.shape)


def best_ms(call, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def formats(folder, rng):
    import open3d
    import trimesh

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(room(MILLION, rng)))
    files = {
        "binary.ply": {},
        "text.ply": {"write_ascii": True},
        "binary.pcd": {},
        "compressed.pcd": {"compressed": True},
        "text.xyz": {},
    }
    print("a million points    amodal   Open3D  trimesh (ms)")
    for name, options in files.items():
        open3d.io.write_point_cloud(path := str(folder / name), cloud, **options)
        readers = [read, open3d.io.read_point_cloud] + [trimesh.load] * ("pcd" not in name)
        print(f"{name:17}", *(f"{best_ms(partial(reader, path), 3):8.0f}" for reader in readers))


def levelling(rng):
    for count in (15_000, 100_000, MILLION):
        print(f"level, {count:,} points: {best_ms(partial(level, Scan(room(count, rng)))):.1f} ms")


def large_laz(path, millions, rng):
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.scales = [0.001] * 3
    with laspy.open(path, "w", header=header) as file:
        for _ in range(millions):
            chunk = laspy.ScaleAwarePointRecord.zeros(MILLION, header=header)
            points = room(MILLION, rng, (28, 20, 4))
            chunk.x, chunk.y, chunk.z = points[points[:, 0].argsort()].T
            chunk.red = chunk.green = chunk.blue = np.full(MILLION, 30_000)
            file.write_points(chunk)
    print(f"{millions} million points, {path.stat().st_size / 1e6:.0f} MB", flush=True)
    subprocess.run([sys.executable, "-c", MEASURE, path], check=True)


def up_found(count, rng):
    from amodal.scenes import Library, draw_scene

    library = Library.build([], 150, seed=1)
    print("within 4°   Z up   Y up  any attitude")
    for kind in ("holes", "sweeps", "frames", "object"):
        right = np.zeros(3)
        for _ in range(count):
            points = draw_scene(library, rng, kind=kind).scan
            turns = [Rotation.from_euler("x", angle, degrees=True) for angle in (0, -90)]
            for index, turn in enumerate([*turns, Rotation.random(random_state=rng)]):
                found = level(Scan(turn.apply(points))).findings.up
                right[index] += turn.apply([0, 0, 1]) @ found > np.cos(np.radians(4))
        print(f"{kind:9}", *(f"{share:6.1%}" for share in right / count))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--laz", type=int, metavar="MILLIONS")
    parser.add_argument("--up", type=int, metavar="SCENES")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        if args.laz:
            large_laz(Path(folder) / "large.laz", args.laz, rng)
        elif args.up:
            up_found(args.up, rng)
        else:
            formats(Path(folder), rng)
            levelling(rng)


if __name__ == "__main__":
    main()
