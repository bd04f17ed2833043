"""Stand-ins for a learned mesh, against the rays of a sensor above a floor with a table on it."""

import numpy as np
import pytest
import trimesh

from amodal.cgca.surface.carving import carved
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.scan import Levelled
from amodal.scenes.scanning.scanners import range_find

CELL, SHAPE = 0.025, (60, 60, 40)
VOLUME = Volume(np.array([-1.5, -1.5, -0.2]), 0.05, None, None, np.ones(SHAPE, bool))
ABOVE = np.array([0.0, 0.0, 1.6])


def sheet(half, height, x=0.0):
    count = round(2 * half / CELL) + 1
    u, v = np.meshgrid(*[np.linspace(-half, half, count)] * 2, indexing="ij")
    corner = np.arange(count**2).reshape(count, count)[:-1, :-1].reshape(-1, 1)
    faces = (corner + np.array([0, count, count + 1, 0, count + 1, 1])).reshape(-1, 3)
    vertices = np.stack([u + x, v, np.full_like(u, height)], -1).reshape(-1, 3)
    return trimesh.Trimesh(vertices, faces, process=False)


def mesh_of(*sheets):
    whole = trimesh.util.concatenate(sheets)
    vertices, faces = np.array(whole.vertices, "f"), np.array(whole.faces, "i")
    return Mesh(vertices, faces, np.full(len(vertices), 0.5, "f"))


FLOOR, TABLE = sheet(1.2, 0), sheet(0.25, 0.5)


def carve(*meshes, truth=(FLOOR, TABLE), eye=ABOVE, known=True):
    rng = np.random.default_rng(0)
    aims = rng.uniform([-1.2, -1.2, 0], [1.2, 1.2, 0], (12_000, 3)) - eye
    rays = aims / np.linalg.norm(aims, axis=1, keepdims=True)
    soup = np.concatenate([part.triangles for part in truth], dtype="f")
    points = range_find(soup, eye, rays, 0.004, rng).points.astype(float)
    sensors = np.broadcast_to(eye if known else np.nan, points.shape)
    scan = Levelled(points, None, None, sensors, None, None)
    found = carved(Estimate(meshes[0], meshes[1:], VOLUME, CELL), scan)
    return found.best, *found.samples


def test_a_sheet_that_rays_went_through_goes_and_the_floor_in_shadow_stays():
    phantom = sheet(0.15, 0.3, x=0.7)
    (mesh,) = carve(mesh_of(FLOOR, TABLE, phantom))
    heights = mesh.vertices[:, 2]
    assert not np.isclose(heights, 0.3, atol=0.02).any()
    assert np.isclose(heights, 0.5, atol=0.01).sum() == len(TABLE.vertices)
    assert np.isclose(heights, 0, atol=0.01).sum() == len(FLOOR.vertices)


def test_an_overshoot_is_drawn_back_with_no_face_lost():
    wide = mesh_of(FLOOR, sheet(0.275, 0.5))
    (mesh,) = carve(wide)
    np.testing.assert_array_equal(mesh.faces, wide.faces)
    reach = np.abs(mesh.vertices[:, :2]).max(axis=1)
    outline = np.isclose(np.abs(wide.vertices[:, :2]).max(axis=1), 0.275)
    assert reach[outline & (wide.vertices[:, 2] > 0.4)].mean() == pytest.approx(0.25, abs=0.012)


@pytest.mark.parametrize("height", [0.0, 0.01])
def test_a_floor_seen_at_a_graze_is_left_alone(height):
    floor = mesh_of(sheet(1.2, height))
    (mesh,) = carve(floor, truth=[FLOOR], eye=np.array([-1.4, 0, 0.2]))
    np.testing.assert_array_equal(mesh.vertices, floor.vertices)


def test_points_with_no_sensor_carve_nothing():
    guess = mesh_of(FLOOR, TABLE, sheet(0.15, 0.3, x=0.7))
    np.testing.assert_array_equal(carve(guess, known=False)[0].vertices, guess.vertices)


def test_a_sample_does_not_depend_on_the_others():
    wide = mesh_of(FLOOR, sheet(0.275, 0.5))
    alone, among = carve(wide)[0], carve(mesh_of(FLOOR, sheet(0.4, 0.53)), wide)[1]
    np.testing.assert_array_equal(alone.vertices, among.vertices)


def test_points_that_stray_behind_a_surface_cut_no_hole_in_it():
    floor = mesh_of(sheet(1.2, 0.08))
    assert len(carve(floor, truth=[FLOOR])[0].faces) == len(floor.faces)
