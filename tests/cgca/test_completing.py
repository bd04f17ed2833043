"""The shipped model, on small scans whose right answer is plain."""

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal.cgca import limits
from amodal.cgca.model_file import SHIPPED, shipped_model
from amodal.cgca.networks import calibration
from amodal.cgca.tiling import level, planning
from amodal.scenes.demo import half_a_chair
from amodal.sparse import backend

SIZE = np.array([2.6, 2.5, 2.4])
HOLES = np.array([[1.2, 1.3, 0], [0, 1.1, 1.0]])


def room(density=1500):
    """A floor and four walls."""
    box = trimesh.creation.box(bounds=[[0, 0, 0], SIZE])
    box.update_faces(box.face_normals[:, 2] < 0.5)
    points = trimesh.sample.sample_surface(box, int(box.area * density), seed=0)[0]
    return np.array(points) + np.random.default_rng(0).normal(0, 0.003, points.shape), box.area


def chair():
    """A plain chair seen from the front and above, so that its seat hides the rear legs."""
    parts = [[[0, 0, 0.42], [0.45, 0.45, 0.46]], [[0, 0.41, 0.46], [0.45, 0.45, 0.9]]]
    parts += [[[x, 0, 0], [x + 0.04, 0.04, 0.42]] for x in (0, 0.41)]
    whole = trimesh.util.concatenate([trimesh.creation.box(bounds=part) for part in parts])
    whole.update_faces(whole.face_normals @ [0, -1, 1.6] > 0)
    return np.array(trimesh.sample.sample_surface(whole, 1500, seed=0)[0])


def complete(points, **options):
    options.setdefault("simplify", 0)  # these tests take the vertices to cover the surface
    return amodal.complete(points, method="cgca", units="m", up="+z", device="cpu", **options)


def holey_room():
    points, _ = room()
    return points[KDTree(HOLES).query(points)[0] > 0.4]


@pytest.fixture(scope="module")
def mended():
    return complete(holey_room(), samples=1)


def test_holes_are_mended_with_one_flat_sheet_that_faces_the_room(mended):
    for surface in (mended.best, *mended.samples):
        mesh = surface.to_trimesh()
        assert KDTree(surface.vertices).query(HOLES)[0].max() < 0.025
        assert mesh.area == pytest.approx(room()[1], rel=0.05)
        off = np.abs(np.c_[surface.vertices, SIZE[:2] - surface.vertices[:, :2]]).min(1)
        assert np.quantile(off, 0.9) < 0.003
        assert off.max() < 0.045  # corners are rounded, by less than a voxel
        inwards = ((SIZE / 2 - mesh.triangles_center) * mesh.face_normals).sum(1) > 0
        assert np.average(inwards, weights=mesh.area_faces) > 0.97


def test_probabilities_and_states_follow_the_room(mended):
    assert mended.best.confidence.mean() > 0.95
    assert mended.probability(HOLES).min() > 0.9
    positions = [HOLES[0], [1.3, 0.6, 1.0], [1.3, 1.3, -0.15], [9, 9, 9]]
    assert mended.state(positions).tolist() == ["surface", "free", "inside", "unknown"]


def test_a_complete_scan_gains_next_to_nothing():
    points, _ = room()
    vertices = complete(points, samples=0).best.vertices
    assert (KDTree(points).query(vertices)[0] > 0.075).mean() < 0.02


def test_a_doorway_that_the_sensor_saw_through_stays_open():
    points, eye = room()[0], np.array([1.3, 1.0, 1.4])
    door = (points[:, 1] > SIZE[1] - 0.02) & (abs(points[:, 0] - 1.3) < 0.45) & (points[:, 2] < 2)
    rays = points[door] - eye
    reach = np.minimum(
        3 / rays[:, 1], eye[2] / np.maximum(-rays[:, 2], 1e-9)
    )  # a wall, or the floor
    points[door] = eye + reach[:, None] * rays
    result = complete(amodal.Scan(points, sensors=eye), samples=2)
    opening = [[1.3 + x, SIZE[1], z] for x in (-0.25, 0, 0.25) for z in (0.3, 1.0, 1.7)]
    for surface in (result.best, *result.samples):
        assert KDTree(surface.vertices).query(opening)[0].min() > 0.1
    assert set(result.state(opening)) == {"free"}


def test_a_floor_does_not_run_on_past_the_scan():
    positions = np.random.default_rng(0).uniform([-2, -2, 0], [2, 2, 0.003], (20_000, 3))
    vertices = complete(positions[np.hypot(*positions.T[:2]) < 2], samples=0).best.vertices
    assert 1.95 < np.hypot(*vertices.T[:2]).max() < 2.4


def test_a_corner_that_was_not_seen_is_not_cut_off():
    points = room()[0]
    vertices = complete(points[points[:, 0] + points[:, 1] > 0.9], samples=0).best.vertices
    assert KDTree(vertices).query([[0, 0, 0.5], [0, 0, 1.5], [0.1, 0.1, 0]])[0].max() < 0.1


def test_a_chair_gets_rear_legs_and_is_less_sure_of_them():
    best = complete(chair(), samples=0).best
    distances, nearest = KDTree(best.vertices).query([[0.02, 0.43, 0.1], [0.43, 0.43, 0.1]])
    assert distances.max() < 0.1  # the scan comes no nearer than 0.3
    assert not best.observed[nearest].any()
    assert best.confidence[nearest].max() < np.median(best.confidence[best.observed])


def test_what_was_plainly_seen_is_not_doubted():
    points = chair()
    best = complete(points, samples=0).best
    seen = KDTree(points).query(best.vertices)[0] < 0.02
    assert np.quantile(best.confidence[seen], 0.1) > 0.97


def test_one_seed_gives_one_result_and_another_seed_other_samples():
    first, again, other = (complete(chair(), samples=2, seed=seed) for seed in (3, 3, 4))
    for one, two in zip((first.best, *first.samples), (again.best, *again.samples), strict=True):
        np.testing.assert_array_equal(one.vertices, two.vertices)
        np.testing.assert_array_equal(one.faces, two.faces)
        np.testing.assert_array_equal(one.confidence, two.confidence)
    np.testing.assert_array_equal(first.best.vertices, other.best.vertices)
    assert not np.array_equal(first.samples[0].vertices, first.samples[1].vertices)
    assert not np.array_equal(first.samples[0].vertices, other.samples[0].vertices)


def test_completing_leaves_torchs_threads_and_random_state_alone():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    complete(chair(), samples=2, model=SHIPPED)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


def test_the_reference_back_end_gives_the_same_surface():
    fast = complete(chair(), samples=0).best
    with backend("reference"):
        plain = complete(chair(), samples=0).best
    assert np.quantile(KDTree(fast.vertices).query(plain.vertices)[0], 0.95) < 0.003


@pytest.mark.parametrize("layouts", [False, True])
def test_tiles_give_the_samples_of_the_whole_with_no_seam(monkeypatch, open_loops, layouts):
    network = shipped_model().layout
    monkeypatch.setattr(
        network, "settings", network.settings.model_copy(update={"in_rooms": layouts})
    )
    points = np.r_[holey_room() * [2, 1, 1], chair() + np.array([2.4, 0.5, 0])]
    monkeypatch.setattr(planning, "_BUDGET", 0)
    whole = complete(points, samples=1)
    monkeypatch.setattr(planning, "_TILE", 112)
    monkeypatch.setattr(planning, "_HALO", 24)
    monkeypatch.setattr(level, "_TILE", 112)
    tiled = complete(points, samples=1)
    for one, two in zip((whole.best, *whole.samples), (tiled.best, *tiled.samples), strict=True):
        assert not np.array_equal(one.vertices, two.vertices)
        assert np.quantile(KDTree(one.vertices).query(two.vertices)[0], 0.99) < 0.01
        assert two.to_trimesh().area == pytest.approx(one.to_trimesh().area, rel=0.005)
        assert open_loops(two) == open_loops(one)


def test_a_longer_distance_is_never_less_likely():
    logits = torch.randn(50, len(calibration.DISTANCES), generator=torch.Generator().manual_seed(0))
    probabilities = torch.stack([calibration.within(logits, d) for d in np.geomspace(0.01, 5, 40)])
    assert (probabilities.diff(dim=0) >= -1e-6).all()
    ordered = logits.sort().values
    torch.testing.assert_close(calibration.within(ordered, 1.0), ordered[:, 2].sigmoid())


def test_a_scan_past_the_limit_is_refused_with_its_extent():
    limits.check_size(np.array([40, 25, 3]), 0.05)
    with pytest.raises(amodal.InputError, match=r"200 × 100 × 30 m.*--region"):
        limits.check_size(np.array([200, 100, 30]), 0.05)


def test_the_shipped_weights_are_small():
    assert SHIPPED.stat().st_size <= 24_000_000


def test_half_a_chair_grows_into_its_missing_half_and_differently_each_time():
    points = half_a_chair()
    result = complete(points, samples=3)
    for surface in (result.best, *result.samples):
        assert (KDTree(points).query(surface.vertices)[0] > 0.1).mean() > 0.1
    assert np.mean([np.quantile(sample.spread, 0.95) for sample in result.samples]) > 0.05
    assert "free" not in result.state(points * [-1, 1, 1])


def test_a_whole_chair_gains_next_to_nothing():
    parts = [[[0, 0, 0.42], [0.45, 0.45, 0.46]], [[0, 0.41, 0.46], [0.45, 0.45, 0.9]]]
    parts += [[[x, y, 0], [x + 0.04, y + 0.04, 0.42]] for x in (0, 0.41) for y in (0, 0.41)]
    whole = trimesh.util.concatenate([trimesh.creation.box(bounds=part) for part in parts])
    points = np.array(trimesh.sample.sample_surface(whole, 4000, seed=0)[0])
    result = complete(points, samples=2)
    for surface in (result.best, *result.samples):
        assert (KDTree(points).query(surface.vertices)[0] > 0.075).mean() < 0.03


def test_nothing_is_buried_under_rough_ground():
    def height(x, y):
        return 0.3 * np.sin(1.7 * x) * np.cos(2.1 * y) + 0.08 * np.sin(5 * x + 3 * y)

    x, y = np.random.default_rng(0).uniform(0, 4.5, (2, 25_000))
    mesh = complete(np.c_[x, y, height(x, y)], samples=0).best.to_trimesh()
    x, y, z = mesh.triangles_center.T
    assert mesh.area_faces[z < height(x, y) - 0.15].sum() < 0.05 * mesh.area
