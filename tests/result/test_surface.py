import pickle
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import trimesh

import amodal
from amodal import Result, Surface
from amodal.geometry.meshes.bvh import BVH
from amodal.geometry.meshes.mesh import Mesh

ARRAYS = ("vertices", "faces", "confidence", "observed", "colors", "normals", "spread")


@pytest.mark.parametrize("count", [1, 4, 5, 300])
def test_distances_match_a_search_of_every_triangle(count):
    rng = np.random.default_rng(count)
    sizes = 10 ** rng.uniform(-1, 1, (count, 1, 1))
    corners = (rng.normal(0, 5, (count, 1, 3)) + sizes * rng.normal(size=(count, 3, 3))).astype("f")
    mesh = Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3), np.ones(3 * count))
    points = rng.normal(0, 6, (100, 3))
    offsets = (corners - points[:, None, None]).reshape(-1, 3, 3)
    nearest = trimesh.triangles.closest_point(offsets, np.zeros((len(offsets), 3)))
    plain = np.linalg.norm(nearest, axis=1).reshape(100, count).min(axis=1)
    np.testing.assert_allclose(BVH(mesh).distance(points), plain, atol=1e-6)


def test_a_triangle_with_no_area_is_a_line_or_a_point():
    vertices = np.array([[0, 0, 0], [2, 0, 0], [9, 0, 0]], np.float32)
    mesh = Mesh(vertices, np.array([[0, 1, 1], [2, 2, 2]]), np.ones(3))
    assert BVH(mesh).distance(np.array([[1, 3, 0], [9, 0, 2]])).tolist() == [3, 2]


def test_spread_is_the_mean_distance_to_the_other_completions(known_room):
    best, (crowded, bare, _) = known_room().best, known_room().samples
    x, y, z = known_room().record.scan.frame.to_level(best.vertices).T
    crate = (abs(x - 3.5) < 0.31) & (abs(y - 0.5) < 0.31) & (z < 1)
    # Two of the other three lack the crate, and their nearest is a wall, the floor or the wardrobe.
    millimetres = 1000 * np.min([4 - x, y, z, x - 2.6], axis=0)
    assert best.spread.dtype == np.float32 and best.spread.max() > 300
    np.testing.assert_allclose(best.spread, np.where(crate, 2 / 3 * millimetres, 0), atol=0.01)
    np.testing.assert_array_equal(crowded.spread, best.spread)
    assert bare.spread.max() < 0.01


def test_spread_is_zero_without_samples(known_room):
    record = known_room().record
    best = Result(replace(record, estimate=replace(record.estimate, samples=()))).best
    np.testing.assert_array_equal(best.spread, np.zeros(len(best.vertices), "f"), strict=True)


def test_normals_face_free_space_in_the_scans_frame(known_room):
    best, frame = known_room().best, known_room().record.scan.frame
    x, y, z = frame.to_level(best.vertices).T
    ceiling = (z > 2.49) & (abs(x - 2) < 1.9) & (abs(y - 1.5) < 1.4)
    assert ceiling.any() and np.allclose(best.normals[ceiling], -frame.rotation[2], atol=1e-5)
    assert np.allclose(np.linalg.norm(best.normals, axis=1), 1)


def test_normals_are_unit_where_faces_cancel_or_are_missing():
    vertices = np.array([[0.0, 0, 0], [0, 1, 0], [0, 0, 1], [5, 5, 5]])
    normals = Surface(vertices, np.array([[0, 1, 2], [2, 1, 0]]), *np.ones((3, 4))).normals
    assert np.allclose(abs(normals[:3, 0]), 1) and np.allclose(np.linalg.norm(normals[3]), 1)


def test_a_surface_stays_lazy_and_whole_when_saved_copied_or_pickled(known_room, tmp_path):
    result = Result(known_room().record)
    result.save(tmp_path)
    assert "samples" not in vars(result)
    best = result.best
    others = [copy(best), pickle.loads(pickle.dumps(best)), amodal.load(tmp_path).best]
    for surface in (best, *others):
        assert not {"vertices", "normals", "spread"} & vars(surface).keys()
    for other in others:
        for name in ARRAYS:
            np.testing.assert_array_equal(getattr(other, name), getattr(best, name), strict=True)
