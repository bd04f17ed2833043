import numpy as np
import pytest
import trimesh

import amodal
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh, keep_vertices
from amodal.pipeline.watertight import close, decimate_closed, is_closed
from amodal.scenes import demo_scene

SOFA = np.array([[0.55, 3.05, -0.1], [2.95, 4.13, 1.1]])


def as_mesh(shape):
    confidence = np.full(len(shape.vertices), 0.8, np.float32)
    return Mesh(np.float32(shape.vertices), np.int32(shape.faces), confidence)


def as_readers_see_it(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces)  # which welds vertices that share a place


def closed(mesh, solid_within=0.0, beyond=lambda positions: np.full(len(positions), -1.0)):
    radius = np.linalg.norm(np.moveaxis(np.indices((33, 33, 33)), 0, -1) / 20 - 0.8, axis=-1)
    inside = np.clip(0.5 + (solid_within - radius) / 0.1, 0, 1) * (solid_within > 0)
    volume = Volume(np.full(3, -0.8), 0.05, np.full(radius.shape, 0.1), inside, radius < 1)
    return close(mesh, Estimate(mesh, (), volume, 0.03), beyond)


@pytest.fixture(scope="module")
def holed():
    ball = as_mesh(trimesh.creation.icosphere(4, 0.5))
    assert is_closed(ball) and closed(ball) is ball
    return keep_vertices(ball, ball.vertices[:, 0] > -0.4)


def test_a_hole_is_filled_without_swelling_the_rest(holed):
    assert not is_closed(holed)
    solid = closed(holed, solid_within=0.51)
    shape, kept = as_readers_see_it(solid), solid.vertices[:, 0] > -0.3
    assert shape.is_volume and shape.euler_number == 2
    assert shape.volume == pytest.approx(np.pi / 6, rel=0.03)
    assert np.abs(np.linalg.norm(solid.vertices[kept], axis=1) - 0.5).max() < 0.004
    assert solid.confidence[kept] == pytest.approx(0.8)
    assert solid.confidence[solid.vertices[:, 0] < -0.48] == pytest.approx(0.1)


def test_a_sheet_with_nothing_behind_it_becomes_a_thin_wall(holed):
    shape = as_readers_see_it(closed(holed))
    assert shape.is_volume and shape.euler_number == 2 and 0.05 < shape.volume < 0.12


def test_the_solid_is_closed_where_it_is_cut(holed):
    shape = as_readers_see_it(closed(holed, 0.5, lambda positions: -positions[:, 2]))
    assert shape.is_volume and shape.bounds[0, 2] == pytest.approx(0, abs=0.002)
    assert not len(closed(holed, 0.5, lambda positions: 2 - positions[:, 2]).faces)


def test_a_thin_wall_stays_closed_when_decimated(holed):
    lighter = decimate_closed(closed(holed), 2000, 0.03)
    assert 1000 < len(lighter.faces) <= 2000 and as_readers_see_it(lighter).is_volume


def test_a_sofa_is_cut_out_of_its_room_and_off_its_floor(tmp_path):
    scene = demo_scene()
    options = {"units": "mm", "up": "+z", "samples": 1, "watertight": True}
    with pytest.raises(amodal.InputError, match="--region"):
        amodal.complete(1000 * scene.scan, **options)
    result = amodal.complete(1000 * scene.scan, region=1000 * SOFA, **options)
    result.save(tmp_path)
    for name in ("completed.ply", "sample_0.ply"):
        shape = trimesh.load(tmp_path / name).apply_scale(1e-3)
        assert shape.is_volume and 0.3 < shape.volume < 1.6
        assert shape.bounds[0, 2] > -0.015 and np.ptp(shape.bounds[:, 0]) < 2.25
    assert result.report["watertight"]
