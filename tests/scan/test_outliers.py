import numpy as np
import pytest
import trimesh

from amodal.scan.preprocess.outliers import find_outliers


def box_points(sides, count):
    return trimesh.sample.sample_surface(trimesh.creation.box(sides), count, seed=0)[0]


@pytest.mark.parametrize(("size", "count"), [(0.1, 300), (0.1, 900), (0.1, 4000), (0.6, 500)])
def test_a_sparse_room_stays_around_a_densely_scanned_object(size, count):
    rng = np.random.default_rng(0)
    room = box_points([5, 4, 2.6], count) + rng.normal(0, 0.005, (count, 3))
    noise = rng.uniform(-300, 300, (40, 3))
    outliers = find_outliers(np.vstack([room, noise, box_points([size] * 3, 60_000)]))
    assert outliers[:count].mean() < 0.15
    assert outliers[count : count + len(noise)].all() and not outliers[count + len(noise) :].any()


@pytest.mark.parametrize("count", [30, 300])
def test_noise_in_the_air_around_it_goes(count):
    noise = np.random.default_rng(0).uniform(-2, 2, (count, 3))
    assert find_outliers(np.vstack([noise, box_points([0.1] * 3, 60_000)]))[:count].mean() > 0.95


def test_a_small_surface_far_away_goes():
    far = box_points([2, 2, 2], 300) + np.array([0, 0, -9999])
    assert find_outliers(np.vstack([far, box_points([2, 2, 2], 60_000)])).sum() == len(far)
