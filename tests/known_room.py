"""A result that is known exactly, in a frame that is turned, moved and in millimetres.

Levelled, the room is 4 × 3 × 2.5 m from the origin. A wardrobe hides its far end from the sensor,
and a crate stands behind the wardrobe in the best guess and the first of three samples.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from amodal import Result, Scan
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.result.record import Record, Run
from amodal.scan import Frame, level
from amodal.scenes.raster import cast
from amodal.scenes.scanning.scanners import sweep_rays

ROOM = np.array([[0, 0, 0], [4, 3, 2.5]])
WARDROBE = np.array([[2.0, 0, 0], [2.6, 2.0, 2.3]])
CRATE = np.array([[3.2, 0.2, 0], [3.8, 0.8, 0.6]])
EYE = np.array([0.8, 1.0, 1.5])
FRAME = Frame(Rotation.from_euler("zx", [30, 90], True).as_matrix(), np.array([9e3, -2e3, 5]), 1e-3)


def depth_in(box, positions):
    """Signed distance to a box: negative within it."""
    out = np.abs(positions - box.mean(axis=0)) - np.ptp(box, axis=0) / 2
    return np.linalg.norm(out.clip(0), axis=-1) + out.max(axis=-1).clip(None, 0)


def mesh_of(*furniture):
    boxes = [trimesh.creation.box(bounds=box) for box in (ROOM, *furniture)]
    boxes[0].invert()
    whole = trimesh.util.concatenate(boxes)
    vertices, faces = trimesh.remesh.subdivide_to_size(whole.vertices, whole.faces, 0.2)
    confidence = np.where(vertices[:, 0] > 2.5, 0.3, 0.9)
    return Mesh(vertices.astype(np.float32), faces.astype(np.int32), confidence.astype(np.float32))


@cache
def known_room(sensors=True, name="room.ply"):
    crowded, bare = mesh_of(WARDROBE, CRATE), mesh_of(WARDROBE)
    rays = sweep_rays(60_000, (-np.pi / 2, np.pi / 2), None, np.random.default_rng(0))
    reach = cast(bare.vertices[bare.faces], EYE.astype(np.float32), rays)[0]
    points = EYE + (rays * reach[:, None])[np.isfinite(reach)]
    scan = level(Scan(points), "m", "+z")
    scan = replace(
        scan,
        points=points,
        colors=np.full(points.shape, (30, 160, 60), np.uint8),
        sensors=np.tile(EYE, (len(points), 1)) if sensors else None,
        frame=FRAME,
        findings=replace(scan.findings, floor=0.0, name=name),
    )

    origin = np.full(3, -0.275)
    nodes = origin + 0.05 * np.moveaxis(np.indices((92, 72, 62)), 0, -1)
    room, wardrobe, crate = (depth_in(box, nodes) for box in (ROOM, WARDROBE, CRATE))
    sure = np.minimum(np.abs(room), np.abs(wardrobe)) < 0.05
    surface = np.maximum(sure, 0.3 * (np.abs(crate) < 0.05)).astype(np.float16)
    inside = np.maximum((room > 0) | (wardrobe < 0), 0.5 * (crate < 0)).astype(np.float16)
    volume = Volume(origin, 0.05, surface, inside, np.ones(surface.shape, bool))

    shell = nodes[sure].astype(np.float32)
    steps = ((shell[shell[:, 2] < 1], shell),) * 4
    estimate = Estimate(crowded, (crowded, bare, bare), volume, 0.025, steps=steps)
    run = Run("cgca", "it was asked for", 0.05, 0, None, None, 0.0, None, 0.1, "0.1.0")
    return Result(Record(scan, estimate, run))
