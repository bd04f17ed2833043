"""A room that is known exactly, in a frame that is turned, moved and in millimetres.

A can stands on a table. A crate has no back, and is deeper in the sample. A stool has only its two
front legs. A cupboard hangs on the wall.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from amodal import Result, Scan
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh, keep_faces, mesh_normals, split_long_edges
from amodal.result.record import Record, Run
from amodal.scan import Frame, level

FRAME = Frame(Rotation.from_euler("zx", [30, 90], True).as_matrix(), np.array([9e3, -2e3, 5]), 1e-3)
ROOM = np.array([[0, 0, 0], [3.5, 2.4, 2]])
TOP = np.array([[0.5, 0.5, 0.68], [1.4, 1.2, 0.74]])
CAN = np.array([[0.85, 0.75, 0.74], [1.0, 0.9, 0.96]])
CRATE = np.array([[2.0, 0.5, 0], [2.5, 0.9, 0.5]])
SEAT = np.array([[2.0, 1.5, 0.4], [2.4, 1.9, 0.46]])
CUPBOARD = np.array([[0.5, 2.0, 1.2], [1.2, 2.4, 1.6]])
CELL = 0.025


def legs(top, corners):
    feet = (top[0, :2] + (np.ptp(top, axis=0)[:2] - 0.07) * corner for corner in corners)
    return [np.array([[*foot, 0], [*foot + 0.07, top[0, 2]]]) for foot in feet]


def sheets(boxes):
    shapes = [trimesh.creation.box(bounds=box) for box in (ROOM, *boxes)]
    shapes[0].invert()
    whole = trimesh.util.concatenate(shapes)
    confidence = np.full(len(whole.vertices), 0.9, np.float32)
    mesh = Mesh(np.float32(whole.vertices), np.int32(whole.faces), confidence)
    normals, centres = mesh_normals(mesh.vertices, mesh.faces)[0], whole.triangles_center
    hidden = (normals[:, 2] < -0.9) & np.isin(centres[:, 2], [0, CAN[0, 2], ROOM[1, 2]])
    hidden |= (normals[:, 1] > 0.9) & (centres[:, 0] > 2) & (np.abs(centres[:, 1] - 1) < 0.1 + CELL)
    mesh = split_long_edges(keep_faces(mesh, ~hidden), 2.4 * CELL)
    vertices, faces = np.unique(mesh.vertices, axis=0, return_inverse=True)
    return Mesh(vertices, np.int32(faces.ravel()[mesh.faces]), mesh.confidence[: len(vertices)])


@pytest.fixture(scope="session")
def study():
    table = [TOP, *legs(TOP, [(0, 0), (0, 1), (1, 0), (1, 1)])]
    others = [*table, CAN, SEAT, *legs(SEAT, [(0, 0), (1, 0)]), CUPBOARD]
    best, deeper = sheets([CRATE, *others]), sheets([CRATE + np.diag([0, 0.15, 0])[:2], *others])
    points = best.vertices.astype(float)
    scan = level(Scan(points[::20]), "m", "+z")
    findings = replace(scan.findings, floor=0.0, extent=tuple(ROOM[1]), name="study.ply")
    scan = replace(scan, points=points, frame=FRAME, findings=findings)

    origin = np.full(3, -0.275)
    nodes = origin + 0.05 * np.moveaxis(np.indices((82, 60, 46)), 0, -1)
    room, *boxes = (
        (np.abs(nodes - box.mean(axis=0)) - np.ptp(box, axis=0) / 2).max(axis=-1)
        for box in (ROOM, CRATE, *others)
    )
    depth = np.min([-room, *boxes], axis=0)
    surface, inside = np.float16(np.abs(depth) < 0.05), np.float16(depth < 0)
    volume = Volume(origin, 0.05, surface, inside, np.ones(depth.shape, bool))
    run = Run("cgca", "it was asked for", 0.05, 0, None, None, 0.0, None, 0.1, "0.1.0")
    result = Result(Record(scan, Estimate(best, (deeper,), volume, CELL), run))
    return SimpleNamespace(result=result, frame=FRAME, top=TOP, can=CAN, crate=CRATE, seat=SEAT)
