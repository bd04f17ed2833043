import json
from dataclasses import replace

import numpy as np
import pytest

import amodal
from amodal import Camera, InputError, Result
from amodal.result.views.visibility import Hidden
from amodal.scenes.raster import cast

BEHIND, BESIDE, IN_WARDROBE = [3.3, 1.5, 1.2], [0.9, 1.0, 1.5], [2.3, 1.0, 1.0]


def levelled(result, views):
    return result.record.scan.frame.to_level([view.position for view in views])


def gains(views):
    return [view.gain for view in views]


@pytest.mark.parametrize("sensors", [True, False])
def test_the_first_view_goes_behind_what_hid_the_most(known_room, sensors):
    result = known_room(sensors)
    views = result.next_views(3)
    positions = levelled(result, views)
    assert len(views) == 3 and positions[0, 0] > 2.6
    assert (result.state([view.position for view in views]) == "free").all()
    assert result.distance([view.position for view in views]).samples[1].min() > 200
    assert positions[:, 2].min() > 0.249 and positions[:, 2].max() < 2.001
    assert views[0].gain > 3 * views[1].gain > 0  # the second does not count the same again
    assert sum(gains(views)) < result.report["best"]["guessed_m2"]


def test_the_gain_is_the_hidden_area_that_exact_rays_reach(known_room):
    result = known_room()
    estimate = result.record.estimate
    alone = Result(replace(result.record, estimate=replace(estimate, samples=())))
    hidden = Hidden.of(alone.record.estimate, result.support, np.random.default_rng(0))
    guessed = result.report["best"]["guessed_m2"]
    assert hidden.area * len(hidden.positions) == pytest.approx(guessed, rel=0.05)

    eye, triangles = np.float32(BEHIND), estimate.best.vertices[estimate.best.faces]
    exact = cast(triangles, eye, hidden.positions - eye)[0] > 0.999
    assert (hidden.seen_from(eye[None], 0, 10)[0] == exact).mean() > 0.9
    (view,) = alone.next_views(1, candidates=result.record.scan.frame.to_scan([BEHIND]))
    assert view.gain == pytest.approx(hidden.area * exact.sum(), rel=0.15)


def test_a_camera_sees_less_and_is_aimed(known_room):
    result, frame = known_room(), known_room().record.scan.frame
    spot = frame.to_scan([BEHIND])
    cameras = [Camera(), Camera(fov=(360, 30)), Camera(fov=(60, 45)), Camera(fov=(30, 20))]
    seen = [result.next_views(1, camera, spot)[0].gain for camera in cameras]
    assert seen == sorted(set(seen), reverse=True)
    assert result.next_views(1, Camera(range=(0, 1.3)), spot)[0].gain < seen[0] / 2
    assert result.next_views(1, Camera(range=(8, 9)), spot) == []

    first, second = result.next_views(2, Camera(fov=(60, 45)), spot)
    assert first.direction @ second.direction < np.cos(np.radians(30))
    right, down, ahead, position = first.pose[:3].T
    assert np.allclose(np.cross(right, down), ahead) and np.allclose(ahead, first.direction)
    assert np.allclose(position, spot[0]) and frame.directions_to_level(down)[2] < 0
    assert frame.directions_to_level(right)[2] == pytest.approx(0, abs=1e-9)


def test_the_field_of_view_is_that_of_a_pinhole():
    rays = np.float32([[1, 0.99, 0.57], [1, 1.01, 0], [1, 0, 0.58], [-1, 0, 0]])
    covered = Camera(fov=(90, 60)).covers(np.array([[1.0, 0, 0], [-1, 0, 0]]), rays)
    assert covered.tolist() == [[True, False, False, False], [False, False, False, True]]


def test_heights_and_clearance_bound_the_search(known_room):
    result = known_room()
    views = result.next_views(2, Camera(fov=(90, 60), heights=(0.8, 0.8)))
    assert levelled(result, views)[:, 2] == pytest.approx([0.8, 0.8])
    # The way round the wardrobe is 1 m wide, so this sensor stays on its own side.
    assert levelled(result, result.next_views(2, Camera(clearance=0.6)))[:, 0].max() < 2.0
    assert result.next_views(2, Camera(clearance=2)) == []


def test_candidates_are_chosen_from(known_room):
    result, frame = known_room(), known_room().record.scan.frame
    spots = frame.to_scan([IN_WARDROBE, BESIDE, BEHIND])
    views = result.next_views(5, candidates=spots)
    assert views[0].candidate == 2 and np.allclose(views[0].position, spots[2])
    assert 0 not in [view.candidate for view in views] and len(views) <= 2

    camera, aims = Camera(fov=(60, 45)), frame.directions_to_scan([[0, 5, 0], [0, -5, 0]])
    (view,) = result.next_views(1, camera, np.hstack([spots[[2, 2]], aims]))
    assert view.candidate == 1 and np.allclose(view.direction, aims[1] / 5)
    assert result.next_views(1, camera, [view.pose])[0].gain == view.gain
    assert result.next_views(1, candidates=np.empty((0, 3))) == []


def test_a_small_object_is_seen_from_its_hidden_side(ball):
    result = ball(offset=(5, 0, 0))
    (view,) = result.next_views(1, Camera(fov=(60, 60), clearance=0.5))
    assert view.position[0] < 3 and view.direction[0] > 0.8


def test_views_are_reported_and_come_back_the_same(known_room, tmp_path):
    known_room().save(tmp_path)
    listed = json.loads((tmp_path / "report.json").read_text())["next_views"]
    loaded = amodal.load(tmp_path)
    assert [view["position"] for view in listed] == [
        view.position.tolist() for view in loaded.next_views()
    ]
    assert len(listed) == 3 and listed[0]["gain_m2"] == known_room().next_views(1)[0].gain
    for kept, given in zip(
        loaded.record.estimate.steps, known_room().record.estimate.steps, strict=True
    ):
        assert all(np.array_equal(a, b) for a, b in zip(kept, given, strict=True))


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda result: result.next_views(-1), "n must be"),
        (lambda result: result.next_views(1, camera=60), "amodal.Camera"),
        (lambda result: result.next_views(1, candidates=[1, 2, 3]), "candidates must be"),
        (lambda result: result.next_views(1, candidates=[[np.nan, 0, 0]]), "finite"),
        (lambda result: result.next_views(1, candidates=np.zeros((2, 6))), "no length"),
        (lambda result: result.next_views(1, candidates=np.zeros((30_000, 3))), "too many"),
        (lambda result: Camera(fov=60), "fov"),
        (lambda result: Camera(fov=(400, 60)), "fov"),
        (lambda result: Camera(range=(5, 1)), "range"),
        (lambda result: Camera(clearance=-1), "clearance"),
    ],
)
def test_bad_questions_are_refused(known_room, ask, cause):
    with pytest.raises(InputError, match=cause):
        ask(known_room())
