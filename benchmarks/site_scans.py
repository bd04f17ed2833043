"""Small simulated scans of the generated sites, for fitting and measuring the finding of up."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from sites import SITES, Site, log_uniform
from solids import areas, box, sample

from amodal.scan import Scan, Source
from amodal.scenes import Library, draw_scene
from amodal.scenes.raster import cast
from amodal.scenes.scanning.scanners import sweep_rays

TRAINING_KINDS = {"rooms with holes": "holes", "swept rooms": "sweeps", "parts of rooms": "frames"}
KINDS = (*SITES, *TRAINING_KINDS)
FOOT = 0.3048
TO_Y_UP = Rotation.from_euler("x", -90, degrees=True)


class Case(NamedTuple):
    scan: Scan
    up: np.ndarray
    has_floor: bool

    def turned(self, turn: Rotation) -> "Case":
        sensors = None if self.scan.sensors is None else turn.apply(self.scan.sensors)
        scan = Scan(turn.apply(self.scan.points), sensors=sensors)
        return Case(scan, turn.apply(self.up), self.has_floor)


def generator(seed: int, kind: str, index: int) -> np.random.Generator:
    return np.random.default_rng([seed, *kind.encode(), index])


@cache
def library(seed: int) -> Library:
    return Library.build([], 64, seed)


def draw_case(seed: int, kind: str, index: int) -> Case:
    """A scan with +Z up. Most follow the axes, where a wall is most easily taken for a floor."""
    rng = generator(seed, kind, index)
    count = int(log_uniform(4000, 60_000, rng))
    if kind in TRAINING_KINDS:
        scene = draw_scene(library(seed), rng, kind=TRAINING_KINDS[kind])
        rows = rng.permutation(len(scene.scan))[:count]
        points, sensors = scene.scan[rows], None if scene.sensors is None else scene.sensors[rows]
        has_floor = np.mean(np.abs(points[:, 2] - scene.points[:, 2].min()) < 0.15) > 0.05
    else:
        points = np.empty((0, 3))
        while len(points) < 1000:  # a viewpoint may have fallen inside a cupboard
            site = SITES[kind](rng)
            points, sensors = survey(site, count, rng)
        has_floor = site.has_floor
    scan = Scan(points, sensors=sensors if rng.random() < 0.25 else None)
    heading = 90 * rng.integers(4) if rng.random() < 0.7 else rng.uniform(0, 360)
    turn = Rotation.from_euler("z", heading, degrees=True)
    return Case(scan, np.array([0.0, 0.0, 1.0]), bool(has_floor)).turned(turn)


def survey(site: Site, count: int, rng: np.random.Generator):
    """Points and their sensors: from every surface, or from those that the viewpoints see."""
    triangles, scale = site.triangles.astype(np.float32), np.sqrt(areas(site.triangles).sum())
    noise = min(scale * log_uniform(1e-4, 2e-3, rng), 0.03)
    if rng.random() < 0.3:
        return sample(site.triangles, count, rng) + rng.normal(0, noise, (count, 3)), None
    aimed, each = site.around or rng.random() < 0.3, count // len(site.viewpoints)
    field = np.radians([(-90, 90), (-90, 90), (-60, 90), (-45, 45)][rng.integers(4)])
    points, sensors = [np.empty((0, 3))], [np.empty((0, 3))]
    for eye in site.viewpoints:
        if aimed:
            rays = sample(site.triangles, each, rng) - eye
        else:
            rays = sweep_rays(each, field, None, rng)
        reach = cast(triangles, eye.astype(np.float32), rays)[0]
        hits = rays[np.isfinite(reach)] * reach[np.isfinite(reach), None]
        if len(hits) and np.median(np.linalg.norm(hits, axis=1)) > min(1, scale / 10):
            points.append(eye + hits + rng.normal(0, noise, hits.shape))
            sensors.append(np.broadcast_to(eye, hits.shape))
    return np.concatenate(points), np.concatenate(sensors)


def draw_view(seed: int, index: int) -> Case:
    """One depth frame in its camera's axes: X right, Y down and Z ahead."""
    rng = generator(seed, "views", index)
    while True:
        kind = rng.choice(["rooms", "halls", "tabletops", "wall"], p=[0.6, 0.05, 0.2, 0.15])
        site = on_a_wall(rng) if kind == "wall" else SITES[kind](rng)
        eye, heading, pitch = site.viewpoints[0], rng.uniform(0, 360), rng.normal(20, 17)
        if site.around:
            x, y, z = sample(site.triangles, 50, rng).mean(axis=0) - eye
            heading, pitch = np.degrees([np.arctan2(-x, y), np.arctan2(-z, np.hypot(x, y))])
        roll = rng.normal(0, 5) + 90 * (rng.random() < 0.03)
        pose = Rotation.from_euler("ZXZ", [heading, -90 - pitch, roll], degrees=True)
        width, half = rng.integers(70, 200), rng.uniform(0.45, 0.8)
        x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-0.75, 0.75, width * 3 // 4))
        rays = np.column_stack([half * x.ravel(), half * y.ravel(), np.ones(x.size)])
        depths = cast(site.triangles.astype(np.float32), eye.astype("f4"), pose.apply(rays))[0]
        seen = depths < 10
        if seen.sum() > 1000 and np.median(depths) > 0.3:
            break
    depths = depths[seen] + depths[seen] ** 2 * rng.normal(0, rng.uniform(0, 0.002), seen.sum())
    source = Source(up=(0.0, -1.0, 0.0), forward=(0.0, 0.0, 1.0))
    sensor = np.zeros(3) if rng.random() < 0.6 else None
    scan = Scan(rays[seen] * depths[:, None], sensors=sensor, source=source)
    return Case(scan, pose.inv().apply([0, 0, 1]), True)


def on_a_wall(rng: np.random.Generator) -> Site:
    """Shelves, pictures or screens before a wall, which look much like things on a floor."""
    lows = rng.uniform((-0.7, -0.5, -0.5), (0.3, -0.05, 0.2), (rng.integers(1, 4), 3))
    things = [box(low, low + rng.uniform((0.2, 0.02, 0.1), (0.9, 0.4, 0.6))) for low in lows]
    eye = rng.uniform((-0.6, -2.2, -0.1), (0.6, -0.9, 0.6), (1, 3))
    return Site(np.concatenate([box((-2, 0, -1.3), (2, 0.1, 1.3)), *things]), eye, around=True)
