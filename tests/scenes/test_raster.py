import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from amodal.scenes.raster import cast


def every_pair(triangles, eye, rays):
    """Solve eye + reach * ray = a + u (b - a) + v (c - a) for each ray and triangle."""
    a, b, c = triangles.astype(float).transpose(1, 0, 2)
    systems = np.stack(np.broadcast_arrays(rays[:, None], a - b, a - c), axis=-1)
    reach, u, v = np.linalg.solve(systems, (a - eye)[..., None])[..., 0].transpose(2, 0, 1)
    reach[(reach <= 0) | (u < 0) | (v < 0) | (u + v > 1)] = np.inf
    return reach.min(axis=1), np.where(np.isfinite(reach).any(axis=1), reach.argmin(axis=1), -1)


@given(st.integers(0, 2**32), st.sampled_from([0.1, 1, 5]), st.sampled_from([0, 10]))
def test_matches_testing_every_pair(seed, size, distance):
    rng = np.random.default_rng(seed)
    triangles = rng.normal(size=(40, 1, 3)) + rng.normal(0, size, (40, 3, 3))
    triangles = triangles.astype(np.float32)
    eye = rng.normal(size=3) * (1 + distance)
    rays = (rng.normal(0, 2, (1500, 3)) - eye).astype(np.float32)
    reach, faces = cast(triangles, eye, rays)
    true_reach, true_faces = every_pair(triangles, eye, rays)
    assert np.array_equal(faces, true_faces)
    assert reach == pytest.approx(true_reach, rel=1e-5)


def test_no_ray_slips_between_triangles():
    box = trimesh.creation.box()
    rays = np.mgrid[-8:9, -8:9, -8:9].reshape(3, -1).T
    rays = rays[rays.any(axis=1)]  # many run exactly through edges and corners
    reach, _ = cast(box.triangles, np.zeros(3), rays)
    assert reach * np.abs(rays).max(axis=1) == pytest.approx(0.5)


def test_nothing_to_cast_or_to_hit():
    assert len(cast(np.ones((1, 3, 3)), np.zeros(3), np.empty((0, 3)))[0]) == 0
    reach, faces = cast(np.ones((1, 3, 3)), np.zeros(3), np.ones((1, 3)))
    assert (reach[0], faces[0]) == (np.inf, -1)
