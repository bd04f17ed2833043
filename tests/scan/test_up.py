import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from amodal.scan import Scan, Source, level


def error(scan, truth):
    return np.degrees(np.arccos(np.clip(np.dot(level(scan).findings.up, truth), -1, 1)))


@pytest.mark.parametrize("ceiling", [False, True])
@pytest.mark.parametrize("seed", range(4, 10))
def test_a_room_in_any_attitude(room, ceiling, seed):
    rotation = Rotation.random(random_state=seed).as_matrix()
    assert error(Scan(room(seed, ceiling, noise=0.01) @ rotation.T), rotation[:, 2]) < 0.5


@pytest.mark.parametrize("ceiling", [False, True])
def test_a_room_outranks_its_formats_convention(room, ceiling):
    assert error(Scan(room(ceiling=ceiling), source=Source(up=(0.0, 1.0, 0.0))), (0, 0, 1)) == 0


def test_an_object_on_a_patch_of_floor(box):
    rng = np.random.default_rng(0)
    floor = rng.uniform((-0.6, 0, -0.6), (0.6, 0, 0.6), (6000, 3))
    stool = box((-0.2, 0, -0.2), (0.2, 0.45, 0.2), 4000, rng, [(1, 0)])
    assert error(Scan(np.vstack([floor, stool])), (0, 1, 0)) == 0


@pytest.mark.parametrize(
    ("size", "unseen"),
    [
        ((2.2, 1.8, 0.5), [(2, 0)]),  # a bed from above is a floor and walls upside down
        ((2.0, 0.6, 2.2), [(1, 1), (2, 0), (2, 1)]),  # a wardrobe's front is a floor for +Y
        ((5.0, 0.2, 2.6), [(1, 1), (2, 0), (2, 1)]),  # and so is a lone wall
    ],
)
def test_without_a_floor_the_convention_holds(box, size, unseen):
    found = level(Scan(box((0, 0, 0), size, 1500, np.random.default_rng(0), unseen))).findings
    assert (found.up, found.up_from, found.floor) == ((0, 0, 1), "convention", None)


def test_a_table_top_over_the_origin_is_no_cameras_view(box):
    top = box((-0.6, -0.4, 0.7), (0.6, 0.4, 0.75), 5000, np.random.default_rng(0), [(2, 0)])
    assert error(Scan(top), (0, 0, 1)) == 0


def test_a_map_stays_level_on_sloping_ground(room):
    points = room() @ Rotation.from_euler("x", 6, degrees=True).as_matrix().T
    assert error(Scan(points, source=Source(crs=((2112, b"LOCAL_CS"),))), (0, 0, 1)) == 0


@pytest.mark.parametrize(
    ("heading", "pitch", "roll"),
    [(130, -8, 0), (178, -8, 0), (178, 10, 4), (130, 30, -9), (178, 55, 5), (130, 30, 90)],
)
def test_a_tilted_camera(camera, heading, pitch, roll):
    pose = camera.pose(heading=heading, pitch=pitch, roll=roll)
    depth = camera.depth(pose) * np.random.default_rng(0).normal(1, 0.002, (120, 160))
    scan = Scan.from_depth(depth, camera.intrinsics)
    assert error(scan, pose[2, :3]) < 1
    assert error(Scan(scan.points), pose[2, :3]) < 1  # as a PLY holds it, with no word of a camera
    assert error(Scan(scan.points.round(3)), pose[2, :3]) < 1
    assert error(Scan(scan.points * (1, -1, -1)), pose[2, :3] * (1, -1, -1)) < 1


def test_a_camera_that_sees_one_wall_is_righted_by_it(camera):
    pose = camera.pose(eye=(4.0, 1.8, 1.5), heading=0, pitch=12)
    scan = Scan.from_depth(camera.depth(pose), camera.intrinsics)
    assert error(scan, pose[2, :3]) < 0.1
    assert level(scan).findings.up_from == "walls"
