import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal import InputError
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.pipeline.job import Job
from amodal.pipeline.settings import Settings

MAP = np.array([500_000.0, 5_000_000.0, 300.0])


def dome(radius=0.1):
    """The upper part of a ball."""
    points = np.array(trimesh.creation.icosphere(3).vertices)
    return radius * points[points[:, 2] > -0.2]


def complete(points, **options):
    """With every vertex that the method made, unless asked otherwise."""
    usual = {"method": "gpis", "samples": 1, "up": "+z", "simplify": 0}
    return amodal.complete(points, **usual | options)


def fit_ball(scan, *, samples, seed, tolerance, variety, progress):
    """Stands in for a method: the ball through the points, trusted near them."""
    progress("Fitting", 0.5)
    design = np.c_[2 * scan.points, np.ones(len(scan.points))]
    *centre, rest = np.linalg.lstsq(design, (scan.points**2).sum(axis=1))[0]
    ball = trimesh.creation.icosphere(4, np.sqrt(rest + np.dot(centre, centre)))
    vertices = np.array(ball.vertices + centre, np.float32)
    confidence = np.minimum(tolerance / (KDTree(scan.points).query(vertices)[0] + 1e-9), 1)
    mesh = Mesh(vertices, np.array(ball.faces, np.int32), confidence.astype(np.float32))
    drawn = replace(mesh, vertices=vertices + np.float32(1e-4 * seed))
    nothing = np.zeros((2, 2, 2), np.float16)
    return Estimate(
        mesh, (drawn,) * samples, Volume(np.zeros(3), 1, nothing, nothing, nothing > 0), 0.005
    )


@pytest.fixture
def plain(monkeypatch):
    """The dome's completion. While it is in use, `fit_ball` takes the place of GPIS."""
    monkeypatch.setattr("amodal.gpis.estimate", fit_ball)
    return complete(dome())


@pytest.mark.parametrize(
    ("radius", "options", "method", "why"),
    [
        (0.1, {}, "gpis", "sparse"),
        (0.1, {"voxel": 0.02}, "cgca", "default"),
        (1.0, {}, "cgca", "default"),
        (1.0, {"method": "gpis"}, "gpis", "asked"),
    ],
)
def test_choice_of_method(radius, options, method, why):
    job = Job.of(amodal.Scan(dome(radius)), Settings(**options))
    assert job.method == method
    assert why in job.reason


def test_default_tolerance(plain):
    assert plain.tolerance == pytest.approx(np.linalg.norm(np.ptp(dome(), axis=0)) / 20, rel=0.05)
    assert Job.of(amodal.Scan(dome(1.0)), Settings()).tolerance == 0.05
    assert Job.of(amodal.Scan(dome(1.0)), Settings(tolerance=0.02)).tolerance == 0.02


def test_each_vertex_says_how_well_the_scan_supports_it(plain):
    best = plain.best
    seen, hidden = best.vertices[:, 2] > 0, best.vertices[:, 2] < -0.06
    assert best.observed[seen].all()
    assert hidden.any() and not best.observed[hidden].any()
    assert best.confidence[seen].mean() > 0.9 > best.confidence[hidden].mean()
    assert plain.report["method"] == plain.method == "gpis"


def test_one_option_removes_unsupported_surface(plain):
    sure = complete(dome(), min_confidence=0.95)
    assert all(surface.confidence.min() >= 0.95 for surface in (sure.best, *sure.samples))
    assert sure.best.observed.mean() > plain.best.observed.mean()
    assert KDTree(sure.best.vertices).query(dome())[0].max() < 0.01


def test_a_sample_with_nothing_confident_is_left_out(monkeypatch, tmp_path):
    def with_a_doubtful_sample(scan, **options):
        found = fit_ball(scan, **options)
        doubtful = replace(found.best, confidence=found.best.confidence / 2)
        return replace(found, samples=(doubtful, found.best))

    monkeypatch.setattr("amodal.gpis.estimate", with_a_doubtful_sample)
    complete(dome(), samples=2, min_confidence=0.9).save(tmp_path)
    result = amodal.load(tmp_path)
    assert len(result.samples) == len(result.distance([0, 0, 0]).samples) == 1
    assert "One sample was left out" in result.report["notes"][0]


@pytest.mark.parametrize(
    "options", [{"max_faces": 12}, {"min_confidence": 0.95}, {"simplify": 0.01}]
)
def test_trimming_the_meshes_changes_no_answer(plain, tmp_path, options):
    complete(dome(), **options).save(tmp_path)
    trimmed, positions = amodal.load(tmp_path), np.random.default_rng(0).normal(0, 0.08, (300, 3))
    assert len(trimmed.best.faces) < len(plain.best.faces)
    for ask in (
        lambda result: result.collision(positions, 0.01, unknown=0),
        lambda result: result.distance(positions).mean,
        lambda result: result.probability(positions),
    ):
        np.testing.assert_array_equal(ask(trimmed), ask(plain))


@pytest.mark.parametrize(
    ("move", "back", "options"),
    [
        (lambda p: p + MAP, lambda p: p - MAP, {}),
        (lambda p: p * 1000, lambda p: p / 1000, {"units": "mm"}),
        (lambda p: np.roll(p, -1, axis=1), lambda p: np.roll(p, 1, axis=1), {"up": "+y"}),
    ],
    ids=["map coordinates", "millimetres", "y up"],
)
def test_the_result_moves_with_the_scan(plain, move, back, options):
    moved = complete(move(dome()), **options).best
    np.testing.assert_allclose(np.linalg.norm(back(moved.vertices), axis=1), 0.1, atol=1e-6)
    assert moved.observed.mean() == pytest.approx(plain.best.observed.mean(), abs=0.02)
    assert back(moved.vertices)[moved.observed, 2].min() > -0.04


def test_gpis_keeps_a_millimetre_at_map_coordinates():
    directions = np.random.default_rng(0).normal(size=(400, 3))
    points = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    near, far = (complete(points + at, method="gpis", samples=0).best for at in (0, MAP))
    gaps = trimesh.proximity.closest_point_naive(near.to_trimesh(), far.vertices[::400] - MAP)[1]
    assert gaps.max() < 1e-3


def test_the_seed_reaches_the_method(plain):
    moved = complete(dome(), seed=np.int64(3)).samples[0].vertices - plain.samples[0].vertices
    np.testing.assert_allclose(moved[:, 2], 3e-4, atol=1e-6)


@pytest.mark.usefixtures("plain")
def test_region_and_face_limit():
    scan = np.vstack([dome(), dome() + np.array([3, 0, 0])])
    result = complete(scan, region=[[2.8, -0.2, -0.05], [3.2, 0.2, 0.2]], max_faces=300)
    for surface in (result.best, *result.samples):
        assert 250 < len(surface.faces) <= 300
        assert (surface.vertices >= [2.8, -0.2, -0.05]).all()
        assert surface.observed[surface.vertices[:, 2] > 0].mean() > 0.95


@pytest.mark.usefixtures("plain")
def test_progress_is_reported():
    shares = []
    assert complete(dome(), samples=0, progress=lambda _, share: shares.append(share)).samples == ()
    assert shares == [0.5]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("method", "poisson"),
        ("samples", -1),
        ("samples", 2.5),
        ("seed", -1),
        ("seed", 10**400),
        ("seed", None),
        ("units", "furlong"),
        ("up", "north"),
        ("tolerance", 0),
        ("tolerance", float("nan")),
        ("tolerance", 50),
        ("region", "1,2,3"),
        ("min_confidence", 80),
        ("max_faces", 0),
        ("colors", "blue"),
        ("simplify", -1),
        ("simplify", "yes"),
    ],
)
def test_a_bad_option_is_named_before_the_scan_is_read(option, value):
    with pytest.raises(InputError, match=option.replace("_", "-")):
        amodal.complete("missing.ply", **{option: value})


@pytest.mark.usefixtures("plain")
def test_the_scans_file_is_never_overwritten(tmp_path):
    paths = [tmp_path / "a + b.ply", tmp_path / "c.ply"]
    for path, half in zip(paths, np.array_split(dome(), 2), strict=True):
        trimesh.PointCloud(half).export(path)
    result = complete(amodal.merge([amodal.read(path) for path in paths]), samples=0)
    for path in paths:
        with pytest.raises(InputError, match="is an input"):
            result.save(path, overwrite=True)


def test_every_public_name_exists():
    assert all(getattr(amodal, name) for name in dir(amodal))
    assert not hasattr(amodal, "compleat")


def test_importing_is_light():
    code = "import sys, amodal.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "amodal" in loaded
    assert not {"numpy", "numba", "scipy", "torch", "trimesh"} & set(loaded)
