"""Each expected value is worked out in the comment or expression beside it."""

import numpy as np
import pytest
import trimesh

from amodal.errors import InputError
from amodal.evaluation import metrics
from amodal.evaluation.accumulator import Accumulator
from amodal.evaluation.cases import Case
from amodal.evaluation.metrics import Cloud
from amodal.evaluation.shapes import Shape

NO_FACES = np.empty((0, 3), int)


def along_x(*xs):
    return np.array([[x, 0, 0] for x in xs], float)


def cloud(*xs):
    return Cloud(along_x(*xs))


def points(*xs, confidence=None):
    return Shape(along_x(*xs), NO_FACES, confidence and np.array(confidence))


def test_chamfer_sums_both_mean_squared_distances():
    a, b = Cloud(np.array([[0, 0, 0], [0, 3, 4]])), cloud(0, 1, 2)
    assert metrics.chamfer(a, b) == pytest.approx((0 + 25) / 2 + (0 + 1 + 4) / 3)


def test_total_mutual_distance():
    # The pairs' distances are 2·1², 2·3² and 2·2², and each sample averages two of them.
    expected = (2 + 18) / 2 + (2 + 8) / 2 + (18 + 8) / 2
    assert metrics.total_mutual_distance([cloud(0), cloud(1), cloud(3)]) == pytest.approx(expected)
    assert metrics.total_mutual_distance([cloud(0), cloud(1)]) == pytest.approx(2 + 2)


def test_hausdorff_runs_from_the_scan_and_is_not_squared():
    samples = [cloud(0, 100), cloud(1, 4)]
    assert metrics.hausdorff(along_x(0, 4), samples) == pytest.approx((4 + 1) / 2)


def test_minimal_matching_runs_from_the_truths():
    truths, samples = [cloud(0), cloud(10)], [cloud(1), cloud(7), cloud(50)]
    assert metrics.minimal_matching_distance(truths, samples) == pytest.approx((2 + 18) / 2)


def test_f_score():
    half, quarter, none = np.arange(2) < 1, np.arange(4) < 1, np.zeros(0, bool)
    assert metrics.f_score(half, quarter) == pytest.approx(2 / (2 + 4))
    assert metrics.f_score(none, half) == 0
    assert metrics.f_score(half, none) is None


def test_calibration_error_weighs_bins_by_their_points():
    confidence, right = np.array([0.92, 1.0, 0.96, 0.2]), np.array([1, 1, 0, 1], bool)
    expected = 3 / 4 * (0.96 - 2 / 3) + 1 / 4 * (1 - 0.2)
    assert metrics.calibration_error(confidence, right) == pytest.approx(expected)


def test_auroc_counts_ties_as_half():
    confidence, right = np.array([0.9, 0.5, 0.5, 0.1, 0.7]), np.array([1, 1, 0, 0, 0], bool)
    # 0.9 beats all three wrong points; 0.5 beats one and ties with one.
    assert metrics.auroc(confidence, right) == pytest.approx((3 + 1.5) / 6)
    assert metrics.auroc(confidence, right | True) is None


def test_a_case_is_scored_in_the_papers_units_and_judged_in_metres():
    case = Case(along_x(0), along_x(0, 1, 2, 3), count=10, unit=2)
    best = points(0.07, 1.04, 2.06, confidence=[0.0, 0.85, 0.25])
    scores = Accumulator(objects=False)
    scores.add("a", case, [best, points(0, 1, 2, 3), points(1, 2, 3)], 0)
    squares = 0.07**2 + 0.04**2 + 0.06**2
    assert scores.summary() == pytest.approx(
        {
            "cd": (squares / 3 + (squares + 0.94**2) / 4) / 2**2,
            "cd_min": 0,
            "cd_avg": (0 + 1 / 4) / 2 / 2**2,
            "tmd": 2 * (1 / 4) / 2**2,
            "uhd": (0 + 1) / 2 / 2,
            "hidden_f": 2 / (2 + 3),  # one of two added points, and one of three hidden
            "ece": (0.15 + 0.25) / 2,
            "auroc": 1,
        }
    )


def test_objects_are_centred_and_matched_across_cases():
    scores = Accumulator(objects=True)
    scores.add("a", Case(along_x(0), along_x(0), 10), [points(3)], 0)
    scores.add("b", Case(along_x(12), along_x(12), 10, origin=(10, 0, 0)), [points(11)], 0)
    # Centred, the truths are 0 and 2 and the samples 3 and 1.
    assert scores.summary()["mmd"] == pytest.approx(2)
    assert scores.summary()["cd_min"] == pytest.approx((18 + 2) / 2)


@pytest.mark.parametrize("seed", range(4))
def test_grid_points_are_the_nodes_within_half_a_voxel(seed):
    rng = np.random.default_rng(seed)
    vertices = rng.uniform(-0.12, 0.12, (6, 3))
    faces = np.array([[0, 1, 2], [1, 2, 3], [4, 4, 5]])  # the last is only a line
    found = Shape(vertices, faces).grid_points(0.05, 10**6, rng)

    nodes = np.indices((27, 27, 27)).reshape(3, -1).T - 13
    corners = vertices[faces]
    corners[2, 1] = corners[2].mean(axis=0) + 1e-9
    gaps = [
        trimesh.triangles.closest_point(np.tile(triangle, (len(nodes), 1, 1)), nodes * 0.0125)
        - nodes * 0.0125
        for triangle in corners
    ]
    expected = nodes[np.linalg.norm(gaps, axis=2).min(axis=0) < 0.025]
    assert found / 0.0125 == pytest.approx(expected)


def test_a_sheet_gives_four_layers_and_a_wild_mesh_is_refused():
    sheet = np.array([[0, 0, 0.003], [3, 0, 0.003], [0, 3, 0.003]])
    rng, face = np.random.default_rng(0), np.array([[0, 1, 2]])
    found = Shape(sheet, face).grid_points(0.05, 5000, rng)
    assert len(found) == 5000
    assert np.unique(found[:, 2]) == pytest.approx([-0.0125, 0, 0.0125, 0.025])
    with pytest.raises(InputError, match="metres"):
        Shape(sheet * 1000, face).grid_points(0.05, 5000, rng)


def test_surface_points_are_even_and_carry_confidence():
    shape = Shape(
        np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0.0]]), np.array([[0, 1, 2]]), np.eye(3)[1]
    )
    found = shape.surface_points(20_000, np.random.default_rng(0))
    assert len(found.vertices) == 20_000
    assert np.mean(found.vertices[:, 0] > 0.5) == pytest.approx(1 / 4, abs=0.01)
    assert found.confidence == pytest.approx(found.vertices[:, 0], abs=1e-6)
