"""Learning from scans with no truth: a part of each is the input, and all of it the target."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from amodal.errors import InputError
from amodal.geometry.free_space import seen_empty
from amodal.scan import level, read
from amodal.scan.reading import READERS
from amodal.scenes import Scene, SceneSettings, layout_of
from amodal.scenes.datasets.scannet import MESH
from amodal.scenes.draw import any_pose
from amodal.scenes.scanning.scanners import Returns, cut_holes
from amodal.scenes.space import Space
from amodal.training.data.examples import OCCUPIED, SIDE_UNKNOWN, UNKNOWN, Example, make_example
from amodal.training.settings import ScanSettings

_LONGEST = 20.0  # metres; of a longer scan, each example takes a part
_BY_VIEWPOINT = 0.85  # the share of examples that hide viewpoints, where there are several
_WELL_SCANNED = 18 / 125  # of a 5³ block: most of a plane that crosses it


@dataclass(frozen=True)
class Scans:
    scans: list[Returns]  # level, and in metres
    skipped: tuple[str, ...]

    @staticmethod
    def open(settings: ScanSettings) -> "Scans":
        """Each file or subfolder of depth images is one scan."""
        folder = Path(settings.folder)
        if layout_of(folder)[0] == "ScanNet":
            paths = list(folder.rglob(f"*{MESH}"))
        else:
            paths = [p for p in folder.iterdir() if p.is_dir() or p.suffix.lower() in READERS]
        scans, skipped = [], []
        for path in sorted(paths):
            try:
                scan = level(read(path), settings.units, settings.up)
            except InputError as error:
                skipped.append(str(error))
                continue
            points = scan.points.astype(np.float32)
            sensors = None if scan.sensors is None else scan.sensors.astype(np.float32)
            scans.append(Returns(points, np.zeros(len(points), np.int32), sensors))
        if not scans:
            raise InputError("; ".join([f"{folder}: it holds no usable scan", *skipped[:1]]))
        return Scans(scans, tuple(skipped))

    def example(self, voxel: float, settings: SceneSettings, rng: np.random.Generator) -> Example:
        whole, pose = self.scans[rng.integers(len(self.scans))], any_pose("holes", settings, rng)
        if np.ptp(whole.points, axis=0).max() > _LONGEST:
            whole = _ball(whole, _LONGEST / 4, rng)
        whole = whole.moved(pose)
        part, triangles = _part(whole, rng), np.empty((0, 3, 3), np.float32)
        furniture = np.zeros(len(whole.points), bool)
        scene = Scene(
            triangles,
            whole.points,
            whole.faces,
            furniture,
            part.points,
            part.sensors,
            "holes",
            Space(),
        )
        example = make_example(scene, voxel, rng, chained=False)
        unknown = ~_judged(whole, example, voxel) * np.uint8(UNKNOWN)
        return replace(example, labels=example.labels | unknown | np.uint8(SIDE_UNKNOWN))


def _part(whole: Returns, rng: np.random.Generator) -> Returns:
    """What a few neighbouring sensors saw, or one ball of it, or all but some balls.

    The first is preferred: only it hides what a scan really lacks, the far sides of things.
    """
    if whole.sensors is not None and rng.random() < _BY_VIEWPOINT:
        along = (whole.sensors * rng.normal(size=3)).sum(1)
        kept = along <= np.sort(along)[int(rng.uniform(0, 0.4) * len(along))]
        if 0.03 < kept.mean() < 0.9:
            return whole.where(kept)
    length = np.ptp(whole.points, axis=0).max()
    if rng.random() < 0.3:
        return _ball(whole, rng.uniform(0.2, 0.5) * length, rng)
    return cut_holes(whole, rng.uniform(0.15, 0.3) * min(length, 2), rng.uniform(0.3, 0.8), 20, rng)


def _ball(scan: Returns, radius: float, rng: np.random.Generator) -> Returns:
    return scan.where(np.linalg.norm(scan.points - rng.choice(scan.points), axis=1) < radius)


def _judged(whole: Returns, example: Example, voxel: float) -> np.ndarray:
    """The voxels that hold a point, were seen through, or lie just off a well-scanned surface."""
    occupied = example.labels & OCCUPIED > 0
    beside = ndimage.uniform_filter(occupied.astype(np.float32), 5) >= _WELL_SCANNED
    if whole.sensors is None:
        return occupied | beside
    empty = seen_empty(whole.points, whole.sensors, example.corner, occupied.shape, voxel)
    return occupied | empty | beside & ndimage.maximum_filter(empty, 3)
