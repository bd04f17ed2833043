"""The account of space must be safe whatever a method says, so these methods say little."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

import amodal
from amodal import Result, Scan
from amodal.cgca.surface.carving import carved
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.pipeline.job import Job
from amodal.result.files.archive import write_archive
from amodal.scan.fusion.ray_votes import outvoted
from amodal.scenes.raster import cast
from amodal.scenes.scanning.scanners import sweep_rays

ROOM = [[0, 0, 0], [4, 3, 2.5]]
EYES = np.array([[0.6, 0.6, 1.4], [3.4, 0.6, 1.2], [3.4, 2.4, 1.5], [0.6, 2.4, 1.0]])


def boxes(*bounds):
    return trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in bounds])


def box_points(*bounds, density=2000):
    shape = boxes(*bounds)
    return trimesh.sample.sample_surface(shape, int(density * shape.area), seed=0)[0]


def sweep(shape, eye, count=30_000):
    rays = sweep_rays(count, (-np.pi / 2, np.pi / 2), None, np.random.default_rng(0))
    reach = cast(np.float32(shape.triangles), np.float32(eye), rays)[0]
    return Scan(eye + (rays * reach[:, None])[np.isfinite(reach)], sensors=eye)


def one_file(*sweeps):
    """As a file of several stations is read: nothing is fused, and each point has its sensor."""
    sensors = [np.broadcast_to(each.sensors, each.points.shape) for each in sweeps]
    return Scan(np.vstack([each.points for each in sweeps]), sensors=np.vstack(sensors))


def mesh_of(shape, frame):
    vertices, faces = trimesh.remesh.subdivide_to_size(shape.vertices, shape.faces, 0.04)
    vertices = np.float32(frame.to_level(vertices))
    return Mesh(vertices, np.int32(faces), np.full(len(vertices), 0.4, np.float32))


def careless(job, *_):
    """Stands in for a method. It draws one speck, and is sure that all other space is empty."""
    points = job.scan.points
    origin = points.min(axis=0) - 1
    nothing = np.zeros(((np.ptp(points, axis=0) + 2) / 0.05).astype(int), np.float16)
    speck = trimesh.creation.icosphere(2, 0.002)
    middle = np.argsort(np.abs(points - np.median(points, axis=0)).max(axis=1))[0]
    vertices = np.float32(speck.vertices + points[middle])
    mesh = Mesh(vertices, np.int32(speck.faces), np.ones(len(vertices), np.float32))
    volume = Volume(origin, 0.05, nothing, nothing, nothing == 0)
    return Estimate(mesh, (mesh,) * job.settings.samples, volume, 0.025)


def complete(scan, method=careless, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Job, "_estimate", method)
        return amodal.complete(scan, **{"units": "m", "up": "+z", "samples": 1, **options})


def with_estimate(result, **changes):
    return Result(replace(result.record, estimate=replace(result.record.estimate, **changes)))


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    sensor=st.booleans(),
    scale=st.sampled_from([1, 0.001]),
    tolerance=st.sampled_from([None, 0.001, 0.02, 0.3]),
    options=st.sampled_from([{}, {"max_faces": 20}, {"min_confidence": 0.9}, {"samples": 0}]),
    part=st.booleans(),
)
def test_a_sphere_around_a_measured_point_collides(seed, sensor, scale, tolerance, options, part):
    rng = np.random.default_rng(seed)
    corner = rng.uniform([1.2, 1, 0], [2, 1.5, 0.5])
    furniture = boxes(ROOM, [corner, corner + rng.uniform(0.02, 0.9, 3)])
    points = sweep(furniture, EYES[0], int(rng.choice([3000, 20_000]))).points
    outliers = rng.normal(0, 10 ** rng.uniform(0, 3), (20, 3))
    points = np.vstack([points + rng.normal(0, 0.004, points.shape), outliers])
    region = np.array([[-1, -1, -1], [2.5, 4, 3]]) / scale if part else None
    scan = Scan(points / scale, sensors=EYES[0] / scale if sensor else None)
    result = complete(scan, units=scale, tolerance=tolerance, region=region, **options)

    held = scan.points[-1500:]
    radii = 10 ** rng.uniform(-3, -0.5, len(held)) / scale
    aside = rng.normal(size=held.shape)
    aside *= (0.999 * radii / np.linalg.norm(aside, axis=1))[:, None]
    assert result.collision(held + aside, radii).min() > 0.5
    assert not (result.state(held) == "free").any()


@pytest.mark.parametrize("options", [{"max_faces": 50}, {"method": "gpis", "watertight": True}])
def test_a_post_that_is_dropped_as_outliers_is_still_in_the_way(tmp_path, options):
    post = np.linspace([1.4, 0.2, 0], [1.4, 0.2, 0.6], 12)
    points = np.vstack([box_points([[0, 0, 0], [0.6, 0.4, 0.5]]), post])
    amodal.complete(points, samples=0, up="+z", **options).save(tmp_path)
    result = amodal.load(tmp_path)
    assert result.report["scan"]["strays"] == len(post)
    assert (result.state(post) == "surface").all() and result.probability(post).min() > 0.9
    assert result.distance(post).best.max() < 1e-6
    assert result.path_collision([[1.4, 0, 0.3], [1.4, 0.4, 0.3]], 0.04, unknown=0) > 0.9


def test_points_that_downsampling_moved_are_still_obstacles():
    points = box_points([[0, 0, 0], [3, 1, 1]], density=12_000)
    result = complete(points, tolerance=0.004)
    assert result.report["scan"]["points_used"] < len(points)
    assert result.distance(points[::50]).best.max() <= 0.001


def test_a_passer_by_is_outvoted_and_a_post_is_not(tmp_path):
    post, person = [[2.8, 1.5, 0], [2.815, 1.515, 2]], [[1.6, 1.3, 0], [1.9, 1.7, 1.7]]
    first = sweep(boxes(ROOM, post, person), EYES[0], 60_000)
    scan = one_file(first, *(sweep(boxes(ROOM, post), eye, 200_000) for eye in EYES[1:]))
    on_person = (np.abs(scan.points - np.mean(person, axis=0)) < [0.16, 0.21, 0.86]).all(axis=1)
    on_person[len(first.points) :] = False  # the others saw the floor there
    lost = outvoted(scan.points, scan.sensors, 0.05)
    assert not lost[~on_person].any() and lost[on_person].mean() > 0.75
    assert not outvoted(first.points, np.tile(EYES[0], (len(first.points), 1)), 0.05).any()
    write_archive(tmp_path / "a", complete(scan).record)
    result = amodal.load(tmp_path / "a")
    assert (result.state(scan.points[~on_person]) == "surface").all()
    assert (result.state(scan.points[on_person]) == "free").mean() > 0.5


@pytest.mark.parametrize("join", [one_file, lambda *sweeps: amodal.merge(sweeps)])
def test_a_post_is_not_outvoted_when_downsampling_hides_who_else_saw_it(join):
    post = [[2, 1.5, 0], [2.01, 1.51, 2]]
    close_up = Scan(box_points(post, density=100_000), sensors=[1.7, 1.5, 1])
    result = complete(join(close_up, *(sweep(boxes(ROOM, post), e, 90_000) for e in EYES)))
    assert (result.state(close_up.points) == "surface").all()


@pytest.mark.parametrize("sensors", [True, False])
def test_a_hollow_that_surface_shuts_in_is_not_free(sensors):
    crate, table = [[1.3, 1, 0.3], [2.7, 2, 0.9]], [[0.2, 1.1, 0.7], [0.9, 1.9, 0.72]]
    scan = amodal.merge(sweep(boxes(ROOM, crate, table), eye) for eye in EYES)
    result = complete(scan if sensors else scan.points)
    within, under_table, above = [2, 1.5, 0.6], [0.55, 1.5, 0.45], [2, 1.5, 1.6]
    assert result.state([within, under_table, above]).tolist() == ["unknown", "free", "free"]
    assert result.collision([within, under_table], 0.1).round().tolist() == [1, 0]


def test_where_a_missing_part_could_be_is_unknown():
    bench = box_points([[0, 0, 0], [2, 0.7, 0.7]])
    result = complete(bench[bench[:, 0] < 0.8])
    assert not (result.state(bench) == "free").any()
    assert result.collision([1.2, 0.35, 0.35], 0.05) == 1
    assert result.state([-0.3, 0.35, 0.35]) == "free"


def test_surface_that_one_sample_has_counts():
    result, query = complete(box_points(ROOM, density=400)), [2, 1.5, 1.02]
    assert result.state(query) == "free" and result.collision(query, 0.1) < 0.01
    shelf = mesh_of(boxes([[1.8, 1.3, 0.99], [2.2, 1.7, 1]]), result.record.scan.frame)
    result = with_estimate(result, samples=(shelf,))
    assert result.state(query) == "unknown" and result.probability(query) == pytest.approx(0.2)
    assert result.collision(query, 0.1) == pytest.approx(0.5, abs=0.01)


def test_what_carving_takes_from_the_meshes_leaves_the_volume_too():
    result, query = complete(sweep(boxes(ROOM), EYES[0], 100_000)), [1.5, 1.5, 1.2]
    scan, estimate = result.record.scan, result.record.estimate
    floor, phantom = [[2, 2, -0.01], [2.2, 2.2, 0]], [[1.5, 1.3, 1], [1.51, 1.7, 1.4]]
    mesh, volume = mesh_of(boxes(floor, phantom), scan.frame), estimate.volume
    probabilities = volume.surface.copy()
    nodes = np.rint((mesh.vertices - volume.origin) / volume.spacing).astype(int)
    probabilities[tuple(nodes.T)] = 1
    volume = replace(volume, surface=probabilities, inside=probabilities)
    guess = Estimate(mesh, (), volume, estimate.cell)
    assert with_estimate(result, **vars(guess)).probability(query) > 0.3
    result = with_estimate(result, **vars(carved(guess, scan)))
    assert result.state(query) == "free" and result.collision(query, 0.1) < 0.01


@pytest.mark.parametrize("eye", [[0.3, 0.3, 1.2], [40, 0, 20]])
def test_a_sensors_own_position_is_free(eye):
    result = complete(Scan(box_points([[0, 0, 0], [0.6, 0.6, 0.01]]), sensors=eye))
    volume = result.record.estimate.volume
    sure = np.ones_like(volume.surface)
    result = with_estimate(result, volume=replace(volume, surface=sure, inside=sure))
    assert result.state(eye) == "free" and result.probability(eye) == 0
