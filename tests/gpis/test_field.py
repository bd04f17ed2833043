import doctest
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from amodal import InputError
from amodal.gpis import GPIS, Matern, SquaredExponential, ThinPlate, along_normals, inside_outside
from amodal.gpis import field as field_module
from amodal.gpis.kernels import LEAST_RADIUS, Form, Kernel

R = 5.0
FORMULAS = [
    (1, ThinPlate(R), lambda r: (2 * r**3 - 3 * R * r**2 + R**3) / 12),
    (2, ThinPlate(R), lambda r: xlogy(2 * r**2, r) - (1 + 2 * np.log(R)) * r**2 + R**2),
    (3, ThinPlate(R), lambda r: 2 * r**3 - 3 * R * r**2 + R**3),
    (1, SquaredExponential(0.5, scale=2), lambda r: 4 * np.exp(-2 * r**2)),
    (3, SquaredExponential(0.5), lambda r: np.exp(-2 * r**2)),
    (2, Matern(3**0.5), lambda r: (1 + r) * np.exp(-r)),
    (3, Matern(5**0.5, 2.5), lambda r: (1 + r + r**2 / 3) * np.exp(-r)),
]


def problem(dimensions, count=40):
    rng = np.random.default_rng(dimensions)
    points, queries = rng.uniform(-1, 1, (count, dimensions)), rng.uniform(-1, 1, (12, dimensions))
    return points, np.sin(3 * points).sum(1), rng.uniform(0.05, 0.3, count), queries


@pytest.mark.parametrize("solver", ["exact", "scalable"])
@pytest.mark.parametrize(("dimensions", "kernel", "formula"), FORMULAS)
def test_posterior_matches_the_formulas(dimensions, kernel, formula, solver):
    points, values, noise, queries = problem(dimensions)
    field = GPIS(kernel, noise, solver).fit(points, values)
    cross = formula(cdist(queries, points))
    gain = cross @ np.linalg.inv(formula(cdist(points, points)) + np.diag(noise**2))
    mean, covariance = gain @ values, formula(cdist(queries, queries)) - gain @ cross.T
    marginal = stats.norm(mean, np.sqrt(covariance.diagonal()))
    steps = 1e-5 * np.eye(dimensions)
    slopes = [(field.mean(queries + step) - field.mean(queries - step)) / 2e-5 for step in steps]
    close = {"rtol": 1e-6, "atol": 1e-7}
    np.testing.assert_allclose(field.mean(queries), mean, **close)
    np.testing.assert_allclose(field.covariance(queries), covariance, **close)
    np.testing.assert_allclose(field.variance(queries), covariance.diagonal(), **close)
    np.testing.assert_allclose(field.probability_inside(queries), marginal.cdf(0), **close)
    np.testing.assert_allclose(field.surface_likelihood(queries), marginal.pdf(0), **close)
    np.testing.assert_allclose(field.gradient(queries), np.transpose(slopes), atol=1e-4)


def cauchy(row, count, factor):
    for j in range(count):
        row[j] = factor / (1 + row[j])


def cauchy_slope(row, count, factor):
    for j in range(count):
        row[j] = -2 * factor / (1 + row[j]) ** 2


class Cauchy(Kernel):
    def form(self, dimensions):
        return Form(cauchy, cauchy_slope, 0.5, self.scale**2)

    def spectrum(self, dimensions, steps):
        raise NotImplementedError


@pytest.mark.parametrize("solver", ["exact", "scalable"])
def test_a_new_kernel_needs_no_change_to_the_solvers(solver):
    test_posterior_matches_the_formulas(3, Cauchy(), lambda r: 1 / (1 + 4 * r**2), solver)


def test_a_posterior_works_in_another_process():
    field = GPIS(noise=0.01).fit([-1.0, 0.0, 1.0], [1.0, -1.0, 1.0])
    script = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).mean([0.3]))"
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(field), capture_output=True, check=True
    )
    assert float(done.stdout) == pytest.approx(field.mean([0.3])[0])


def test_log_likelihood_is_the_normal_density():
    points, values, noise, _ = problem(3)
    prior = stats.multivariate_normal(cov=FORMULAS[2][2](cdist(points, points)) + np.diag(noise**2))
    found = GPIS(ThinPlate(R), noise).fit(points, values).log_likelihood()
    assert found == pytest.approx(prior.logpdf(values))


def assert_moments(samples, field, queries, slack):
    spread = np.sqrt(field.variance(queries))
    assert np.abs((samples.mean(0) - field.mean(queries)) / spread).max() < slack
    error = np.cov(samples.T) - field.covariance(queries)
    assert np.abs(error / np.outer(spread, spread)).max() < slack


def test_joint_samples_have_the_posterior_moments():
    points, values, noise, queries = problem(3)
    field = GPIS(ThinPlate(R), noise).fit(points, values)
    assert_moments(field.sample(queries, count=100_000), field, queries, 0.015)
    assert (field.sample(queries, 2, seed=1) == field.sample(queries, 2, seed=1)).all()
    assert (field.sample(queries, 2, seed=1) != field.sample(queries, 2, seed=2)).all()


@pytest.mark.parametrize(("dimensions", "kernel", "_"), FORMULAS)
def test_drawn_functions_have_the_posterior_moments(dimensions, kernel, _):
    points, values, noise, queries = problem(dimensions)
    queries = np.r_[queries, points[:4]]  # where leaving out the noise would show
    field = GPIS(kernel, noise).fit(points, values)
    assert_moments(np.array([draw(queries) for draw in field.draw(1500)]), field, queries, 0.13)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_thin_plate_is_positive_definite_up_to_the_edge_of_its_domain(dimensions, sphere):
    points = ball(sphere, dimensions)
    spectrum = np.linalg.eigvalsh(ThinPlate(2 * LEAST_RADIUS[dimensions])(points, points))
    assert spectrum[0] > -1e-13 * spectrum[-1]


def ball(sphere, dimensions):
    radii = np.linspace(0.01, 1.5, 1500).clip(max=1) ** (1 / dimensions)
    return sphere(1500, dimensions) * radii[:, None]


@pytest.mark.parametrize("radius", [2.0, 2.44])  # the slides ask only for the diameter
def test_a_radius_that_is_not_positive_definite_is_refused(sphere, radius):
    points = ball(sphere, 3)
    assert np.linalg.eigvalsh(ThinPlate(radius)(points, points))[0] < -1e-4
    with pytest.raises(InputError, match=r"too small.*at least 2\.6"):
        GPIS(ThinPlate(radius), 0.1).fit(points, points[:, 0])


def test_domain_is_roomy_refuses_far_queries_and_widens(sphere):
    points, values = along_normals(sphere(50), sphere(50))
    field, far = GPIS(noise=0.01).fit(points, values), [[9.0, 0, 0]]
    assert field.variance([[2.5, 0, 0]]) > 0
    for ask in (field.mean, field.gradient, field.variance, field.covariance, field.sample):
        with pytest.raises(InputError, match=r"outside the domain.*bounds"):
            ask(far)
    assert GPIS(noise=0.01).fit(points, values, bounds=[[-1, -1, -1], [9, 1, 1]]).variance(far) > 0


@pytest.mark.parametrize("count", [400, 1500])
def test_likelihood_recovers_noise_scale_and_length(count):
    rng = np.random.default_rng(0)
    points, truth = rng.uniform(-1, 1, (count, 2)), Matern(0.3, scale=2.0)
    lower = np.linalg.cholesky(truth(points, points) + 0.2**2 * np.eye(count))
    field = GPIS(Matern()).fit(points, lower @ rng.normal(size=count), tune=["scale", "length"])
    found = field.noise[0], field.kernel.scale, field.kernel.length
    assert found == pytest.approx((0.2, 2.0, 0.3), rel=0.3)


@given(st.floats(-3, 3), st.sampled_from([0, 5e6]), st.booleans())
def test_defaults_find_a_circle_of_any_size_anywhere(power, shift, normals):
    turns, size = np.arange(24) * np.pi / 12, 10**power
    ring = np.c_[np.cos(turns), np.sin(turns)]
    on = shift + size * ring
    around = inside_outside(on, [shift, shift], shift + 2 * size * ring[::3])
    (curve,) = GPIS().fit(*(along_normals(on, ring) if normals else around)).surface().curves()
    assert (curve[0] == curve[-1]).all()
    assert np.linalg.norm(curve - shift, axis=1) == pytest.approx(size, rel=0.02)


@pytest.mark.parametrize("solver", ["exact", "scalable"])
@pytest.mark.parametrize("kernel", [None, ThinPlate(), SquaredExponential()])
@pytest.mark.parametrize("shape", [(0, 0, 0), (1, 0, 0), (1, 1, 0)])
def test_repeated_collinear_and_coplanar_points_without_noise(shape, kernel, solver):
    points = np.tile(np.random.default_rng(0).uniform(-1, 1, (150, 3)) * shape, (3, 1))
    field = GPIS(kernel, 0.0, solver).fit(points, 1 + points[:, 0])
    np.testing.assert_allclose(field.mean(points), 1 + points[:, 0], atol=1e-3)
    near = points[:20] + 0.1
    for answer in (field.variance(near), field.sample(near), field.probability_inside(points)):
        assert np.isfinite(answer).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GPIS().fit(np.empty((0, 3)), []), "none"),
        (lambda: GPIS().fit([[0, np.nan]], [1]), "NaN"),
        (lambda: GPIS().fit(np.eye(4), np.ones(4)), "shape"),
        (lambda: GPIS().fit([0, 1], [1]), "values"),
        (lambda: GPIS().fit([0, 1], [0, 0]).surface(), "inside from outside"),
        (lambda: GPIS().fit([0, 1], [1, -1]).surface(cell=0), "cell"),
        (lambda: GPIS().fit([0, 1], [1, -1], tune=["length"]), "length"),
        (lambda: GPIS().fit([0, 1], [1, -1], bounds=[1, 0]), "bounds"),
        (lambda: GPIS(noise=-1).fit([0, 1], [1, -1]), "negative"),
        (lambda: GPIS(noise=[1, 2, 3]).fit([0, 1], [1, -1]), "noise"),
        (lambda: GPIS(solver="fast").fit([0, 1], [1, -1]), "solver"),
        (lambda: GPIS(solver="exact").fit(np.arange(30_000), np.ones(30_000)), "at most"),
        (lambda: ThinPlate(radius=0), "radius"),
        (lambda: Matern(smoothness=1), "smoothness"),
        (lambda: along_normals([[0, 0], [1, 0]], [[0, 1], [0, 0]]), "zero"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_offsets_shrink_between_close_surfaces():
    line = np.linspace(0, 1, 50)
    points = np.r_[np.c_[line, 0 * line], np.c_[line, 0 * line + 0.1]]
    positions, values = along_normals(points, np.repeat([[0, 1], [0, -1]], 50, axis=0), offset=0.2)
    np.testing.assert_allclose(values, 0.05 - np.abs(positions[:, 1] - 0.05), atol=1e-12)


def test_the_docstring_runs():
    assert doctest.testmod(field_module) == (0, 2)


def test_the_example_draws_its_figures_without_torch(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "gpis_figures.py"
    run = [sys.executable, "-X", "importtime", script, tmp_path]
    assert " torch" not in subprocess.run(run, check=True, capture_output=True, text=True).stderr
    assert len(list(tmp_path.glob("*.png"))) == 3
