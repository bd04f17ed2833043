"""`variety`, `keep_out` and `voxel`, with the real methods."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal.scenes.demo import half_a_chair


def complete(points, **options):
    return amodal.complete(
        points, **{"units": "m", "up": "+z", "device": "cpu", "simplify": 0, **options}
    )


def dome():
    points = trimesh.creation.icosphere(4, 0.4).vertices
    return np.array(points[points[:, 2] > 0])


@pytest.mark.parametrize(("method", "scan"), [("cgca", half_a_chair), ("gpis", dome)])
def test_samples_stray_farther_from_the_best_guess_as_variety_grows(method, scan):
    none, some, full = (complete(scan(), method=method, samples=2, variety=v) for v in (0, 0.3, 1))
    assert len(none.samples) == 2
    for sample in none.samples:
        np.testing.assert_array_equal(sample.vertices, full.best.vertices)

    def between_samples(result):
        one, two = (sample.vertices for sample in result.samples)
        return KDTree(one).query(two)[0].mean() + KDTree(two).query(one)[0].mean()

    assert 0 < between_samples(some) < 0.7 * between_samples(full)


@pytest.mark.parametrize(
    ("method", "scan", "box"),
    [
        ("cgca", half_a_chair, [[0.08, -1, 0.3], [1, 1, 2]]),
        ("gpis", dome, [[-1, -1, -1], [1, 1, -0.04]]),
    ],
)
def test_nothing_is_guessed_in_a_box_that_is_kept_out(method, scan, box, tmp_path):
    shift = np.array([7000.0, -2000, 300])  # the box is in the scan's own frame and units
    points, box = 1000 * scan() + shift, 1000 * np.array(box) + shift

    def guessed_within(result):
        vertices = np.vstack([s.vertices[~s.observed] for s in (result.best, *result.samples)])
        return vertices[((vertices > box[0]) & (vertices < box[1])).all(1)]

    options = {"method": method, "samples": 2, "units": "mm"}
    unhindered = guessed_within(complete(points, **options))
    assert len(unhindered) > 50
    complete(points, keep_out=[box], **options).save(tmp_path / "out")
    result = amodal.load(tmp_path / "out")
    assert not len(guessed_within(result))
    deep = unhindered[((unhindered > box[0] + 60) & (unhindered < box[1] - 60)).all(1)]
    assert set(result.state(deep)) == {"free"}


def test_measured_surface_stays_in_a_box_that_is_kept_out():
    points = half_a_chair()
    result = complete(points, samples=0, keep_out=[[-2, -2, -2, 2, 2, 2]])
    assert result.best.observed.all()
    assert np.median(KDTree(result.best.vertices).query(points)[0]) < 0.015
    assert "free" not in result.state(points)


def test_fine_voxels_follow_a_ridge_and_still_close_a_hole_beyond_their_reach():
    x, y = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 60_000))
    ridge = 0.03 * np.exp(-(((x - 0.7) / 0.02) ** 2))
    points = np.c_[x, y, ridge][np.maximum(abs(x), abs(y)) > 0.5]
    result = complete(points, samples=0, voxel=0.015, tolerance=0.02)
    tree = KDTree(result.best.vertices)
    assert result.report["voxel"] == 0.015
    assert np.median(tree.query(points[points[:, 2] > 0.02])[0]) < 0.005
    distance, nearest = tree.query([0, 0, 0])
    assert distance < 0.02 and not result.best.observed[nearest]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"variety": -1}, "variety must be"),
        ({"voxel": 5}, "voxel, in metres"),
        ({"voxel": "fine"}, "voxel, in metres"),
        ({"voxel": 0.01, "method": "gpis"}, "no voxels"),
        ({"keep_out": [[0, 0, 0, 1, 1]]}, "two corners"),
        ({"keep_out": 3}, "two corners"),
    ],
)
def test_unusable_options_are_refused(options, cause):
    with pytest.raises(amodal.InputError, match=cause):
        complete(dome(), **options)
