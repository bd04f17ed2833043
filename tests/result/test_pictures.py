import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from amodal.geometry.meshes import rasteriser
from amodal.result.cutaway import choose_viewpoint
from amodal.result.rendering import Camera, render


def test_rasteriser_agrees_with_testing_every_pixel_against_every_face():
    points = np.random.default_rng(0).uniform(-8, 40, (60, 3)).astype(np.float32)
    faces = np.arange(60, dtype=np.int32).reshape(-1, 3)
    depth, owner, _ = rasteriser.rasterise(points, faces, 24, 32)

    rows, columns = np.indices((24, 32)).reshape(2, -1)
    corners = points[faces].astype(float)
    planar = np.dstack([corners[..., :2], np.ones((20, 3))]).transpose(0, 2, 1)
    weights = np.linalg.inv(planar) @ np.array([columns, rows, np.ones_like(rows)])
    depths = np.where(weights.min(axis=1) >= 0, (weights * corners[..., 2:]).sum(axis=1), np.inf)
    hit = np.isfinite(depths.min(axis=0))
    assert np.mean(owner.ravel() == np.where(hit, depths.argmin(axis=0), -1)) > 0.995
    assert np.median(np.abs(depth.ravel() - depths.min(axis=0))[hit]) < 1e-4


def test_a_picture_is_upright_unmirrored_and_shows_the_near_side():
    ball = trimesh.creation.icosphere(4)
    colors = 200 * (ball.vertices > 0)  # red for +X, green for +Y, blue for +Z
    camera = Camera.framing(ball.vertices, azimuth=0, elevation=0, size=(120, 100))
    picture = np.array(render(ball.vertices, ball.faces, colors, camera))
    assert picture.shape == (100, 120, 3)
    assert (picture[30, 80] > 0).tolist() == [True, True, True]
    assert (picture[70, 40] > 0).tolist() == [True, False, False]
    assert (picture[:3] == 255).all()
    assert (picture < 255).any(axis=2).sum() == pytest.approx(np.pi * 46**2, rel=0.03)


def test_winding_does_not_change_the_picture():
    ring = trimesh.creation.torus(1, 0.4)
    a, b = (np.array(render(ring.vertices, f), int) for f in (ring.faces, ring.faces[:, ::-1]))
    assert np.abs(a - b).mean() < 0.05


def test_faces_out_of_range_are_refused():
    with pytest.raises(IndexError):
        render(np.eye(3), np.array([[0, 1, 3]]))


def sampled_box(extents, turn=0):
    """Points and inward normals of a box that stands on z = 0."""
    box = trimesh.creation.box(extents).apply_translation([0, 0, extents[2] / 2])
    points, faces = trimesh.sample.sample_surface(box, 60_000, seed=0)
    rotation = Rotation.from_euler("z", turn, degrees=True)
    return rotation.apply(np.array(points)), rotation.apply(-box.face_normals[faces])


@pytest.mark.parametrize("turn", [0, 37, 130])
@pytest.mark.parametrize("ceiling", [True, False])
def test_a_room_loses_its_ceiling_and_near_walls_only(turn, ceiling):
    points, normals = sampled_box([5, 4, 2.6], turn)
    present = ceiling | (normals[:, 2] > -0.5)
    points, normals = points[present], normals[present]
    view = choose_viewpoint(points, normals, np.ones(len(points), bool))
    shown = view.shows(points)
    facing = normals[:, :2] @ [np.cos(np.radians(view.azimuth)), np.sin(np.radians(view.azimuth))]
    middle = (points[:, 2] > 0.4) & (points[:, 2] < 2.1)
    assert shown[normals[:, 2] > 0.5].all()
    assert not shown[normals[:, 2] < -0.5].any()
    assert shown[middle & (facing > 0.3)].mean() > 0.9
    assert shown[middle & (facing < -0.3)].mean() < 0.1


def test_a_room_is_shown_from_where_its_guesses_are_in_sight():
    points, normals = sampled_box([5, 4, 2.6])
    for side in (-1, 1):
        hole = np.linalg.norm(points - [2.5 * side, 0, 1.2], axis=1) < 0.9
        assert choose_viewpoint(points, normals, ~hole).shows(points)[hole].all()


@pytest.mark.parametrize("extents", [(0.1, 0.1, 0.02), (2, 0.9, 0.8), (1.2, 0.6, 2.1)])
def test_an_object_is_shown_whole(extents):
    points, normals = sampled_box(extents)
    assert choose_viewpoint(points, -normals, normals[:, 0] > 0).shows(points).all()


def placed(extents, x, y, z=0):
    return trimesh.creation.box(extents).apply_translation([x, y, z + extents[2] / 2])


def shown_from_each_corner(parts, turn=0):
    """For each of four views, the share of each part that is left."""
    rotation = Rotation.from_euler("z", turn, degrees=True)
    samples = [trimesh.sample.sample_surface(p, int(1000 * p.area), seed=0) for p in parts]
    points = [rotation.apply(np.array(points)) for points, _ in samples]
    normals = [part.face_normals[faces] for part, (_, faces) in zip(parts, samples, strict=True)]
    everything, normals = np.concatenate(points), rotation.apply(np.concatenate(normals))
    seen = np.ones(len(normals), bool)
    views = [choose_viewpoint(everything, normals, seen, 0, turn + 45 + 90 * n) for n in range(4)]
    return np.array([[view.shows(part).mean() for part in points] for view in views])


@pytest.mark.parametrize("turn", [0, 30])
@pytest.mark.parametrize("ceiling", [True, False])
def test_what_stands_in_a_room_is_not_cut_with_its_walls(turn, ceiling):
    room = placed([6, 5, 2.7], 0, 0)
    room.update_faces(ceiling | (room.face_normals[:, 2] < 0.5))
    things = [
        placed([2.4, 0.4, 2.0], 1, 2.28),  # a bookcase against a wall
        placed([0.9, 0.04, 2.05], -2.55, -1),  # an open door
        placed([1.2, 1.2, 2.2], 0, -0.5),  # a statue
    ]
    shown = shown_from_each_corner([room, *things], turn)
    assert (shown[:, 0] < 0.7).all()
    assert (shown[:, 1:].min(axis=0) > [0.5, 0.8, 0.99]).all()  # but for the side at the wall


def test_a_wall_between_rooms_is_cut():
    shown = shown_from_each_corner([placed([8, 4, 2.6], 0, 0), placed([0.1, 4, 2.6], 0, 0)])
    assert (shown[:, 1] < 0.25).all()


OUTDOORS = {
    "statue": [placed([1.3, 1.3, 2.6], 0, 0)],
    "shed": [placed([3, 3, 2.4], 0, 0)],
    "gate in a wall": [placed([6, 0.1, 2.4], 0, 2.95)],
    "hillside": [placed([1, 6, 0.01], x, 0, 0.9 * (x - 3)) for x in (3.5, 4.5, 5.5, 6.5, 7.5)],
    "terrace": [placed([5, 6, 0.01], 5.5, 0, 2.5)],
}


@pytest.mark.parametrize("name", OUTDOORS)
def test_a_scene_that_is_no_room_is_shown_whole(name):
    assert (shown_from_each_corner([placed([6, 6, 0.01], 0, 0), *OUTDOORS[name]]) == 1).all()


def test_preview_shows_the_scan_the_guess_and_the_confidence(ball):
    scan, completed, confidence = np.split(np.array(ball().preview(), int)[:500], 3, axis=1)

    def share(panel, channel):
        others = np.delete(panel, channel, axis=2).max(axis=2)
        return np.mean(panel[..., channel] > others + 60)

    assert share(scan, 0) > 0.05 and share(scan, 2) == 0
    assert share(completed, 0) > 0.05 and share(completed, 2) > 0.05
    assert share(confidence, 0) > 0 and share(confidence, 2) == 0
