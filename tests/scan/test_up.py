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


def storeys(box, rng):
    parts = [box((0, 0, 0), (6, 4.5, 8.4), 90, rng)]
    for z in (0, 2.8, 5.6):
        parts += [box((0, 1, z - 0.2), (6, 4.5, z), 90, rng)] if z else []
        parts += [box((1, 2, z), (3, 3, z + 0.5), 90, rng, [(2, 0)])]
        parts += [box((4, 3, z), (5, 3.7, z + 0.8), 90, rng, [(2, 0)])]
    return np.vstack(parts)


def hall(box, rng):
    benches = [box((0.5, y, 0), (2.6, y + 0.6, 0.7), 150, rng, [(2, 0)]) for y in (2, 4, 6)]
    return np.vstack([box((0, 0, 0), (3.2, 9, 7), 150, rng), *benches])


def facade(box, rng):
    sills = [box((x, -0.2, z), (x + 1, 0, z + 0.1), 150, rng) for x in (1, 4, 7) for z in (1, 4, 7)]
    unseen = [(0, 0), (0, 1), (1, 0), (2, 1)]
    return np.vstack([box((0, -2.5, 0), (10, 0, 9), 150, rng, unseen), *sills])


def tunnel(box, rng):
    along, angle = rng.uniform(0, (25, np.pi), (12_000, 2)).T
    vault = np.column_stack([along, 2 * np.cos(angle), 2.8 * np.sin(angle)])
    return np.vstack([vault, rng.uniform((0, -2, 0), (25, 2, 0), (6000, 3))])


def hillside(box, rng):
    x, y = rng.uniform(0, 12, (2, 15_000))
    return np.column_stack([x, y, 0.25 * x + 0.3 * np.sin(1.3 * x) * np.cos(0.9 * y)])


@pytest.mark.parametrize("site", [storeys, hall, facade, tunnel, hillside])
def test_tall_and_open_sites_keep_z_and_are_mostly_righted_from_y(box, site):
    righted = 0
    for heading in (0, 90, 180, 270, 33):
        rng = np.random.default_rng(heading)
        points = Rotation.from_euler("z", heading, degrees=True).apply(site(box, rng))
        points += rng.normal(0, 0.003, points.shape)
        assert error(Scan(points), (0, 0, 1)) == 0
        righted += error(Scan(points[:, [1, 2, 0]]), (0, 1, 0)) == 0
    assert righted >= 4  # in one heading, Z too stands on a wall that could be a floor


@pytest.mark.parametrize("degrees", [2, 6])
def test_walls_tell_a_tilted_room_from_sloping_ground(room, degrees):
    tilt = Rotation.from_euler("x", degrees, degrees=True)
    points = room()
    assert error(Scan(tilt.apply(points)), tilt.apply([0, 0, 1])) < 0.2
    assert error(Scan(tilt.apply(points[points[:, 2] < 0.02])), (0, 0, 1)) == 0


def test_a_table_on_its_side_is_stood_up_but_its_up_stays_an_assumption(box):
    rng = np.random.default_rng(0)
    feet = [(x, y) for x in (0, 1.25) for y in (0, 0.75)]
    legs = [box((x, y, 0), (x + 0.05, y + 0.05, 0.7), 4000, rng) for x, y in feet]
    table = np.vstack([box((0, 0, 0.7), (1.3, 0.8, 0.74), 4000, rng), *legs])
    for axes in ([0, 1, 2], [1, 2, 0]):
        found = level(Scan(table[:, axes])).findings
        assert found.up == tuple(np.eye(3)[2, axes])
        assert (found.up_from, found.floor) == ("convention", None)


@pytest.mark.parametrize("pitch", [10, 45])
def test_a_mesh_and_its_vertices_agree(camera, pitch):
    pose = camera.pose(pitch=pitch)
    (rows, columns), (fx, fy, cx, cy) = np.mgrid[:120, :160], camera.intrinsics
    rays = np.dstack([(columns - cx) / fx, (cy - rows) / fy, -np.ones(rows.shape)])  # OpenGL's
    points = (rays * camera.depth(pose)[..., None]).reshape(-1, 3)
    pixels = np.arange(len(points)).reshape(120, 160)
    corners = [pixels[:-1, :-1], pixels[1:, :-1], pixels[1:, 1:], pixels[:-1, 1:]]
    faces = np.stack(corners, axis=-1)[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    mesh = Scan(points, faces=faces[np.ptp(points[faces, 2], axis=1) < 0.2])
    assert level(mesh).findings.up == level(Scan(points)).findings.up
    assert error(mesh, pose[2, :3] * (1, -1, -1)) < 1


def test_a_camera_that_faces_a_screen_before_a_wall_looks_ahead():
    x, y = np.mgrid[-0.6:0.6:90j, -0.45:0.45:70j].reshape(2, -1)
    rays = np.column_stack([x, y, np.ones(len(x))])
    tilt = Rotation.from_euler("x", -12, degrees=True)
    ahead = np.where((np.abs(x) < 0.25) & (np.abs(y) < 0.15), 1.1, 1.4)
    points = rays * (ahead / tilt.apply(rays)[:, 2])[:, None]
    assert error(Scan(points), tilt.inv().apply([0, -1, 0])) < 1


def test_a_symmetric_model_over_the_origin_is_no_cameras_view():
    angle, z = np.mgrid[: 2 * np.pi : np.pi / 32, 0.5:1.1:0.02].reshape(2, -1)
    radius = 0.2 + 0.05 * np.sin(9 * z)
    vase = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), z])
    assert error(Scan(vase), (0, 0, 1)) == 0


def boulders(box, rng):
    x, y = rng.uniform(0, 4.5, (2, 15_000))
    return np.column_stack([x, y, 0.25 * np.sin(3.1 * x) * np.cos(2.3 * y) + 0.2 * np.sin(x + y)])


def walls_alone(box, rng):
    unseen = [(2, 0), (2, 1)]
    rooms = [box((x, 0, 0), (x + 4, 6, 2.5), 100, rng, unseen) for x in (0, 4.2, 8.4)]
    return np.vstack(rooms)


@pytest.mark.parametrize("site", [boulders, hillside, walls_alone])
def test_rough_ground_and_a_map_without_any_are_no_lone_objects(box, site):
    levelled = level(Scan(site(box, np.random.default_rng(0))))
    found = levelled.findings
    assert found.up == (0, 0, 1) and found.up_from != "convention"
    assert found.floor == pytest.approx(levelled.points[:, 2].min(), abs=0.3)
