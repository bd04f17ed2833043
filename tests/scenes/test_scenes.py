import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from trimesh.triangles import closest_point

from amodal.scenes import KINDS, Library, SceneSettings, demo_scene, draw_scene, find_meshes
from amodal.scenes.draw import interior_of
from amodal.scenes.motion import motion, tilt, transform_points
from amodal.scenes.pieces import DENSITY, areas
from amodal.scenes.raster import cast
from amodal.scenes.rooms.built_ins import add_fixtures
from amodal.scenes.rooms.floor_plans import draw_room
from amodal.scenes.rooms.furnishing import furnish
from amodal.scenes.rooms.room import Footprint
from amodal.scenes.space import Space


@pytest.fixture(scope="module")
def library():
    return Library.build([], 25, 0)


def scenes(library, kind, count, **settings):
    for seed in range(count):
        yield draw_scene(library, np.random.default_rng(seed), SceneSettings(**settings), kind)


def centres(corner, shape, voxel):
    return corner + (np.indices(shape).reshape(3, -1).T + 0.5) * voxel


@pytest.mark.parametrize("kind", KINDS)
def test_a_scan_lies_on_its_truth_and_the_truth_on_its_triangles(library, kind):
    for scene in scenes(library, kind, 6):
        assert scene.kind == kind
        assert {a.dtype for a in (scene.triangles, scene.points, scene.scan)} == {np.dtype("f4")}
        assert 200 <= len(scene.scan) <= 120_000
        assert np.isfinite(scene.scan).all()
        assert kind == "part" or (scene.sensors is None) == (kind in ("holes", "whole"))
        assert scene.furniture.all() if kind == "object" else scene.furniture.any()
        some = scene.points[::97]
        nearest = closest_point(scene.triangles[scene.faces[::97]] * 1e3, some * 1e3) / 1e3
        assert np.abs(nearest - some).max() < 1e-3
        misses, _ = KDTree(scene.points, balanced_tree=False).query(scene.scan[::20])
        assert np.median(misses) < (0.03 if kind == "frames" else 0.02) * max(scene.voxel_scale, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_one_seed_gives_one_scene(library, kind):
    (first, other), (again,) = scenes(library, kind, 2), scenes(library, kind, 1)
    assert np.array_equal(first.scan, again.scan)
    assert np.array_equal(first.points, again.points)
    assert not np.array_equal(first.scan, other.scan)


@pytest.mark.parametrize("kind", ["sweeps", "frames", "object"])
def test_sensors_have_a_clear_line_to_their_points(library, kind):
    for scene in scenes(library, kind, 6):
        eye = scene.sensors[0]
        rays = scene.scan[(scene.sensors == eye).all(axis=1)] - eye
        reach, _ = cast(scene.triangles, eye, rays)
        assert np.median(np.abs(reach - 1)) < 0.02


def test_a_whole_scan_leaves_nothing_out_and_holes_do(library):
    def unseen(scene):
        return np.mean(KDTree(scene.scan).query(scene.points[scene.furniture][::20])[0] > 0.13)

    assert max(map(unseen, scenes(library, "whole", 6))) < 0.01
    assert np.mean([unseen(scene) for scene in scenes(library, "holes", 6)]) > 0.1


def test_the_shell_is_whole_and_has_a_ceiling_only_if_the_scan_does(library):
    found = set()
    for scene in scenes(library, "frames", 25, ceilings=1):
        first = scene.faces[~scene.furniture].min()
        area = areas(scene.triangles[first:]).sum()
        assert (~scene.furniture).sum() == pytest.approx(area * DENSITY, rel=0.01)
        upright = np.linalg.inv(scene.space.pose)
        heights = transform_points(scene.triangles[first:], upright)[..., 2]
        if heights.max() > 2:
            ceiling = (heights.min(axis=1) > heights.max() - 0.001).any()
            assert (
                not ceiling
                or transform_points(scene.scan, upright)[:, 2].max() > heights.max() - 0.1
            )
            found.add(bool(ceiling))
    assert found == {False, True}


def test_aligned_scenes_follow_the_axes(library):
    def off_axis(scene):
        heading = np.degrees(np.arctan2(scene.space.pose[1, 0], scene.space.pose[0, 0]))
        return abs((heading + 45) % 90 - 45)

    assert max(map(off_axis, scenes(library, "object", 20, aligned=1))) < 2.1
    assert max(map(off_axis, scenes(library, "object", 20, aligned=0))) > 30


def test_nothing_is_behind_the_shell_of_a_lone_object(library):
    (scene,) = scenes(library, "object", 1)
    assert not scene.behind_shell((-2, -2, -2), (9, 10, 11), 0.4).any()


@pytest.mark.parametrize("seed", range(30))
def test_the_shell_is_the_border_of_the_space_behind_it(seed):
    """All that an eye within sees is within, and all that is within is under cover."""
    rng = np.random.default_rng(seed)
    room = draw_room(0.1, rng)
    add_fixtures(room, rng)
    for prism in room.prisms:  # shut the openings, or the eye could see outdoors
        if not prism.solid:
            room.add_box(prism, without=("front", "left", "right", "top", "bottom"))
    pose = tilt(0.05, 1) @ motion(rng.uniform(0, 7), rng.normal(size=3), (-1, 1, 1))
    triangles = transform_points(np.vstack([room.shell(), room.ceiling()]), pose)
    corner, shape = triangles.min(axis=(0, 1)) - 0.3, (70, 70, 28)
    behind = Space(interior_of(room, ceiling=True), pose).behind(corner, shape, 0.15).ravel()
    positions = centres(corner, shape, 0.15)
    heights = transform_points(positions, np.linalg.inv(pose))[:, 2]
    assert behind[(heights < -0.001) | (heights > room.height + 0.001)].all()
    eye = rng.choice(positions[~behind])
    reach, _ = cast(triangles, eye, positions - eye + 1e-6)
    in_view = np.isfinite(reach) & (reach > 1.001)
    assert in_view.sum() > 100
    assert not behind[in_view].any()
    sky = eye + np.array([0, 0, 100])
    assert (cast(triangles, sky, positions[~behind] - sky)[0] < 1 + 1e-6).all()


def test_footprints_overlap_when_they_share_a_point():
    rng = np.random.default_rng(0)
    spots = np.column_stack([rng.uniform(-2, 2, (200_000, 2)), np.full((200_000, 2), (0.5, 1))])
    for _ in range(40):
        a, b = (Footprint(*rng.uniform(-1, 1, 2), *rng.uniform(0.3, 2, 3)) for _ in range(2))
        planes = np.vstack([a.prism(0, 1).planes(), b.prism(0, 1).planes()])
        assert a.overlaps(b) == (spots @ planes.T > 0).all(axis=1).any()
    assert not a._replace(top=1).overlaps(a._replace(bottom=1))


@pytest.mark.parametrize("lived_in", [False, True])
def test_furniture_stays_within_the_walls(library, lived_in):
    counts = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        room = draw_room(0.2, rng)
        furnish(room, lambda name, rng=rng: library.pick(name, 1, rng), 10, lived_in, rng)
        points = np.vstack([piece.points[::30] for piece in room.furniture])
        points = np.column_stack([points, np.ones(len(points))])
        inside = [
            (points @ prism.planes().T > -1e-3).all(axis=1) for prism in interior_of(room, True)
        ]
        assert np.any(inside, axis=0).all()
        counts.append(len(room.furniture))
    assert np.mean(counts) > 7


def test_the_demo_is_a_furnished_room_without_a_ceiling_seen_from_two_positions():
    scene = demo_scene(0)
    assert len(np.unique(scene.sensors, axis=0)) == 2
    assert scene.furniture.sum() > 15 * DENSITY
    middle = np.append(scene.points.mean(axis=0)[:2], 2.3)
    assert cast(scene.triangles, middle, np.array([[0, 0, 1]]))[1] == -1
    assert np.array_equal(scene.scan, demo_scene(0).scan)


def test_a_part_lacks_much_of_its_object(library):
    hidden = [
        (KDTree(scene.scan).query(scene.points[::10])[0] > 0.075).mean()
        for scene in scenes(library, "part", 12)
    ]
    assert 0.25 < np.median(hidden) < 0.7


@pytest.mark.parametrize("kind", ["object", "tabletop", "street", "frames"])
def test_things_of_any_size_have_a_few_true_points_to_a_voxel(kind, tmp_path):
    for category, radius in {"tabletop": 0.04, "vehicle": 2.2, "plant": 4, "floor": 0.3}.items():
        (tmp_path / category).mkdir()
        trimesh.creation.icosphere(2, radius).export(tmp_path / category / "ball.ply")
    library = Library.build(find_meshes(tmp_path), 8, seed=0)
    assert not library.skipped
    rng, wide = np.random.default_rng(0), SceneSettings(things=1, plain=0, faults=0.5)
    scales = set()
    for _ in range(5):
        scene = draw_scene(library, rng, wide, kind)
        points = scene.points[scene.furniture]
        voxels = np.unique(np.floor(points / (0.05 * scene.voxel_scale)), axis=0)
        assert 2 < len(points) / len(voxels) < 20
        scales.add(scene.voxel_scale)
    assert (scales == {1}) == (kind == "frames")
