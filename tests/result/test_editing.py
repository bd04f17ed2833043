import numpy as np
import pytest
import trimesh

from amodal.geometry.meshes.mesh import Mesh, decimate, face_areas, keep_vertices, split_long_edges


def with_confidence(shape, size=1.0):
    """Confidence runs from 0 to 1 along X."""
    vertices = np.array(shape.vertices, np.float32)
    return Mesh(vertices, np.array(shape.faces, np.int32), (vertices[:, 0] / size + 1) / 2)


def test_cutting_keeps_whole_faces_and_their_confidence():
    mesh = with_confidence(trimesh.creation.icosphere(3))
    cut = keep_vertices(mesh, mesh.confidence >= 0.5)
    triangles = mesh.vertices[mesh.faces]
    np.testing.assert_array_equal(
        cut.vertices[cut.faces], triangles[(triangles[:, :, 0] >= 0).all(axis=1)]
    )
    np.testing.assert_array_equal(cut.confidence, (cut.vertices[:, 0] + 1) / 2)
    assert len(np.unique(cut.faces)) == len(cut.vertices)


@pytest.mark.parametrize("size", [0.01, 1, 50])
def test_decimation_keeps_shape_and_confidence(size):
    light = decimate(with_confidence(trimesh.creation.icosphere(5, size), size), 500)
    assert 450 <= len(light.faces) <= 500
    np.testing.assert_allclose(np.linalg.norm(light.vertices, axis=1), size, rtol=0.02)
    np.testing.assert_allclose(light.confidence, (light.vertices[:, 0] / size + 1) / 2, atol=0.03)
    assert trimesh.Trimesh(light.vertices, light.faces).volume > 4 * size**3


def test_decimation_keeps_the_rim_of_an_open_sheet():
    square = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])
    light = decimate(with_confidence(square.subdivide_to_size(0.02)), 200)
    assert len(light.faces) <= 200
    assert face_areas(light.vertices, light.faces).sum() == pytest.approx(1, abs=0.03)


def test_the_limit_holds_among_many_separate_pieces():
    pieces = [trimesh.creation.box().apply_translation([2 * n, 0, 0]) for n in range(100)]
    assert 0 < len(decimate(with_confidence(trimesh.util.concatenate(pieces)), 60).faces) <= 60


def test_splitting_keeps_the_surface_and_its_confidence():
    fine = split_long_edges(with_confidence(trimesh.creation.box()), 0.2)
    shape = trimesh.Trimesh(fine.vertices, fine.faces)
    assert shape.edges_unique_length.max() <= 0.2
    assert (shape.area, shape.volume) == pytest.approx((6, 1))
    np.testing.assert_allclose(fine.confidence, (fine.vertices[:, 0] + 1) / 2)
