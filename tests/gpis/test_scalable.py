import numpy as np
import pytest

from amodal.gpis import GPIS, Matern, ThinPlate, along_normals
from amodal.gpis.kernels import axes
from amodal.gpis.solvers.cluster_tree import cluster_tree
from amodal.gpis.solvers.inducing_points import KEPT, inducing_points, item_values, process_around
from amodal.gpis.solvers.patches import patch_tree, share_out

SPACING = np.sqrt(4 * np.pi / 1700)


@pytest.fixture(scope="module", params=[(ThinPlate(6), 0.001), (Matern(), 0.01)])
def pair(request, sphere):
    """Both solvers on a sphere with a hole sixteen spacings wide."""
    kernel, noise = request.param
    points = sphere(1700)
    points = points[points[:, 2] < 0.7]
    positions, values = along_normals(points, points, 0.03)
    values = values + np.random.default_rng(0).normal(0, noise, len(values))
    return [GPIS(kernel, noise, solver).fit(positions, values) for solver in ("exact", "auto")]


def test_it_is_picked_by_size_and_agrees_with_the_exact_solver(pair, sphere):
    exact, fast = pair
    assert (exact.solver, fast.solver) == ("exact", "scalable")
    at = sphere(800, seed=1)
    (mean, variance), (guess, spread) = (field.mean_and_variance(at) for field in pair)
    seen = at[:, 2] < 0.65
    assert np.abs(guess - mean)[seen].max() < 0.1 * SPACING
    assert np.abs(np.sqrt(spread / variance) - 1).max() < 0.15
    assert np.abs((guess - mean) / np.sqrt(variance)).max() < 0.5
    assert np.abs(fast.gradient(at) - exact.gradient(at))[seen].max() < 0.05
    np.testing.assert_allclose(fast.mean(at), guess, atol=1e-7)


def test_covariance_agrees_with_variance_and_the_exact_solver(pair, sphere):
    exact, fast = pair
    at = sphere(100, seed=2)
    covariance, spread = fast.covariance(at), np.sqrt(exact.variance(at))
    np.testing.assert_allclose(covariance.diagonal(), fast.variance(at), rtol=1e-6)
    assert np.abs((covariance - exact.covariance(at)) / np.outer(spread, spread)).max() < 0.25


def test_samples_have_the_moments_of_the_exact_posterior(pair, sphere):
    exact, fast = pair
    at = sphere(20_000, seed=3)
    at = at[(at[:, 2] > 0.5) & (np.abs(at[:, 1]) < 0.1)][:220]
    scores = (fast.sample(at, count=192) - exact.mean(at)) / np.sqrt(exact.variance(at))
    assert np.abs(scores.mean(0)).max() < 0.5
    assert scores.std(0) == pytest.approx(1, abs=0.25)
    assert scores.std() == pytest.approx(1, abs=0.1)


def test_mean_and_samples_have_no_seams(pair):
    turns = np.linspace(0, np.pi, 20_000)
    arc, fast = np.c_[np.sin(turns), 0 * turns, np.cos(turns)], pair[1]
    # A step of a thousandth of the spacing would exceed these. Samples are rough by nature.
    for values, limit in [(fast.mean(arc), 0.03), (fast.draw()[0](arc), 0.4)]:
        slopes = np.diff(values) / turns[1]
        assert np.abs(np.diff(slopes)).max() < limit


@pytest.mark.parametrize("dimensions", [1, 2])
def test_fewer_dimensions(dimensions):
    rng = np.random.default_rng(0)
    points, at = rng.uniform(-1, 1, (2, 3000, dimensions))
    points = points[np.abs(points[:, 0]) > 0.1]
    values = np.sin(3 * points).sum(1) + rng.normal(0, 0.02, len(points))
    fields = (GPIS(ThinPlate(), 0.02, s).fit(points, values) for s in ("exact", "scalable"))
    (mean, variance), (guess, spread) = (field.mean_and_variance(at[:500]) for field in fields)
    assert np.abs((guess - mean) / np.sqrt(variance)).max() < 0.5
    assert np.abs(np.sqrt(spread / variance) - 1).max() < 0.15


def test_no_queries(pair):
    none, fast = np.empty((0, 3)), pair[1]
    assert fast.mean(none).shape == fast.variance(none).shape == (0,)
    assert fast.gradient(none).shape == (0, 3)
    assert fast.sample(none, 2).shape == (2, 0)


def test_a_view_counts_the_information_of_every_constraint_once():
    points = np.random.default_rng(0).normal(0, 1e-7, (5000, 3))  # so that all see one value
    inducing = inducing_points(ThinPlate(4).form(3), axes(points), np.ones(5000), 3)
    items, _ = process_around(ThinPlate(4).form(3), inducing, inducing.tree.box[-1:], 60)
    noise = np.zeros((len(items), len(items) + KEPT))
    for row, item in enumerate(items):
        noise[row, row : row + KEPT] = inducing.noise[item]
    noise = noise[:, : len(items)]
    weights = np.linalg.inv(noise + np.triu(noise, 1).T).sum(0)
    values = np.random.default_rng(1).normal(size=(1, 5000))
    assert weights.sum() == pytest.approx(5000, rel=1e-3)
    assert weights @ item_values(inducing, values)[0, items] == pytest.approx(values.sum(), 1e-2)


def test_patches_share_out_every_query_wholly(sphere):
    patches = patch_tree(cluster_tree(axes(sphere(5000)), KEPT), 3, 240)
    shares = share_out(patches, axes(np.random.default_rng(0).normal(0, 4, (500, 3))))
    np.testing.assert_allclose(np.bincount(shares.query, shares.weight, 500), 1)
    assert not patches.child[shares.patch].any()
