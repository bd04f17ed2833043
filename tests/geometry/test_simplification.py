import numpy as np
import pytest
import trimesh
from scipy.spatial import Delaunay

from amodal.geometry.meshes.boundaries import boundary_edges
from amodal.geometry.meshes.bvh import BVH
from amodal.geometry.meshes.mesh import Mesh
from amodal.geometry.meshes.simplification import simplify


def lighter(shape, error, attributes=(), slack=(), longest=10):
    errors = np.broadcast_to(error, len(shape.vertices))
    kept, faces = simplify(shape.vertices, shape.faces, errors, attributes, slack, longest)
    return trimesh.Trimesh(shape.vertices[kept], faces, process=False), kept


def distances(points, vertices, faces):
    return BVH(Mesh(vertices, faces, np.ones(len(vertices)))).distance(points)


def terrain(seed, height=0.05):
    """A rough sheet with a ragged outline and holes, some of which touch at a vertex."""
    rng = np.random.default_rng(seed)
    x, y = np.indices((50, 50)).reshape(2, -1) / 50 + rng.normal(0, 0.002, (2, 2500))
    z = height * (np.sin(5 * x) * np.cos(4 * y) + np.abs(x - 0.5) + rng.normal(0, 0.005, 2500))
    faces = Delaunay(np.c_[x, y]).simplices
    kept = (np.hypot(x - 0.5, y - 0.5) < 0.45)[faces].all(1) & (rng.random(len(faces)) > 0.01)
    shape = trimesh.Trimesh(np.c_[x, y, z], faces[kept], process=False)
    shape.remove_unreferenced_vertices()
    return shape


@pytest.mark.parametrize("error", [0.001, 0.004, 0.03])
@pytest.mark.parametrize("seed", range(4))
def test_the_surface_and_its_boundary_stay_within_the_error_and_keep_their_topology(seed, error):
    whole = terrain(seed)
    light, _ = lighter(whole, error)
    assert len(light.faces) < 0.5 * len(whole.faces)
    assert distances(whole.vertices, light.vertices, light.faces).max() < 1.001 * error
    points = trimesh.sample.sample_surface(light, 3000, seed=0)[0]
    assert distances(points, whole.vertices, whole.faces).max() < 1.5 * error
    starts, ends = boundary_edges(light.faces)
    rim = whole.vertices[boundary_edges(whole.faces)[0]]
    assert distances(rim, light.vertices, np.c_[starts, ends, ends]).max() < 1.001 * error
    assert light.euler_number == whole.euler_number
    assert len(np.unique(light.edges, axis=0)) == len(light.edges)  # manifold, and wound one way
    assert (light.face_normals[:, 2] > 0).all()


@pytest.mark.parametrize("error", [0.002, 5])
def test_thin_and_tiny_solids_stay_solids(error):
    ring = trimesh.creation.torus(0.5, 0.005, 300, 8)
    for whole in (ring, trimesh.creation.icosphere(2, 0.001)):
        light, _ = lighter(whole, error)
        assert light.is_volume and light.euler_number == whole.euler_number
        assert 4 <= len(light.faces) < len(whole.faces) / 2


def test_a_box_keeps_its_corners_and_little_else():
    whole = trimesh.creation.box().subdivide().subdivide().subdivide().subdivide()
    light, _ = lighter(whole, 1e-4)
    assert len(light.faces) < len(whole.faces) / 20 and light.volume == pytest.approx(1)
    assert lighter(whole, 1e-4, longest=0.3)[0].edges_unique_length.max() <= 0.3


def test_attributes_are_still_true_between_the_vertices():
    whole = terrain(0, height=0)
    x, y, _ = whole.vertices.T
    smooth, sharp = np.sin(6 * x) * y, x + y > 1
    light, kept = lighter(whole, 0.001, [smooth, sharp], [0.02, 0.2])
    assert len(light.faces) < 0.4 * len(whole.faces)
    face = trimesh.proximity.closest_point_naive(light, whole.vertices[::7])[2]
    weights = trimesh.triangles.points_to_barycentric(light.triangles[face], whole.vertices[::7])
    errors = [abs((a[kept][light.faces[face]] * weights).sum(1) - a[::7]) for a in (smooth, sharp)]
    assert errors[0].max() < 0.02 + 0.07  # with half of the steepest step
    assert errors[1][abs(x + y - 1)[::7] > 0.05].max() <= 0.201


def test_locked_vertices_and_those_of_an_edge_with_three_faces_stay():
    sheet = terrain(1, height=0)
    a, b, _ = sheet.faces[1500]
    faces = np.vstack([sheet.faces, [a, b, len(sheet.vertices)]])
    whole = trimesh.Trimesh(np.vstack([sheet.vertices, [0, 0, 1]]), faces, process=False)
    locked = np.arange(len(whole.vertices)) % 50 == 0
    _, kept = lighter(whole, np.where(locked, -1, 0.01))
    assert kept[locked].all() and kept[[a, b, -1]].all() and kept.mean() < 0.3
