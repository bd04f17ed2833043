from dataclasses import replace

import numpy as np
import pytest
import trimesh

from amodal import InputError, Result
from amodal.geometry.meshes.bvh import BVH
from amodal.geometry.meshes.mesh import Mesh
from amodal.result.queries.collisions import _highest

OPEN, OVER_CRATE, IN_WARDROBE = [1.0, 1.5, 1.2], [3.5, 0.5, 0.75], [2.3, 1.0, 1.0]


@pytest.fixture
def at(known_room):
    return known_room().record.scan.frame.to_scan


def test_distance_spreads_only_where_the_samples_differ(known_room, at):
    distance = known_room().distance(at([[OPEN, OVER_CRATE]]))
    assert distance.samples.shape == (3, 1, 2)
    assert distance.best[0] == pytest.approx([1000, 150], abs=0.1)
    assert distance.samples[:, 0, 1] == pytest.approx([150, 500, 500], abs=0.1)
    assert distance.mean[0] == pytest.approx([1000, 325], abs=0.1)
    assert distance.spread[0] == pytest.approx([0, np.std([150, 150, 500, 500], ddof=1)], abs=0.1)
    assert known_room().distance(np.empty((0, 3))).mean.shape == (0,)


def test_no_samples_give_no_spread(ball):
    distance = ball(samples=0).distance([2, 0, 0])
    assert distance.mean == pytest.approx(1.5, abs=0.01) and np.isnan(distance.spread)


@pytest.mark.parametrize("size", [1e-3, 1])
def test_distance_matches_trying_every_triangle(size):
    shape = trimesh.creation.annulus(0.3, 0.5, 0.4, sections=9)
    positions = np.random.default_rng(0).uniform(-0.7, 0.7, (300, 3))
    faces = np.int32([*shape.faces, [0, 0, 1]])  # the last has no area
    mesh = Mesh(np.float32(size * shape.vertices), faces, np.ones(len(shape.vertices), np.float32))
    found = BVH(mesh).distance(size * positions) / size
    exact = trimesh.proximity.closest_point_naive(shape, positions)[1]
    assert (found > exact - 1e-6).all() and np.abs(found - exact).max() < 0.003


def test_the_highest_probability_in_a_ball_matches_trying_every_node():
    rng = np.random.default_rng(0)
    field, nodes = rng.random((5, 6, 7)), np.argwhere(np.ones((5, 6, 7)))
    centres, reaches = rng.uniform(-3, 9, (200, 3)), rng.uniform(0, 4, 200)
    within = np.linalg.norm(centres[:, None] - nodes, axis=2) <= reaches[:, None]
    assert np.array_equal(_highest(field, centres, reaches), (within * field.ravel()).max(axis=1))


def test_spheres_collide_as_the_evidence_says(known_room, at):
    probabilities = known_room().collision(
        at([OPEN, OPEN, IN_WARDROBE, [1, 1, -0.2]]), [300, 1100, 50, 10]
    )
    assert probabilities == pytest.approx([0, 1, 1, 1], abs=1e-3)
    # Half of the completions hold the crate, and the volume gives it 0.3.
    assert known_room().collision(at(OVER_CRATE), 300) == pytest.approx(1 - 0.5 * 0.7, abs=0.01)
    growing = known_room().collision(at([OVER_CRATE] * 30), np.linspace(0, 700, 30))
    assert (np.diff(growing) >= 0).all() and growing[0] < 0.01 and growing[-1] > 0.99


def test_unknown_space_is_unsafe_unless_a_ray_crossed_it(known_room, at):
    far = at([20, 0, 1])
    probabilities = [float(known_room().collision(far, 100, *given)) for given in ([], [0.2], [0])]
    assert probabilities == pytest.approx([1, 0.2, 0])

    def judging_nothing(record):
        volume = replace(record.estimate.volume, known=~record.estimate.volume.known)
        return Result(replace(record, estimate=replace(record.estimate, volume=volume)))

    assert judging_nothing(known_room().record).collision(at(OPEN), 100) < 0.01
    assert judging_nothing(known_room(sensors=False).record).collision(at(OPEN), 100) == 1


def test_the_farthest_positions_allowed_get_answers(known_room):
    far = [[1e15, -1e15, 0], [0, 0, 1e9]]
    assert (known_room().state(far) == "unknown").all() and (
        known_room().collision(far, 1e15) == 1
    ).all()
    assert known_room().distance(far).best == pytest.approx([2**0.5 * 1e15, 1e9], rel=1e-3)


def test_space_beyond_a_region_is_unknown(known_room, at):
    record, centre = known_room(sensors=False).record, at(OPEN)
    region = (*(centre - 300), *(centre + 300))
    result = Result(replace(record, run=replace(record.run, region=region)))
    assert result.collision([centre, centre], [200, 400]) == pytest.approx([0, 1], abs=1e-3)
    assert result.state([centre, centre + 350]).tolist() == ["free", "unknown"]


def test_a_path_collides_between_its_waypoints(known_room, at):
    start, end = [1, 1, 1.5], [3.3, 1, 1.5]
    assert known_room().collision(at([start, end]), 100).max() < 0.01
    assert known_room().path_collision(at([start, end]), 100) > 0.99
    assert known_room().path_collision(at([start, [1, 2.5, 1.5], [3.3, 2.5, 1.5], end]), 100) < 0.01
    # Passing the same doubtful crate again and again is no riskier than passing it once.
    once = known_room().path_collision(at([OVER_CRATE]), 300)
    assert once == known_room().collision(at(OVER_CRATE), 300)
    shuttle = at([OVER_CRATE, [3.5, 1.5, 0.75]] * 5)
    assert known_room().path_collision(shuttle, 300) == pytest.approx(once, abs=0.01)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda result: result.collision([0, 0], 1), "centres must have shape"),
        (lambda result: result.collision([0, 0, 0], -1), "negative"),
        (lambda result: result.collision([0, 0, 0], np.nan), "radius must be finite"),
        (lambda result: result.collision([[0, 0, 0]] * 2, [1, 2, 3]), "radius has shape"),
        (lambda result: result.collision([0, 0, 0], 1, unknown="safe"), "unknown must be"),
        (lambda result: result.path_collision([0, 0, 0], 1), "waypoints"),
        (lambda result: result.path_collision([[0, 0, 0], [1e12, 0, 0]], 1), "m long"),
        (lambda result: result.collision([3.4e38, 0, 0], 1), "centres must be under"),
        (lambda result: result.collision([0, 0, 0], 1e300), "radius must be under"),
        (lambda result: result.distance([1e30, 0, 0]), "points must be under"),
    ],
)
def test_bad_questions_are_refused(known_room, ask, cause):
    with pytest.raises(InputError, match=cause):
        ask(known_room())
