import numpy as np
import pytest
from scipy.spatial import KDTree

from amodal.geometry.normals import fit_planes
from amodal.geometry.points import over_a_sphere
from amodal.geometry.voxel_grid import group_cells, group_equal, group_means
from amodal.scan import Scan, level


def sphere(count=4000):
    points = np.random.default_rng(0).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def test_groups_match_numpy():
    points = np.random.default_rng(0).normal(size=(5000, 3)).round(1)  # with both 0 and −0
    for groups, keys in (
        (group_equal(points), points),
        (group_cells(points, 0.25), np.rint(points * 4)),
    ):
        _, firsts = np.unique(keys, axis=0, return_index=True)
        np.testing.assert_array_equal(groups.firsts, np.sort(firsts))
        np.testing.assert_array_equal(keys[groups.firsts][groups.labels], keys)
        means = group_means(points, groups.labels, len(firsts))
        np.testing.assert_allclose(means[3], points[groups.labels == 3].mean(axis=0))


def test_normals_match_a_plain_eigendecomposition():
    points = np.random.default_rng(0).normal(size=(300, 3))
    nearest = KDTree(points).query(points, 12)[1]
    plain = np.array([np.linalg.eigh(np.cov(part.T))[1][:, 0] for part in points[nearest]])
    normals, _ = fit_planes(points + 5e6, nearest)
    np.testing.assert_allclose(np.abs((normals * plain).sum(axis=1)), 1)


@pytest.mark.parametrize("axis", range(3))
def test_exact_planes_get_perpendicular_normals(axis):
    points = np.insert(np.indices((10, 10)).reshape(2, -1).T, axis, 3, axis=1).astype(float)
    normals, _ = fit_planes(points, KDTree(points).query(points, 16)[1])
    np.testing.assert_allclose(np.abs(normals), np.tile(np.eye(3)[axis], (100, 1)), atol=1e-9)


def test_all_zero_normals_count_as_absent():
    levelled = level(Scan(sphere(), normals=np.zeros((4000, 3))))
    assert levelled.normals is None
    assert "count as absent" in levelled.findings.notes[0]


def test_a_few_bad_normals_are_counted():
    normals = sphere() * 3
    normals[:20], normals[20:31] = 0, np.nan
    levelled = level(Scan(sphere(), normals=normals))
    assert levelled.findings.notes[0].startswith("31 normals are zero or undefined")
    assert np.isnan(levelled.normals[:31]).all()
    np.testing.assert_allclose(
        levelled.frame.directions_to_scan(levelled.normals[31:]), sphere()[31:]
    )


def test_flipped_normals_are_repaired_from_a_sensor_and_otherwise_set_aside():
    cap = sphere()[sphere()[:, 2] > 0.3]
    mixed = cap * np.random.default_rng(1).choice([-1, 1], (len(cap), 1))
    repaired = level(Scan(cap, normals=mixed, sensors=(0, 0, 9)))
    np.testing.assert_allclose(repaired.frame.directions_to_scan(repaired.normals), cap)
    assert "turned round" in repaired.findings.notes[0]
    unaided = level(Scan(cap, normals=mixed))
    assert unaided.normals is None
    assert "both in and out" in unaided.findings.notes[0]


def test_directions_over_a_sphere_are_even():
    positions = over_a_sphere(300)
    np.testing.assert_allclose(np.linalg.norm(positions, axis=1), 1)
    gaps = KDTree(positions).query(positions, [2])[0]
    assert 0.8 < gaps.min() / np.sqrt(4 * np.pi / len(positions)) < 1
