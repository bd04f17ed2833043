import numba
import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

from amodal.geometry.components import connected_components
from amodal.geometry.free_space import FreeSpace
from amodal.geometry.neighbours import FEWEST_BUCKETS, bucket_run
from amodal.geometry.rays import march, ray_between
from amodal.geometry.voxel_keys import HALF, cells_of, keys_of

SHAPE = (7, 5, 9)


@numba.njit
def steps_of(ray, length):
    return list(march(SHAPE, ray, 1.5, length, 0.7))


def test_a_march_has_exactly_the_steps_that_lie_in_the_grid():
    rng = np.random.default_rng(0)
    for origin, target in rng.uniform(-5, 14, (300, 2, 3)):
        target = np.where(rng.random(3) < 0.2, origin, target)  # some run along an axis
        ray, length = ray_between(tuple(origin), tuple(target))
        steps = origin + np.arange(1.5, length, 0.7)[:, None] * ray[1]
        inside = np.flatnonzero(((steps >= 0) & (steps < SHAPE)).all(axis=1))
        assert steps_of(ray, length) == inside.tolist()


@pytest.mark.parametrize(("sensor", "free"), [(0.05, True), (1e9, False), (np.nan, False)])
def test_free_space_lies_between_a_sensor_and_its_point(sensor, free):
    point, box = np.array([[0.85, 0.55, 0.55]]), np.array([[0.0, 0, 0], [1, 1, 1]])
    space = FreeSpace.of(point, np.array([sensor, 0.55, 0.55]), box, 0.1)
    queries = np.array([[0.35, 0.55, 0.55], *point, [0.35, 0.15, 0.55], [-3, 0.55, 0.55]])
    assert space.contains(queries).tolist() == [free, False, False, False]


def test_components_are_labelled_as_scipy_labels_them():
    links = np.random.default_rng(0).integers(500, size=(300, 2))
    graph = coo_array((np.ones(300), links.T), (500, 500))
    expected = csgraph.connected_components(graph, directed=False)[1]
    np.testing.assert_array_equal(connected_components(links, 500), expected)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_keys_give_their_cells_back(dimensions):
    cells = np.random.default_rng(0).integers(-HALF, HALF, (100, dimensions))
    np.testing.assert_array_equal(cells_of(keys_of(cells + 0.5), dimensions), cells)


def test_neighbouring_cubes_never_share_a_bucket():
    starts = np.arange(FEWEST_BUCKETS + 3, dtype=np.int32)
    runs = [range(*bucket_run(starts, i, j, 0, 3)) for i, j in np.ndindex(3, 3)]
    assert len({bucket % FEWEST_BUCKETS for run in runs for bucket in run}) == 27
