"""The generated scans that several parts time."""

from pathlib import Path

import numpy as np
import trimesh
from measuring import Options

from amodal.scenes import Library, demo_scene, draw_scene


def room(options: Options) -> np.ndarray:
    """The demo's 24 m² room, of 99,000 points; or one corner of it."""
    points = demo_scene(0).scan
    return options.size(points, quick=points[(points < 1.2).all(axis=1)])


def chair(options: Options) -> np.ndarray:
    """A lone piece of furniture, seen from one side."""
    library = Library.build([], generated=1, seed=1)
    points = draw_scene(library, np.random.default_rng(0), kind="object").scan
    return options.size(points, quick=points[::10])


def saved(points: np.ndarray, path: Path) -> Path:
    trimesh.PointCloud(points).export(path)
    return path
