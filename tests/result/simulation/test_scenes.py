import shutil

import mujoco
import numpy as np
import pytest
import trimesh
from typer.testing import CliRunner

import amodal
from amodal.cli import app
from amodal.geometry.meshes.mesh import Mesh
from amodal.result.exports import parts
from amodal.result.exports.convex import hull_of


def after_two_seconds(model):
    """How far each free body has moved, and the state."""
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    start = data.xpos.copy()
    mujoco.mj_step(model, data, round(2 / model.opt.timestep))
    assert not any(warning.number for warning in data.warning)
    return np.linalg.norm(data.xpos - start, axis=1)[model.jnt_bodyid], data


@pytest.fixture(scope="module")
def exported(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    for name in ("scene.xml", "scene.urdf"):
        study.result.export(folder / name)
    model = mujoco.MjModel.from_xml_path(str(folder / "scene.xml"))
    from_scan = model.numeric("from_scan").data.reshape(4, 4)
    return folder, lambda *point: (from_scan @ [*study.frame.to_scan(point), 1])[:3]


@pytest.mark.parametrize("name", ["scene.xml", "scene.urdf"])
def test_objects_stand_and_dropped_balls_land_on_what_is_under_them(study, exported, name):
    folder, place = exported
    spec = mujoco.MjSpec.from_file(str(folder / name))
    # Over the floor, the table, the cupboard, and the floor under the table.
    drops = [
        (1.7, 1.4, 1.5, 0),
        (1.25, 1.05, 0.9, 0.74),
        (0.8, 2.2, 1.7, 1.6),
        (0.95, 0.85, 0.4, 0),
    ]
    for *start, _ in drops:
        ball = spec.worldbody.add_body(pos=place(*start))
        ball.add_freejoint()
        ball.add_geom(size=[0.04, 0, 0])
    model = spec.compile()
    assert (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE).all() and model.njnt == 8
    assert model.body("object_3").pos == pytest.approx(place(*study.can.mean(axis=0)), abs=0.02)
    assert model.body("object_3").mass == pytest.approx(1.5, abs=0.4)

    moved, data = after_two_seconds(model)
    assert moved[:4].max() < 0.002
    for end, (x, y, _, z) in zip(data.xpos[-4:], drops, strict=True):
        assert end[2] == pytest.approx(place(x, y, z + 0.04)[2], abs=0.01)
    assert np.abs(data.qvel[24:30]).max() < 1e-3


def test_the_fixed_parts_follow_the_walls_and_leave_the_room_clear(exported):
    folder, place = exported
    model = mujoco.MjModel.from_xml_path(str(folder / "scene.xml"))
    data, colliding = mujoco.MjData(model), np.uint8(np.arange(6) == 3)
    mujoco.mj_forward(model, data)
    eye, hit = np.array([1.7, 1.2, 1.1]), np.zeros(1, np.int32)
    for end in [(0, 0.2, 1.8), (3.5, 1, 1), (2.03, 0, 1.51), (2.8, 2.4, 1.9), (0.8, 2.0, 1.4)]:
        ray = place(*end) - place(*eye)
        assert mujoco.mj_ray(model, data, place(*eye), ray, colliding, 1, -1, hit) == pytest.approx(
            1, abs=0.02
        )
    assert model.body("surroundings").geomnum < 40


def test_a_sample_is_another_world(study, exported, tmp_path):
    study.result.export(tmp_path / "other.xml", sample=0)
    best, other = (
        mujoco.MjModel.from_xml_path(str(path))
        for path in (exported[0] / "scene.xml", tmp_path / "other.xml")
    )
    assert other.body("object_0").mass > 1.1 * best.body("object_0").mass
    assert other.njnt == 4 and after_two_seconds(other)[0].max() < 0.002


@pytest.mark.parametrize("name", ["stereo_table_mug.pcd", "kinect_bottle_pack.pcd"])
def test_the_objects_of_real_scans_stand(data, tmp_path, name):
    amodal.complete(data / "scans" / name, samples=0).export(tmp_path / "scene.xml")
    moved, _ = after_two_seconds(mujoco.MjModel.from_xml_path(str(tmp_path / "scene.xml")))
    assert len(moved) and moved.max() < 0.01


@pytest.mark.parametrize("by_coacd", [False, True])
def test_parts_hold_a_ring_and_leave_its_hole_open(by_coacd):
    ring = trimesh.creation.annulus(0.2, 0.3, 0.1, sections=16).subdivide().subdivide()
    solid = Mesh(np.float32(ring.vertices), np.int32(ring.faces), np.ones(len(ring.vertices)))
    found = parts._by_coacd(solid, 0.04) if by_coacd else parts.solid_parts(solid, [])
    bearings = np.linspace(0, 2 * np.pi, 50)
    circle = np.c_[np.cos(bearings), np.sin(bearings), np.zeros(50), np.ones(50)]

    def held(radius):
        points = circle * [radius, radius, 1, 1]
        depths = [(points @ sides.T).max(axis=1) for sides in hulls]
        return np.min(depths, axis=0) < 0.005

    hulls = [hull_of(part).equations for part in found]
    assert len(found) < 20 and held(0.27).all() and not held(0.12).any() and not held(0.32).any()


@pytest.mark.parametrize("name", ["a.xml", "a.urdf", "a.yaml", "a.npz"])
def test_nothing_is_replaced_unasked(ball, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(amodal.InputError, match="overwrite"):
        ball().export(tmp_path / name)
    for source in (tmp_path / name, *[tmp_path][: name.endswith(("yaml", "npz"))]):
        with pytest.raises(amodal.InputError, match="is an input"):
            ball(inputs=(source,)).export(tmp_path / name, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_maps_image_is_not_replaced_unasked(ball, tmp_path):
    (tmp_path / "map.pgm").write_text("mine")
    with pytest.raises(amodal.InputError, match=r"map\.pgm: exists"):
        ball().export(tmp_path / "map.yaml")


def test_a_urdf_is_replaced_with_its_own_meshes_only_and_can_be_moved(ball, tmp_path):
    path = tmp_path / "first" / "a <b> & 'c'.urdf"
    ball().export(path)
    [meshes] = (each for each in path.parent.iterdir() if each.is_dir())
    (meshes / "mine.stl").touch()
    ball(offset=(1, 0, 0)).export(path, overwrite=True)
    text = path.read_text()
    assert [each.name for each in meshes.iterdir() if each.name not in text] == ["mine.stl"]
    moved = shutil.move(path.parent, tmp_path / "second") / path.name
    assert after_two_seconds(mujoco.MjModel.from_xml_path(str(moved)))[0] < 0.002


def test_a_failed_export_leaves_the_earlier_one(ball, tmp_path, monkeypatch):
    ball().export(tmp_path / "map.yaml", cell=0.2)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr("yaml.safe_dump", lambda *_, **__: 1 / 0)  # after the image is written
    with pytest.raises(ZeroDivisionError):
        ball().export(tmp_path / "map.yaml", cell=0.1, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.sdf", {}, "ends in .xml"),
        ("a.xml", {"sample": 2}, "from 0 to 1"),
        ("a.xml", {"sample": -1}, "from 0 to 1"),
        ("a.xml", {"sample": 0.5}, "whole number"),
        ("a.npz", {"cell": 0}, "cell"),
        ("a.yaml", {"height": -1}, "height"),
    ],
)
def test_bad_arguments_are_refused(ball, tmp_path, name, options, cause):
    with pytest.raises(amodal.InputError, match=cause):
        ball().export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_the_command_writes_what_the_library_does(ball, tmp_path):
    result = ball()
    result.save(tmp_path / "out")
    amodal.load(tmp_path / "out").export(tmp_path / "library.xml", 1)
    words = ["export", str(tmp_path / "out"), "-o", str(tmp_path / "command.xml"), "--sample", "1"]
    assert CliRunner().invoke(app, words).exit_code == 0
    assert (tmp_path / "command.xml").read_bytes() == (tmp_path / "library.xml").read_bytes()
    assert isinstance(CliRunner().invoke(app, words).exception, amodal.InputError)
    assert CliRunner().invoke(app, [*words, "--overwrite"]).exit_code == 0
