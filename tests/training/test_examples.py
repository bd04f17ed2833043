import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from amodal.cgca.networks import octants
from amodal.scenes import Library, draw_scene
from amodal.training.data import examples
from amodal.training.data.nearest import nearness, surface_vectors
from amodal.training.data.windows import Window

SHAPE = (20, 18, 16)


@given(st.integers(0, 999), st.sampled_from([(), (0,), (1,), (0, 1)]), st.booleans())
def test_a_window_of_voxels_is_the_voxels_of_the_moved_points(seed, mirrors, swapped):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, SHAPE, (3000, 3))
    window = Window(rng.integers(-3, 8, 3), np.array([8, 12, 8]), mirrors, swapped)
    moved = window.queries(np.c_[points, np.zeros_like(points)])[:, :3]
    sides = tuple(window.shape[window.order].tolist())
    want_cells, want = octants.voxelise(moved, sides)

    cells, summary = window.voxels(*octants.voxelise(points, SHAPE))
    order = np.lexsort(cells.T[::-1])
    np.testing.assert_array_equal(cells[order], want_cells)
    np.testing.assert_allclose(octants_seen(summary[order]), octants_seen(want), atol=1)
    held = np.pad(octants.occupancy(points, SHAPE, 0.0), 1)
    padded = Window(window.corner + 1, window.shape, mirrors, swapped)
    np.testing.assert_array_equal(np.argwhere(padded.labels(held)), want_cells)


def octants_seen(summary):
    return summary.astype(int) * (summary[..., :1] > 0)


@pytest.mark.parametrize("swapped", [False, True])
def test_a_window_turns_vectors_with_their_positions(swapped):
    queries = np.array([[3.2, 4.1, 5.3, 0.5, -0.25, 0.75]])
    ends = np.c_[queries[:, :3] + queries[:, 3:], np.zeros((1, 3))]
    window = Window(np.array([1, 2, 0]), np.array([8, 12, 8]), (0,), swapped)
    moved = window.queries(queries)
    np.testing.assert_allclose(moved[:, :3] + moved[:, 3:], window.queries(ends)[:, :3], atol=1e-5)


def test_surface_vectors_reach_the_nearest_triangle():
    rng = np.random.default_rng(0)
    mesh = trimesh.creation.cylinder(4, 7, sections=7).apply_translation([10, 9, 8])
    points, faces = trimesh.sample.sample_surface(mesh, 6000, seed=0)
    seeds = rng.integers(len(points), size=300)
    queries = points[seeds] + rng.normal(0, 0.3, (300, 3))
    found = surface_vectors(queries, seeds, points, faces, np.array(mesh.triangles))
    nearest, _, _ = trimesh.proximity.closest_point_naive(mesh, queries)
    np.testing.assert_allclose(queries + found, nearest, atol=1e-5)


def test_nearness_counts_the_distances_that_reach_a_point():
    points = np.random.default_rng(0).uniform(3, 12, (20, 3))
    near = nearness(*octants.voxelise(points, SHAPE), SHAPE)
    distances, _ = KDTree(points).query(np.argwhere(np.ones(SHAPE)) + 0.5)
    clear = np.abs(distances[:, None] - [0.5, 1, 1.5]).min(1) > 0.01
    want = (distances[:, None] < [0.5, 1, 1.5]).sum(1)
    np.testing.assert_array_equal(near.ravel()[clear], want[clear])


def test_a_room_is_solid_beyond_its_walls_and_empty_where_the_sensor_looked():
    rng = np.random.default_rng(0)
    scene = draw_scene(Library.build([], 12, seed=0), rng, kind="sweeps")
    labels = examples.make_example(scene, 0.05, rng, chained=False).labels
    solid, empty = labels & examples.SOLID > 0, labels & examples.SEEN_EMPTY > 0
    assert solid[:, :, 0].all()
    assert empty.sum() > 20_000
    assert solid[empty].mean() < 0.01
