import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from amodal.geometry.key_table import Memo
from amodal.geometry.meshes.marching_cubes import Contour, clip, marching_cubes
from amodal.gpis import GPIS, along_normals
from amodal.gpis.surface.lattices import LazyLattice


def anywhere(positions):
    return np.ones(len(positions), bool)


@given(st.integers(0, 10_000))
def test_any_field_gives_a_closed_mesh_around_its_negative_nodes(seed):
    grid = np.pad(np.random.default_rng(seed).normal(size=(8, 8, 8)), 2, constant_values=1)
    cells = np.argwhere(np.ones((10, 10, 10))) + 0.5
    found = marching_cubes(lambda at: grid[tuple(np.rint(at).astype(int).T)], 1.0, cells, anywhere)
    mesh = trimesh.Trimesh(found.vertices, found.faces, process=False)
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.volume > 0
    assert len(found.vertices) == sum(np.diff(grid < 0, axis=axis).sum() for axis in range(3))


def test_one_seed_finds_a_sphere_and_looks_only_near_it():
    asked = []

    def ball(at):
        asked.append(np.linalg.norm(at, axis=1) - 1)
        return asked[-1]

    found = marching_cubes(ball, 0.06, np.array([[1.0, 0, 0]]), anywhere)
    assert trimesh.Trimesh(found.vertices, found.faces).volume == pytest.approx(4.189, rel=0.01)
    assert np.abs(np.concatenate(asked)).max() < 0.06 * np.sqrt(3)


def test_zero_sets_in_each_dimension(sphere):
    roots = GPIS(noise=0).fit([-2, -1, 0, 1, 2], [1, 0, -1, 0, 1]).surface(bounds=(-2, 2))
    assert roots.vertices.ravel() == pytest.approx([-1, 1], abs=1e-3)

    ring = sphere(60, 2)
    (curve,) = GPIS().fit(*along_normals(ring, ring)).surface().curves()
    x, y = curve.T
    assert (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2 == pytest.approx(np.pi, rel=0.01)

    found = GPIS().fit(*along_normals(sphere(150), sphere(150))).surface()
    mesh = trimesh.Trimesh(found.vertices, found.faces)
    assert mesh.is_watertight and mesh.volume == pytest.approx(4.189, rel=0.02)


def test_rings_that_near_each_other_become_one_curve():
    turns = np.arange(-3, 4) * np.pi / 5
    arc = np.c_[np.cos(turns), np.sin(turns)]

    def count(shift):
        points = 0.45 * arc + [shift, 0]
        field = GPIS().fit(*along_normals(np.r_[points, -points], np.r_[arc, -arc]))
        return len(field.surface().curves())

    assert (count(1.5), count(0.3)) == (2, 1)


@given(st.integers(0, 10_000))
def test_a_clipped_mesh_is_manifold_and_its_two_parts_make_the_whole(seed):
    ball = trimesh.creation.icosphere(1)
    values = np.random.default_rng(seed).normal(size=len(ball.vertices))
    parts = [clip(Contour(ball.vertices, ball.faces), sign * values) for sign in (1, -1)]
    meshes = [trimesh.Trimesh(part.vertices, part.faces, process=False) for part in parts]
    assert sum(mesh.area for mesh in meshes) == pytest.approx(ball.area)
    for mesh in meshes:
        sides = set(map(tuple, mesh.edges))
        assert len(sides) == len(mesh.edges) and mesh.referenced_vertices.all()
        starts = [start for start, end in sides if (end, start) not in sides]
        assert len(starts) == len(set(starts))  # no vertex is on the boundary twice


def test_a_memo_asks_about_each_key_once_as_it_grows():
    rng, asked = np.random.default_rng(0), []
    memo = Memo(lambda keys: asked.extend(keys) or np.c_[keys, -keys])
    for count in (0, 5, 3000, 1, 0, 20_000):
        keys = rng.integers(0, 30, (count, 3)) @ [1, 2**20, 2**40]
        assert np.array_equal(memo(keys), np.c_[keys, -keys])
    assert len(asked) == len(set(asked))


def test_a_lattice_reproduces_a_trilinear_function():
    lattice = LazyLattice(lambda at: at.prod(1, keepdims=True), 0.3)
    queries = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    product = queries.prod(1, keepdims=True)
    np.testing.assert_allclose(lattice(queries), product, atol=1e-6)
    slopes = np.linalg.norm(product / queries, axis=1)
    np.testing.assert_allclose(lattice.slope(queries), slopes, atol=1e-5)
