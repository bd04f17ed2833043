from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal.cgca.postprocess import mls
from amodal.cgca.postprocess.detail import with_detail
from amodal.cgca.postprocess.visibility import RayLookup
from amodal.estimate import Estimate
from amodal.geometry.bvh import BVH
from amodal.geometry.mesh import Mesh
from amodal.result.rendering import Camera, render
from amodal.scan import Levelled
from amodal.scenes.scanning.scanners import range_find

CELL = 1 / 60
EYE = np.array([0, -0.6, 0.6])
CUP = 0.045  # its radius; it is 0.1 high


def board(height=lambda x, y: 0 * x, size=0.6):
    """A stand-in for a learned mesh: a grid that faces up."""
    count = round(size / CELL) + 1
    x, y = np.meshgrid(*[np.linspace(-size / 2, size / 2, count)] * 2, indexing="ij")
    corner = np.arange(count**2).reshape(count, count)[:-1, :-1].reshape(-1, 1)
    faces = corner + np.array([0, count, count + 1, 0, count + 1, 1])
    vertices = np.stack([x, y, height(x, y)], axis=-1).reshape(-1, 3).astype(np.float32)
    return Mesh(vertices, faces.reshape(-1, 3).astype(np.int32), np.full(count**2, 0.5, "f"))


def triangles(mesh):
    return mesh.vertices[mesh.faces]


def look(soup, noise=0.0005, eye=EYE, pitch=0.003):
    ticks = np.arange(-0.3, 0.3, pitch)
    aims = np.stack(np.meshgrid(ticks, ticks, [0.0]), axis=-1).reshape(-1, 3) - eye
    rays = aims / np.linalg.norm(aims, axis=1, keepdims=True)
    return range_find(soup.astype(np.float32), eye, rays, noise, np.random.default_rng(0)).points


def detailed(points, mesh, eye=EYE, spacing=0.004, tolerance=0.05, samples=()):
    sensors = None if eye is None else np.broadcast_to(eye, points.shape)
    findings = SimpleNamespace(spacing=spacing)
    scan = Levelled(points.astype(float), None, None, sensors, None, findings)
    return with_detail(Estimate(mesh, samples, None, CELL), scan, tolerance)


def distances(points, mesh):
    return BVH(mesh).distance(points)


def spread(mesh, count=200_000):
    """Points all over a mesh, and their normals."""
    shape = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    points, faces = trimesh.sample.sample_surface(shape, count, seed=0)
    return points, shape.face_normals[faces]


@pytest.fixture(scope="module")
def cup():
    """The scan of an open cup on a table, and the lidded lump that a model makes of it."""
    wall = trimesh.creation.cylinder(CUP, segment=[[0, 0, 0], [0, 0, 0.1]], sections=64)
    soup = np.r_[wall.triangles[np.abs(wall.face_normals[:, 2]) < 0.5], triangles(board())]
    lump = board(lambda x, y: 0.1 * np.clip((0.08 - np.hypot(x, y)) / 0.03, 0, 1))
    return look(soup), lump


@pytest.mark.parametrize("eye", [EYE, None, np.full(3, np.nan)])
def test_a_cup_keeps_its_round_wall_which_faces_the_air(cup, eye):
    points, lump = cup
    mesh = detailed(points, lump, eye).best
    wall = points[points[:, 2] > 0.01][::5]
    assert np.median(distances(wall, lump)) > 0.005
    assert np.quantile(distances(wall, mesh), 0.9) < 0.002
    places, normals = spread(mesh)
    front = (np.abs(places[:, 0]) < 0.025) & (places[:, 1] < 0) & (abs(places[:, 2] - 0.05) < 0.03)
    assert np.abs(np.hypot(*places[front, :2].T) - CUP).max() < 0.003  # and no second sheet
    assert (normals[front, 1] < 0).all()


def test_the_lid_goes(cup):
    places = spread(detailed(*cup).best)[0]
    assert not ((np.hypot(*places[:, :2].T) < 0.04) & (places[:, 2] > 0.08)).any()


@pytest.mark.parametrize(("eye", "stays"), [(EYE, False), (None, True)])
def test_a_shelf_beside_the_cup_goes_if_the_sensor_saw_through_it(cup, eye, stays):
    points, lump = cup
    shelf = board(lambda x, y: 0 * x + 0.12)
    both = Mesh(
        np.r_[lump.vertices, shelf.vertices],
        np.r_[lump.faces, shelf.faces + len(lump.vertices)],
        np.r_[lump.confidence, shelf.confidence],
    )
    places = spread(detailed(points, both, eye).best)[0]
    assert (np.linalg.norm(places - [0, -0.08, 0.12], axis=1) < 0.008).any() == stays


def test_the_seam_leaves_no_gap_in_the_table(cup):
    mesh = detailed(*cup).best
    front = np.array([[-0.15, -0.15, 0], [0.15, -0.05, 0]])
    above = Camera.framing(front, azimuth=-90, elevation=90, size=(900, 300))
    picture = np.array(render(mesh.vertices, mesh.faces, (100, 100, 100), above))
    assert picture[30:-30].max() < 255  # no pixel, 0.4 mm wide, is all background


def test_samples_share_the_fine_surface_and_keep_their_own_guesses(cup):
    points, lump = cup
    other = replace(lump, vertices=lump.vertices + np.float32([0, 0, 0.002]))
    estimate = detailed(points, lump, samples=(other,))
    best, sample = estimate.best, estimate.samples[0]
    fine = best.vertices[best.confidence > 0.9]
    assert len(fine) > 500
    np.testing.assert_array_equal(fine, sample.vertices[sample.confidence > 0.9])
    far = [m.vertices[np.hypot(*m.vertices[:, :2].T) > 0.2] for m in (other, sample)]
    np.testing.assert_array_equal(*far)
    np.testing.assert_array_equal(detailed(points, lump).best.faces, best.faces)


def test_confidence_falls_with_the_tolerance(cup):
    assert 0.6 < detailed(*cup, tolerance=0.002).best.confidence.max() < 0.8


def test_spindles_take_the_place_of_a_panel():
    places = np.arange(-0.1, 0.11, 0.05)
    rods = [trimesh.creation.cylinder(0.006, segment=[[x, -0.2, 0], [x, 0.2, 0]]) for x in places]
    points = look(np.concatenate([rod.triangles for rod in rods]), pitch=0.002)
    found, normals = spread(detailed(points, board(size=0.2), eye=None).best)
    middle = np.abs(found[:, 1]) < 0.08
    across = found[middle, :1] - places
    across = across[np.arange(len(across)), np.abs(across).argmin(axis=1)]
    assert np.hypot(across, found[middle, 2]).max() < 0.013
    assert abs(normals[middle].mean(axis=0)).max() < 0.05  # closed all round
    assert np.mean(normals[middle, 0] * across > 0) > 0.8
    assert KDTree(found).query(points[np.abs(points[:, 1]) < 0.08])[0].max() < 0.007


def flaws():
    rng = np.random.default_rng(0)
    flat = look(triangles(board()), noise=0)
    x, y, _ = flat.T
    up = np.array([0, 0, 1])
    yield "clean", flat
    yield "noise", flat + rng.normal(0, 0.008, flat.shape)
    yield "ripples", flat + 0.012 * (np.sin(70 * x) * np.sin(90 * y))[:, None] * up
    yield "steps", flat + 0.05 * np.round(np.sin(20 * x) * np.sin(14 * y))[:, None] * up
    for slope in (0.1, 0.4, 1.0):  # depth steps across a wall that is seen at a slant
        depth = 0.025 * np.round(slope * x / 0.025)
        turn = trimesh.transformations.rotation_matrix(np.arctan(slope), [0, 1, 0])[:3, :3]
        stepped = np.c_[x, y, depth] @ turn.T
        yield f"slanted-steps-{slope}", stepped[np.abs(stepped[:, 0]) < 0.3]
    for noise in (0.001, 0.003):
        lines = np.c_[np.round((x - 0.6 * y) / 0.04) * 0.04 + 0.6 * y, y, 0 * x]
        yield f"scan-lines-{noise}", lines + rng.normal(0, noise, (len(x), 1)) * up
    yield "sparse", flat[rng.permutation(len(flat))[:100]] + 0.02 * up
    yield "few", flat[:10]


@pytest.mark.parametrize("spacing", [0.004, 0.012])
@pytest.mark.parametrize("points", [pytest.param(points, id=name) for name, points in flaws()])
def test_a_sensors_flaws_leave_a_flat_wall_alone(points, spacing):
    wall = board()
    assert detailed(points, wall, spacing=spacing).best is wall


def test_planes_match_a_plain_weighted_fit():
    rng = np.random.default_rng(0)
    points, places = rng.normal(0, [4, 4, 1], (2000, 3)), rng.uniform(-3, 3, (30, 3)) * [1, 1, 0.5]
    planes = mls.planes_at(places, points)
    for row, place in enumerate(places):
        weights = (1 - ((points - place) ** 2).sum(axis=1) / mls.RADIUS**2).clip(0) ** 2
        variances, axes = np.linalg.eigh(np.cov(points.T, aweights=weights, bias=True))
        assert planes.weight[row] == pytest.approx(weights.sum())
        assert planes.centres[row] == pytest.approx(np.average(points, 0, weights))
        assert [planes.thickness[row], planes.breadth[row]] == pytest.approx(variances[:2] ** 0.5)
        assert abs(planes.normals[row] @ axes[:, 0]) == pytest.approx(1)


def test_a_few_wrong_hints_do_not_turn_faces_over():
    points = 12 * np.array(trimesh.creation.icosphere(4).vertices)
    vertices, normals, quads = mls.sheet(points, points)
    signs = np.where(np.random.default_rng(0).random((len(vertices), 1)) < 0.2, -1, 1)
    faces = mls.wound(vertices, normals, quads, signs * vertices / 12)
    ball = trimesh.Trimesh(vertices, faces, process=False)
    assert ball.is_volume
    assert ball.volume == pytest.approx(4 / 3 * np.pi * 12**3, rel=0.03)


def test_sightlines_keep_each_sensors_rays_apart():
    points = np.array([[0.0, 0, 2], [1, 0, 3], [5, 5, 5]])
    sight = RayLookup(points, np.array([[0.0, 0, 0], [1, 0, 0], [np.nan] * 3]))
    places = np.array([[0.0, 0, 1], [1, 0, 1], [0.008, 0, 1], [4, 4, 4]])
    ends, beyond = sight.past(places, np.array([0, 1, 0, 2]), 0.005)
    assert ends[:2].tolist() == [0, 1]
    assert beyond == pytest.approx([1, 2, 0, 0])


def test_the_stereo_mug_is_followed(data):
    scan = amodal.read(data / "scans/stereo_table_mug.pcd")
    result = amodal.complete(scan, samples=0)
    assert np.median(distances(scan.points[::20], result.best)) < 0.005
    heights = result.record.scan.frame.to_level(scan.points)[:, 2]
    mug = scan.points[heights > heights.max() - 0.1]
    assert np.median(distances(mug[::20], result.best)) < 0.002


@pytest.mark.parametrize("threads", [1, 3])
def test_planes_have_the_weighted_moments_of_their_points(monkeypatch, threads):
    monkeypatch.setattr(mls, "THREADS", threads)
    monkeypatch.setattr(mls, "FEW", 10)
    rng = np.random.default_rng(0)
    points, places = rng.uniform(-8, 8, (3000, 3)), rng.uniform(-8, 8, (200, 3))
    planes = mls.planes_at(places, points)
    squares = np.square(places[:, None] - points).sum(axis=2)
    weights = (1 - squares / mls.RADIUS**2).clip(0) ** 2
    np.testing.assert_allclose(planes.weight, weights.sum(axis=1))
    np.testing.assert_allclose(planes.centres, weights @ points / planes.weight[:, None])
    least = [np.linalg.eigvalsh(np.cov(points.T, aweights=row, ddof=0))[0] for row in weights]
    np.testing.assert_allclose(planes.thickness**2, least, atol=1e-9)
