import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from amodal import InputError, Surface
from amodal.geometry.neighbours import PointGrid
from amodal.result.support import Support
from amodal.result.surface import GUESS_COLOR

MAP = np.array([500_000.0, 5_000_000.0, 300.0])


@given(st.integers(0, 10**6), st.integers(1, 500), st.floats(0.02, 0.8))
def test_grid_finds_what_a_tree_finds(seed, count, reach):
    rng = np.random.default_rng(seed)
    points, queries = rng.uniform(-1, 1, (count, 3)), rng.uniform(-1.5, 1.5, (500, 3))
    distance, nearest = KDTree(points).query(queries)
    grid = PointGrid(points, reach)
    np.testing.assert_array_equal(grid.nearest(queries), np.where(distance < reach, nearest, -1))
    np.testing.assert_array_equal(grid.reaches(queries), distance < reach)


def test_a_surface_makes_its_vertices_once_and_only_when_they_are_read():
    made, faces = [], np.array([[0, 1, 2]])
    surface = Surface(lambda: made.append(1) or np.eye(3), faces, *np.ones((3, 3)))
    assert surface.faces is faces and not made
    assert surface.vertices is surface.vertices and made == [1]
    with pytest.raises(AttributeError):
        surface.vertices = np.zeros((3, 3))


def test_an_empty_grid_reaches_nothing():
    assert not PointGrid(np.empty((0, 3)), 1).reaches(np.zeros((4, 3))).any()


@pytest.mark.parametrize(
    ("offset", "scale", "up"), [(MAP, 1.0, "+z"), (np.array([70.0, 0, 9]), 0.001, "-y")]
)
def test_surfaces_are_in_the_scans_frame_and_units(ball, offset, scale, up):
    result = ball(offset, scale, up)
    assert result.best.vertices.dtype == np.float64
    radius = np.linalg.norm(result.best.vertices - offset, axis=1) * scale
    np.testing.assert_allclose(radius, 0.5, atol=1e-6)
    assert result.best.to_trimesh().apply_translation(-offset).volume > 0
    assert result.tolerance == pytest.approx(0.05 / scale)
    assert result.report["cell"] == pytest.approx(0.03 / scale)


def test_seen_vertices_take_the_scans_colour_and_guessed_ones_another(ball):
    best = ball().best
    x, _, z = best.vertices.T
    assert best.observed[x > 0].all()
    assert not best.observed[x < -0.05].any()
    assert (best.colors[(x > 0) & (z > 0.02)] == [200, 30, 30]).all()
    assert (best.colors[(x > 0) & (z < -0.02)] == [30, 200, 30]).all()
    assert (best.colors[~best.observed] == GUESS_COLOR).all()


@pytest.mark.parametrize("count", [1_000, 30_000])
def test_gaps_between_points_count_as_observed_and_holes_do_not(count):
    rng = np.random.default_rng(0)
    points, vertices = (rng.uniform(-0.5, 0.5, (n, 3)) * [1, 1, 0] for n in (count, 5000))
    points = points[np.linalg.norm(points, axis=1) > 0.2]
    observed = Support(points, None, cell=0.005).sees(vertices)
    from_middle = np.linalg.norm(vertices, axis=1)
    assert observed[from_middle > 0.2].mean() > 0.99
    assert not observed[from_middle < 0.12].any()


def test_a_small_hole_is_a_guess_in_a_dense_scan_and_a_coarse_floor_beside_it_is_not():
    rng = np.random.default_rng(0)
    floor = 0.2 * np.indices((20, 20, 1)).reshape(3, -1).T + rng.normal(0, 0.002, (400, 3))
    side = 0.008 * np.indices((1, 120, 100)).reshape(3, -1).T + [2.1, 1, 0]
    strays, hole = rng.uniform([0, 0, 1.5], [4, 4, 3], (300, 3)), np.array([2.1, 1.5, 0.4])
    side = side[np.linalg.norm(side - hole, axis=1) > 0.05]
    support = Support(np.vstack([floor, side, strays]), None, cell=0.025)
    on_floor = rng.uniform(0, 3.8, (5000, 3)) * [1, 1, 0]
    assert support.sees(on_floor).mean() > 0.995 and support.sees(side + 0.005).all()
    assert not support.sees(hole + rng.uniform(-0.017, 0.017, (100, 3)) * [0, 1, 1]).any()
    assert support.sees(on_floor + np.array([0, 0, 0.1])).mean() < 0.01
    assert support.sees(strays + 0.06).mean() < 0.15


def test_probability_is_interpolated_and_zero_far_away(ball):
    result = ball(MAP * 1000, 0.001, "+y")
    radii = np.array([0, 500, 550, 600, 5000])
    probability = result.probability(MAP * 1000 + radii[:, None] * [-0.6, 0.8, 0])
    np.testing.assert_allclose(probability, [0, 1, 0.5, 0, 0], atol=0.06)


def test_states(ball):
    positions = np.array([[0, 0, 0], [-0.5, 0, 0], [0.65, 0, 0], [-0.65, 0, 0], [1.5, 0, 0]])
    # Behind the half that was scanned, the method's word is not enough.
    assert ball().state(positions).tolist() == ["inside", "surface", "free", "unknown", "unknown"]
    seen = ball(sensor=[3, 0, 0])
    assert seen.state(positions).tolist() == ["inside", "surface", "free", "unknown", "free"]
    assert seen.state([[1.5, 0.6, 0], [9, 0, 0]]).tolist() == ["unknown", "unknown"]


def test_queries_keep_their_shape(ball):
    result = ball(sensor=[3, 0, 0])
    for shape in [(), (0,), (4, 2)]:
        assert result.probability(np.zeros((*shape, 3))).shape == shape
        assert result.state(np.zeros((*shape, 3))).shape == shape


@pytest.mark.parametrize("points", [[1, 2], [[0, 0, np.nan]], "here", 3, [[1, 2, 3], [4]]])
def test_bad_queries_are_refused(ball, points):
    with pytest.raises(InputError, match="points must"):
        ball().probability(points)


def test_report_measures_the_guessed_part(ball):
    best = ball().report["best"]
    assert best["area_m2"] == pytest.approx(np.pi, rel=0.01)
    assert best["guessed_m2"] == pytest.approx(np.pi * 0.47, rel=0.05)
    assert best["guessed_confidence"] == pytest.approx(0.47, abs=0.03)


def test_editing_a_trimesh_leaves_the_surface_alone(ball):
    best = ball().best
    mesh = best.to_trimesh()
    np.testing.assert_array_equal(mesh.vertex_attributes["confidence"], best.confidence)
    np.testing.assert_array_equal(mesh.visual.vertex_colors[:, :3], best.colors)
    mesh.vertices += 1
    assert np.abs(best.vertices).max() < 0.51
