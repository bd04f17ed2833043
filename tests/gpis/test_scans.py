import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal.gpis.surface.enclosure import winding_numbers
from amodal.gpis.surface.oriented_sites import oriented_sites


def complete(points, samples=0, seed=0, **parts):
    scan = amodal.Scan(points, **parts)
    return amodal.complete(scan, "gpis", samples, seed, units="m", up="+z", simplify=0)


def mesh_of(surface):
    return trimesh.Trimesh(surface.vertices, surface.faces, process=False)


def tube(radius, length, spacing):
    """Points around the Z axis from zero up, and their normals."""
    turns = np.linspace(0, 2 * np.pi, round(2 * np.pi * radius / spacing), endpoint=False)
    turns, heights = (a.ravel() for a in np.meshgrid(turns, np.arange(0, length, spacing)))
    normals = np.c_[np.cos(turns), np.sin(turns), 0 * turns]
    return radius * normals + np.outer(heights, [0, 0, 1]), normals


def square(side, spacing):
    ticks = np.arange(-side / 2, side / 2 + 1e-9, spacing)
    return np.stack(np.meshgrid(ticks, ticks, [0.0]), axis=-1).reshape(-1, 3)


@pytest.mark.parametrize("flipped", ["absent", "scattered", "one side"])
def test_a_cylinder_faces_outward(flipped):
    points, normals = tube(0.1, 0.4, 0.01)
    wrong = {"scattered": np.random.default_rng(0).random(len(points)) < 0.5}.get(
        flipped, points[:, 0] > 0
    )
    given = None if flipped == "absent" else np.where(wrong[:, None], -normals, normals)
    sites, _, notes = oriented_sites(points, given, None)
    assert ((sites.normals * sites.points)[:, :2].sum(1) > 0.09).all()
    assert given is None or notes == [
        f"{wrong.sum():,} normals faced the wrong way and were flipped."
    ]
    mesh = mesh_of(complete(points, normals=given).best)
    side = np.abs(mesh.vertices[:, 2] - 0.2) < 0.18
    assert mesh.body_count == 1 and mesh.volume > 0
    assert np.linalg.norm(mesh.vertices[side, :2], axis=1) == pytest.approx(0.1, abs=0.002)


def test_zero_and_nan_normals_are_counted_and_replaced(sphere):
    points, normals = sphere(1000), sphere(1000)
    normals[:20], normals[20:31] = 0, np.nan
    sites, _, notes = oriented_sites(points, normals, None)
    assert notes == ["31 zero or missing normals were estimated from their neighbours."]
    assert (sites.normals * sites.points).sum(1).min() > 0.95


@pytest.mark.parametrize("hint", ["normals", "sensors"])
def test_given_normals_or_a_sensor_can_make_a_hollow(sphere, hint):
    points = sphere(1000)
    hints = (-points, None) if hint == "normals" else (None, 0 * points)
    sites, _, notes = oriented_sites(points, *hints)
    assert (sites.normals * sites.points).sum(1).max() < -0.9 and not notes


def test_a_room_faces_inward_and_what_stands_in_it_outward(sphere):
    room = trimesh.creation.box(bounds=[[-2, -2, -1], [2, 2, 1.5]])
    points = np.r_[trimesh.sample.sample_surface(room, 8000, seed=0)[0], 0.4 * sphere(300)]
    sites, _, _ = oriented_sites(points, None, None)
    outward, ball = (sites.normals * sites.points).sum(1) > 0, np.abs(sites.points).max(1) < 0.5
    assert outward[ball].all() and outward[~ball].mean() < 0.01


@pytest.mark.parametrize("axis", range(3))
def test_a_plane_stays_one_flat_sheet_near_its_points(axis):
    vertices = complete(np.roll(square(0.9, 0.1), axis, axis=1)).best.vertices
    vertices = np.roll(vertices, -axis, axis=1)
    assert np.abs(vertices[:, 2]).max() < 0.005
    assert 0.45 <= np.abs(vertices[:, :2]).max() < 0.7


def test_a_wide_hole_in_a_floor_is_filled_flat():
    points = square(1.2, 0.02)
    best = complete(points[np.linalg.norm(points, axis=1) > 0.25]).best
    middle = np.linalg.norm(best.vertices[:, :2], axis=1) < 0.05
    assert middle.any() and np.abs(best.vertices[middle, 2]).max() < 0.01
    assert best.confidence[middle].min() > 0.5  # such fills are mostly right


def test_a_wide_hole_in_a_ball_is_closed_and_known_as_a_guess(sphere):
    points = sphere(4000)
    result = complete(0.1 * points[points[:, 2] < 0.7], samples=2)
    best, heights = result.best, result.best.vertices[:, 2]
    assert all(mesh_of(surface).is_watertight for surface in (best, *result.samples))
    assert np.linalg.norm(best.vertices, axis=1) == pytest.approx(0.1, abs=0.006)
    assert best.confidence[heights < 0.06].min() > 0.95 > best.confidence[heights > 0.09].max()
    assert best.confidence[heights.argmax()] < 0.6
    assert result.probability([[0.1, 0, 0], [0, 0, -0.1]]).min() > 0.9
    assert result.probability([[0, 0, -0.06], [0, 0, -0.14]]).max() < 0.3


def test_a_hemisphere_says_what_it_does_not_support(sphere):
    points = 0.5 * sphere(3000)
    points = points[points[:, 2] > 0]
    best = complete(points).best
    gap = KDTree(points).query(best.vertices)[0]
    assert best.confidence[gap < 0.02].min() > 0.9 > 0.5 > best.confidence[gap > 0.2].max()
    sure = amodal.complete(points, "gpis", 0, up="+z", min_confidence=0.8, simplify=0).best
    assert KDTree(points).query(sure.vertices)[0].max() < 0.1


def test_winding_numbers_are_the_solid_angle_of_the_scans_back(sphere):
    points = sphere(3000)
    half = points[points[:, 2] > 0]
    sites = oriented_sites(half, half, None)[0]
    depths = np.array([0.0, 0.5, 2.0])
    found = winding_numbers(sites, np.outer(depths, [0, 0, -1]), 0.01)
    assert found == pytest.approx((1 - depths / np.hypot(depths, 1)) / 2, rel=0.12)


def test_a_carton_seen_from_a_corner_is_closed_without_bloating():
    box = trimesh.creation.box([0.095, 0.095, 0.22])
    points, faces = trimesh.sample.sample_surface(box, 4000, seed=0)
    result = complete(points[box.face_normals[faces].sum(1) > 0], samples=1)
    best = mesh_of(result.best)
    assert best.is_watertight and mesh_of(result.samples[0]).is_watertight
    assert (best.extents < 1.2 * box.extents).all()
    assert best.volume == pytest.approx(box.volume, rel=0.2)


def test_outliers_beside_a_surface_grow_nothing():
    outliers = np.random.default_rng(0).uniform([-0.4, -0.4, 0.15], [0.4, 0.4, 0.3], (5, 3))
    best = complete(np.r_[square(1.2, 0.02), outliers]).best
    assert np.abs(best.vertices[:, 2]).max() < 0.01


def test_two_close_rods_stay_apart():
    rod, shift = tube(0.02, 0.3, 0.005)[0], np.array([0.03, 0, 0])  # four spacings between them
    result = complete(np.r_[rod - shift, rod + shift], samples=2)
    for surface in (result.best, *result.samples):
        beside = np.abs(surface.vertices[:, 2] - 0.15) < 0.14
        assert np.abs(surface.vertices[beside, 0]).min() > 0.007
    assert mesh_of(result.best).body_count == 2


def test_a_thin_pole_on_a_floor_survives():
    pole = tube(0.02, 1.0, 0.02)[0]
    result = complete(np.r_[square(2.0, 0.02), pole], samples=2)
    for surface in (result.best, *result.samples):
        assert KDTree(surface.vertices).query(pole)[0].max() < 0.02
        around = np.abs(surface.vertices[:, 2] - 0.5) < 0.4
        assert np.linalg.norm(surface.vertices[around, :2], axis=1).max() < 0.04


def test_no_surface_stands_where_the_sensor_saw_through():
    rng, sensor = np.random.default_rng(0), np.array([0, -1.2, 0.9])
    box = trimesh.creation.box(bounds=[[-0.15, -0.15, 0], [0.15, 0.15, 0.3]])
    rays = np.c_[rng.uniform(-0.8, 0.8, (12_000, 2)), np.zeros(12_000)] - sensor
    entry, leave = np.sort((box.bounds[:, None] - sensor) / rays, axis=0)
    share = np.where(entry.max(1) < leave.min(1), entry.max(1), 1)[:, None]
    points = sensor + share * rays
    air = (sensor + share * rays * rng.uniform(0.3, 1, (8, 1, 1))).reshape(-1, 3)
    air = air[KDTree(points).query(air, distance_upper_bound=0.1)[0] > 0.1]
    result = complete(points, samples=2, sensors=sensor)
    for surface in (result.best, *result.samples):
        assert not KDTree(air).query_ball_point(surface.vertices, 0.02, return_length=True).any()


def test_seeds_duplicates_and_map_coordinates(sphere):
    points = 0.1 * sphere(1000)
    points = points[points[:, 2] < 0.05]
    first, again, other = (complete(points, samples=1, seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first.samples[0].vertices, again.samples[0].vertices)
    np.testing.assert_allclose(first.best.vertices, other.best.vertices, atol=1e-6)
    moved = KDTree(first.samples[0].vertices).query(other.samples[0].vertices)[0]
    heights = other.samples[0].vertices[:, 2]
    assert moved[heights > 0.07].mean() > 2 * moved[heights < 0].mean()
    far = complete(np.r_[points, points] + 5e6).best.vertices - 5e6
    assert KDTree(first.best.vertices).query(far)[0].max() < 0.001


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.eye(3), "too few"),
        (np.outer(np.arange(50), [0.01, 0.02, 0.03]), "one line"),
        (np.c_[np.arange(50), np.random.default_rng(0).normal(0, 0.01, (50, 2))], "one line"),
    ],
)
def test_points_that_span_no_surface_are_refused(points, message):
    with pytest.raises(amodal.InputError, match=message):
        oriented_sites(points, None, None)


def test_near_repeats_do_not_set_the_spacing(sphere):
    points = np.repeat(sphere(300), 20, axis=0) + 1e-5 * sphere(6000)
    assert oriented_sites(points, None, None)[1] == pytest.approx(0.2, rel=0.3)


def test_a_dense_part_does_not_make_a_wide_sparse_one_too_fine():
    points = np.r_[square(0.2, 0.001), square(10, 0.1) - [0, 0, 1]]
    assert oriented_sites(points, None, None)[1] > 0.01


def test_two_hundred_calls_in_one_process(sphere):
    for seed in range(200):
        mesh = mesh_of(complete(0.1 * sphere(100, seed=seed)).best)
        assert mesh.volume == pytest.approx(0.00419, rel=0.15)


def test_the_bunny_gets_a_back_that_is_near_the_truth_and_doubted(data):
    result = amodal.complete(amodal.read(data / "scans/bunny/bun000.ply"), method="gpis", samples=0)
    best, truth = result.best, amodal.read(data / "scans/bunny/reference.ply").points
    assert result.method == "gpis" and mesh_of(best).is_watertight
    assert KDTree(truth).query(best.vertices)[0].mean() < 0.005
    assert best.confidence[best.observed].mean() > 0.9 > 0.4 > best.confidence.min()
