import json

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from amodal.errors import InputError
from amodal.scan import Scan, Source, level
from amodal.scan.alignment import anchor
from amodal.scan.preprocess import downsampling

UTM = np.array([500_000.0, 5_000_000.0, 300.0])
TO_Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


def turn(degrees):
    return Rotation.from_euler("z", degrees, degrees=True).as_matrix()


def gap(first, second):
    assert first.shape == second.shape
    return KDTree(first).query(second)[0].max()


@given(
    seed=st.integers(0, 1000),
    heading=st.floats(0, 360),
    changes=st.sets(st.sampled_from(["mm", "y up", "utm", "outlier", "repeated", "shuffled"])),
    ceiling=st.booleans(),
)
def test_a_scan_saved_another_way_levels_to_the_same_points(room, seed, heading, changes, ceiling):
    original, rng = room(seed, ceiling), np.random.default_rng(seed)
    points = original @ turn(heading).T
    if "outlier" in changes:
        points = np.vstack([points, [10 ** rng.uniform(1.3, 7), 3, 1]])
    if "repeated" in changes:
        points = np.repeat(points, 3, axis=0)
    if "shuffled" in changes:
        points = rng.permutation(points)
    points = points @ TO_Y_UP.T if "y up" in changes else points
    points = points + UTM if "utm" in changes else points
    points, units = (points * 1000, "mm") if "mm" in changes else (points, "auto")
    assert gap(level(Scan(original)).points, level(Scan(points), units).points) < 1e-6


def test_thinned_scans_and_lone_objects_keep_that_law(room, box):
    lone = box((0, 0, 0), (0.9, 0.5, 0.7), 3000, np.random.default_rng(0), [(0, 0), (1, 0), (2, 0)])
    for points in (room(density=2300), lone):
        moved = points[::-1] @ turn(37).T + UTM
        assert gap(level(Scan(points)).points, level(Scan(moved), up="+z").points) < 1e-6


def test_rounding_to_millimetres_barely_moves_the_frame(room):
    points = room() @ turn(20).T
    assert np.abs(level(Scan(points)).points - level(Scan(points.round(3))).points).max() < 0.004


def test_uneven_density_leaves_a_grid_in_the_same_place(room):
    dense = room(1, density=3000)
    uneven = np.vstack([room(), dense[np.linalg.norm(dense - (5, 3.6, 0), axis=1) < 2]])
    frames = [level(Scan(points @ turn(20).T)).frame for points in (room(), uneven)]
    first, second = (frame.to_level(room() @ turn(20).T) for frame in frames)
    periods = np.rint((first - second).mean(axis=0) / anchor.PERIOD)
    assert np.abs(first - second - periods * anchor.PERIOD).max() < 0.01


@pytest.mark.parametrize("up", ["auto", "+z"])
def test_walls_follow_the_axes(room, up):
    levelled = level(Scan(room(noise=0) @ turn(37).T), up=up)
    np.testing.assert_allclose(levelled.findings.extent, (5.0, 3.6, 2.6), atol=0.005)
    assert levelled.findings.floor == pytest.approx(levelled.points[:, 2].min(), abs=0.005)


@given(up=st.tuples(*[st.integers(-3, 3)] * 3).filter(any))
def test_a_given_up_is_used_exactly_and_the_frame_leads_back(room, up):
    points, sensor = room(density=20) * 100 + UTM, UTM + 150
    levelled = level(Scan(points, sensors=sensor), "cm", up)
    frame = levelled.frame
    assert np.linalg.det(frame.rotation) == pytest.approx(1)
    np.testing.assert_allclose(frame.directions_to_scan([0, 0, 1]), up / np.linalg.norm(up))
    np.testing.assert_allclose(frame.to_scan(levelled.points), points, rtol=0, atol=1e-7)
    np.testing.assert_allclose(frame.to_level(sensor), levelled.sensors[-1], atol=1e-9)
    np.testing.assert_allclose(frame.matrix @ (*points[0], 1), (*levelled.points[0], 1), atol=1e-9)


def test_findings_count_what_was_dropped(room):
    points = room()
    extra = [
        points[:7],
        [[np.nan, 0, 0], [0, np.inf, 0]],
        [[900, 0, 0], [0, -40, 0], [1e300, 0, 0]],
    ]
    found = json.loads(json.dumps(level(Scan(np.vstack([points, *extra]))).findings.to_dict()))
    assert (found["duplicates"], found["non_finite"], found["strays"]) == (7, 2, 3)
    assert found["points_used"] == len(points)
    assert (found["units"], found["units_from"], found["up_from"]) == ("m", "assumed", "floor")
    assert found["spacing"] == pytest.approx(200**-0.5, rel=0.15)


def test_a_sparse_far_wall_stays_but_a_clump_in_the_distance_goes(room):
    y, z = np.mgrid[-3:3:0.4, 0:3:0.4].reshape(2, -1)
    wall = np.column_stack([np.full(len(y), 18.0), y, z])
    clump = np.random.default_rng(0).normal(500, 0.05, (60, 3))
    assert level(Scan(np.vstack([room(), wall, clump]))).findings.strays == len(clump)


def test_noise_scattered_far_and_wide_goes(room):
    noise = np.random.default_rng(0).uniform(-100, 100, (800, 3))
    assert max(level(Scan(np.vstack([room(), noise]))).findings.extent) < 6


@pytest.mark.parametrize(("radius", "cell"), [(0.075, 0.0003125), (1.0, 0.005)])
def test_thinning_suits_the_size_and_stays_on_the_surface(radius, cell):
    directions = np.random.default_rng(0).normal((0, 0, 8), 1, (200_000, 3))
    directions[:2000] -= (0, 0, 8)  # a dense cap on a sparse sphere
    points = radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    levelled = level(Scan(points, np.full(points.shape, 200, np.uint8), points), up="+z")
    assert 2000 < len(levelled.points) < 100_000
    assert f"{1000 * cell:.3g} mm" in levelled.findings.notes[-1]
    radii = np.linalg.norm(levelled.frame.to_scan(levelled.points), axis=1)
    assert np.abs(radii - radius).max() < cell / 100
    assert (levelled.colors == 200).all() and levelled.normals.shape == levelled.points.shape
    whole = level(Scan(points[: downsampling.ENOUGH])).findings
    assert whole.points_used + whole.strays == downsampling.ENOUGH
    assert whole.strays < 50


def test_a_mesh_is_sampled_evenly_over_its_faces():
    mesh = trimesh.creation.box((2, 1, 0.5))
    vertices = np.vstack([mesh.vertices, [[50, 0, 0]]])  # in no face
    levelled = level(Scan(vertices, faces=mesh.faces))
    points = levelled.frame.to_scan(levelled.points)
    np.testing.assert_allclose((np.abs(points) / (1, 0.5, 0.25)).max(axis=1), 1)
    assert np.mean(points[:, 2] > 0.2499) == pytest.approx(2 / mesh.area, abs=0.005)
    assert (np.einsum("ij,ij->i", levelled.normals, levelled.points) > 0).all()
    in_millimetres = level(Scan(vertices * 1000 + UTM, faces=mesh.faces), "mm")
    np.testing.assert_allclose(in_millimetres.points, levelled.points, atol=1e-5)


def test_a_region_is_cut_out_but_up_comes_from_the_whole(room):
    points = room() @ TO_Y_UP.T
    levelled = level(Scan(points), region="1,2.5,0.1,-0.1,1.2,-2")  # two walls, no floor
    assert levelled.findings.up == (0, 1, 0)
    assert (
        len(levelled.points)
        == np.all((points > (-0.1, 1.2, -2)) & (points < (1, 2.5, 0.1)), 1).sum()
    )
    with pytest.raises(InputError, match="0 distinct points in the region"):
        level(Scan(points), region=[[9, 9, 9], [10, 10, 10]])


@pytest.mark.parametrize("factor", [1000, 100, 0.0001])
def test_an_implausible_size_is_refused_with_its_extent_and_the_option(room, factor):
    with pytest.raises(InputError, match=rf"room\.ply: .*{str(5 * factor)[:2]}.* × .*--units"):
        level(Scan(room(noise=0).round(2) * factor, source=Source("room.ply")), up="+z")


def test_a_chair_in_centimetres_is_refused_but_a_hall_in_metres_is_not(room, box):
    with pytest.raises(InputError, match="--units cm"):
        level(Scan(box((0, 0, 0), (50, 50, 90), 1, np.random.default_rng(0))))
    assert level(Scan(room(density=2500) * 7)).findings.extent[0] > 34


def test_the_option_outranks_the_files_units(room):
    scan = Scan(room() * 1000, source=Source(units=0.001))
    assert level(scan).findings.units_from == "file"
    assert level(scan, units="0.002").findings.extent[0] == pytest.approx(10, abs=0.1)


def test_degrees_are_refused(room):
    with pytest.raises(InputError, match="degrees"):
        level(Scan(room() * (1e-5, 1e-5, 1) + (8.5, 47.4, 400)))


@pytest.mark.parametrize(
    "options",
    [
        {"units": "yards"},
        {"units": 0},
        {"units": np.nan},
        {"up": "+w"},
        {"up": (0, 0, 0)},
        {"region": "1,2"},
    ],
)
def test_bad_options_are_named(room, options):
    with pytest.raises(InputError, match=f"^{next(iter(options))} must be"):
        level(Scan(room(density=5)), **options)


@pytest.mark.parametrize("shape", [(10, 10, 1), (10, 1, 10), (1, 10, 10), (40, 1, 1), (3, 2, 2)])
def test_flat_straight_and_tiny_scans_level(shape):
    points = np.indices(shape).reshape(3, -1).T * 0.1
    levelled = level(Scan(points))
    assert levelled.findings.up == (0, 0, 1)
    np.testing.assert_allclose(levelled.frame.to_scan(levelled.points), points, atol=1e-12)


def test_too_few_points_are_refused():
    with pytest.raises(InputError, match="1 distinct points"):
        level(Scan(np.ones((500, 3))))


@pytest.mark.parametrize("length", [1e308, 1e-320])
def test_a_given_up_may_have_any_length(room, length):
    found = level(Scan(room(density=5)), up=(length, length, 0)).findings
    np.testing.assert_allclose(found.up, (0.5**0.5, 0.5**0.5, 0))
