from dataclasses import replace

import numpy as np
import pytest
import trimesh

from amodal import Result, Scan
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.result.record import Record, Run
from amodal.scan import level

RUN = Run("gpis", "it was asked for", 0.05, 0, None, None, 0.0, None, 0.1, "0.1.0")


def _ball(offset=(0, 0, 0), scale=1.0, up="+z", samples=2, sensor=None, crs=(), inputs=()):
    """A ball 1 m across, exactly completed from its +X half, which is red above and green below.

    `offset` and `sensor` are in the scan's units, of which each is `scale` metres.
    """
    directions = np.asarray(trimesh.creation.icosphere(5).vertices)
    seen = directions[directions[:, 0] > 0]
    colors = np.where(seen[:, 2:] > 0, [200, 30, 30], [30, 200, 30]).astype(np.uint8)
    scan = level(Scan(seen / 2 / scale + offset, colors, sensors=sensor), scale, up)

    shape = trimesh.creation.icosphere(3)
    vertices = scan.frame.to_level(shape.vertices / 2 / scale + offset).astype(np.float32)
    confidence = np.clip(1 + shape.vertices[:, 0], 0, 1).astype(np.float32)
    best = Mesh(vertices, np.array(shape.faces, np.int32), confidence)
    drawn = tuple(replace(best, vertices=vertices + 0.001 * (n + 1)) for n in range(samples))

    radius = np.linalg.norm(np.moveaxis(np.indices((65, 65, 65)), 0, -1) / 40 - 0.8, axis=-1)
    surface = np.clip(1.5 - np.abs(radius - 0.5) / 0.05, 0, 1).astype(np.float16)
    origin = scan.frame.to_level(offset) - 0.8
    volume = Volume(origin, 1 / 40, surface, (radius < 0.5).astype(np.float16), radius < 0.75)
    return Result(Record(scan, Estimate(best, drawn, volume, 0.03, ("A note.",)), RUN, crs, inputs))


@pytest.fixture(scope="session")
def ball():
    return _ball
