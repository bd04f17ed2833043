"""A live map: adding a frame beside Open3D's TSDF, and completing again after one frame."""

from dataclasses import replace

import numpy as np
from measuring import Options, timed
from scipy.spatial import KDTree

import amodal
from amodal.scenes import demo_scene
from amodal.scenes.raster import cast

NOISE = 0.0015  # metres at a depth of one metre, growing with its square
PITCH = np.array([5.6, 4.4, 0])  # between rooms


def frames(count: int, width: int, turn: float = 2 * np.pi):
    """Millimetres, intrinsics and pose of a camera that walks round the demo's room."""
    triangles, rng = demo_scene().triangles, np.random.default_rng(0)
    height, focal = width * 3 // 4, 0.82 * width
    lens = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
    rays = np.ones((height * width, 3))
    rays[:, :2] = (np.indices((height, width))[::-1].reshape(2, -1).T - lens[:2, 2]) / focal
    for angle in np.linspace(0, turn, count, endpoint=False):
        level = np.array([np.cos(angle), np.sin(angle), 0])
        right, ahead = np.cross(level, [0, 0, 1]), 0.94 * level - [0, 0, np.sqrt(1 - 0.94**2)]
        pose = np.eye(4)
        pose[:3] = np.c_[right, np.cross(ahead, right), ahead, [2.7, 2.1, 1.5] - 0.6 * level]
        depth = cast(triangles, pose[:3, 3], rays @ pose[:3, :3].T)[0].reshape(height, width)
        depth = np.nan_to_num(depth, posinf=0)
        depth += NOISE * depth**2 * rng.standard_normal(depth.shape)
        yield np.rint(1000 * depth).astype(np.uint16), lens, pose


def adding(options: Options) -> None:
    import open3d

    shots = list(frames(options.size(30, quick=3), options.size(640, quick=80), turn=np.pi / 2))
    tensor, floats = open3d.core.Tensor, (open3d.core.float32,) * 2
    amodal.Map().add(amodal.Scan.from_depth(*shots[0]))  # loads the kernels
    print("median CPU milliseconds a frame\ncell   from_depth  Map.add  VoxelBlockGrid")
    for cell in (0.01, 0.02):
        live, times = amodal.Map(cell), []
        grid = open3d.t.geometry.VoxelBlockGrid(("tsdf", "weight"), floats, (1, 1), cell, 16, 8000)

        def integrate(*frame, grid=grid):
            grid.integrate(grid.compute_unique_block_coordinates(*frame), *frame)

        for depth, lens, pose in shots:
            reading = timed(amodal.Scan.from_depth, depth, lens, pose)
            image = open3d.t.geometry.Image(tensor(depth))
            frame = image, tensor(lens), tensor(np.linalg.inv(pose)), 1000.0, 6.0, 4.0
            ours, theirs = timed(live.add, reading.answer), timed(integrate, *frame)
            times.append((reading.cpu, ours.cpu, theirs.cpu))
        print("{:.2f} {:12.1f} {:8.1f} {:15.1f}".format(cell, *1000 * np.median(times, axis=0)))


def maps(options: Options) -> None:
    adding(options)
    updating(options)


def updating(options: Options) -> None:
    scans = [amodal.Scan.from_depth(*shot) for shot in frames(10, options.size(240, quick=40))]
    # The frame that comes last is the only one to look this way, so much of it is new.
    last, rooms = scans[2], options.size(10, quick=2)
    del scans[1:4]

    def building(count: int) -> amodal.Map:
        live = amodal.Map(0.02)
        for shift in (PITCH * [room % 5, room // 5, 0] for room in range(count)):
            for scan in scans:
                live.add(replace(scan, points=scan.points + shift, sensors=scan.sensors + shift))
        return live

    def complete(live: amodal.Map) -> amodal.Result:
        return live.complete(samples=1, device=options.device)

    complete(building(1))  # loads the model and kernels
    print(f"one room: {timed(complete, building(1))}")
    live, again = building(rooms), building(rooms)
    stale = complete(live)
    middle = PITCH * [min(2, rooms - 1), 0, 0]
    last = replace(last, points=last.points + middle, sensors=last.sensors + middle)
    live.add(last)
    again.add(last)
    updated, afresh = timed(complete, live), timed(complete, again)
    print(f"{rooms} rooms after one frame: {updated}\n{rooms} rooms afresh: {afresh}")
    print("within 2.5 cm and 5 cm of completing afresh, in the frame's room (F-score):")
    for name, result in (("updated", updated.answer), ("before the frame", stale)):
        print(f"  {name}: {agreement(result, afresh.answer, middle)}")


def agreement(one: amodal.Result, other: amodal.Result, corner: np.ndarray) -> str:
    meshes = (result.record.estimate.best.vertices for result in (one, other))
    a, b = (r.record.scan.frame.to_scan(v) for r, v in zip((one, other), meshes, strict=True))
    shares = []
    for points, others in ((a, b), (b, a)):
        inside = ((points > corner - 0.1) & (points < corner + PITCH))[:, :2].all(axis=1)
        gaps = KDTree(others, balanced_tree=False).query(points[inside][::5])[0]
        shares.append((gaps[:, None] < [0.025, 0.05]).mean(axis=0))
    return ", ".join(f"{score:.3f}" for score in 2 / (1 / shares[0] + 1 / shares[1]))
