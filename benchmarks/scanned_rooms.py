"""Rooms with known truth that were scanned from a few positions, for next_views and collisions."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal.scenes import Library, draw_scene
from amodal.scenes.raster import cast
from amodal.scenes.scanning.scanners import sweep_rays

ALL_ROUND = (-np.pi / 2, np.pi / 2)


@dataclass(frozen=True)
class Room:
    name: str
    triangles: np.ndarray
    truth: np.ndarray  # points on the true surface, with the floor whole
    scan: np.ndarray
    sensors: np.ndarray

    def completed(self, with_sensors: bool) -> amodal.Result:
        scan = amodal.Scan(self.scan, sensors=self.sensors if with_sensors else None)
        return amodal.complete(scan, units="m", up="+z")

    def sweep(self, eye: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """What a scanner that sees all round hits."""
        rays = sweep_rays(count, ALL_ROUND, None, rng)
        reach = cast(self.triangles, eye.astype(np.float32), rays)[0]
        return eye + (rays * reach[:, None])[np.isfinite(reach)]

    def with_sweep(self, eye: np.ndarray, points: np.ndarray) -> "Room":
        sensors = np.vstack([self.sensors, np.tile(eye, (len(points), 1))])
        return replace(self, scan=np.vstack([self.scan, points]), sensors=sensors)

    def in_sight(self, eye: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return cast(self.triangles, eye.astype(np.float32), positions - eye)[0] >= 1

    def positions(self, count: int, heights: tuple[float, float], rng: np.random.Generator):
        """Anywhere over the floor, furniture or not."""
        floor = self.truth[self.truth[:, 2] < np.quantile(self.truth[:, 2], 0.01) + 0.04]
        return rng.choice(floor, count) + rng.uniform(*heights, (count, 1)) * [0, 0, 1]

    def viewpoints(self, count: int, heights: tuple[float, float], rng: np.random.Generator):
        """Positions 20 cm clear of everything, and not shut in a cupboard."""
        positions = self.positions(20 * count, heights, rng)
        found = []
        for eye in positions[KDTree(self.truth).query(positions)[0] > 0.2]:
            if np.median(np.linalg.norm(self.sweep(eye, 200, rng) - eye, axis=1)) > 0.7:
                found.append(eye)
            if len(found) == count:
                break
        return np.array(found)


def arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "cases",
        nargs="?",
        type=Path,
        help="a folder for each room, with scan.ply, mesh.ply, and truth.npz that holds `points` "
        "and `scan_sensors`; by default rooms are generated",
    )
    parser.add_argument("--rooms", type=int, default=8)
    parser.add_argument("--sensors", action="store_true", help="tell amodal where the sensor stood")
    return parser


def rooms(cases: Path | None, count: int) -> Iterator[Room]:
    if cases is None:
        library = Library.build([], generated=12, seed=1)
        for seed in range(count):
            scene = draw_scene(library, np.random.default_rng(seed), kind="sweeps")
            yield Room(str(seed), scene.triangles, scene.points, scene.scan, scene.sensors)
        return
    for case in sorted(cases.iterdir())[:count]:
        triangles = np.array(trimesh.load_mesh(case / "mesh.ply").triangles, np.float32)
        truth, scan = np.load(case / "truth.npz"), amodal.read(case / "scan.ply").points
        yield Room(case.name, triangles, truth["points"], scan, truth["scan_sensors"])
