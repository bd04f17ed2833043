"""Meshes that lose faces at random, and are mended."""

from collections import Counter

import numpy as np
import pytest
import trimesh

from amodal.geometry.meshes.boundaries import boundary_edges, close_holes, make_manifold
from amodal.geometry.meshes.mesh import Mesh, keep_faces, without_collapsed

BALL = trimesh.creation.icosphere(3)
WHOLE = Mesh(BALL.vertices.astype("f"), BALL.faces.astype("i"), BALL.vertices[:, 0].astype("f"))


def holed(seed, share):
    return keep_faces(WHOLE, np.random.default_rng(seed).random(len(WHOLE.faces)) > share)


def sides(faces):
    return Counter((face[at - 1], face[at]) for face in faces.tolist() for at in range(3))


@pytest.mark.parametrize("seed", range(5))
def test_the_boundary_is_the_edges_with_no_twin(seed):
    faces = holed(seed, 0.2 * seed).faces
    found, all_sides = zip(*boundary_edges(faces), strict=True), sides(faces)
    assert sorted(found) == sorted((a, b) for a, b in all_sides if (b, a) not in all_sides)


@pytest.mark.parametrize("seed", range(5))
def test_splitting_vertices_keeps_every_triangle_and_parts_the_boundaries(seed):
    mesh = holed(seed, 0.3)
    split = make_manifold(mesh)
    np.testing.assert_array_equal(split.vertices[split.faces], mesh.vertices[mesh.faces])
    np.testing.assert_array_equal(split.confidence, split.vertices[:, 0])
    assert np.bincount(boundary_edges(split.faces)[0]).max() == 1


@pytest.mark.parametrize("seed", range(5))
def test_merged_vertices_leave_no_edge_with_three_faces(seed):
    rng, targets = np.random.default_rng(seed), np.arange(len(WHOLE.vertices), dtype="i")
    merged = BALL.edges_unique[rng.choice(len(BALL.edges_unique), 400)]
    targets[merged[:, 0]] = merged[:, 1]
    tangled = Mesh(WHOLE.vertices, without_collapsed(targets[WHOLE.faces]), WHOLE.confidence)
    assert max(sides(tangled.faces).values()) > 1
    mended = close_holes(make_manifold(tangled, np.isin(np.arange(len(targets)), merged)), 1.0)
    assert max(sides(mended.faces).values()) == 1


def test_small_holes_are_closed_and_a_large_one_is_not():
    mended = close_holes(make_manifold(holed(0, 0.05)), 0.5)
    ball = trimesh.Trimesh(mended.vertices, mended.faces, process=False)
    assert ball.is_volume and ball.volume == pytest.approx(BALL.volume, rel=0.002)
    bowl = keep_faces(WHOLE, BALL.triangles_center[:, 2] < 0.5)
    assert len(close_holes(make_manifold(bowl), 0.5).faces) == len(bowl.faces)
