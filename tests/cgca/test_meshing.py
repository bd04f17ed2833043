"""The mesher, given exact vectors to known shapes in place of a decoder's."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import trimesh
from scipy import ndimage
from scipy.spatial.transform import Rotation

from amodal.cgca.inference import meshing
from amodal.cgca.inference.lattice import interpolate
from amodal.sparse import Grid, pack

CENTRE = np.array([16.3, 15.8, 16.1])


class ExactField:
    def __init__(self, nearest):
        self.nearest = lambda positions: nearest(positions - CENTRE) + CENTRE
        cells = np.argwhere(np.ones((32, 32, 32)))
        cells = cells[np.abs(self.nearest(cells + 0.5) - cells - 0.5).max(1) <= 0.6]
        self.grid = Grid(pack(torch.from_numpy(cells)))
        self.levels = [SimpleNamespace(grid=self.grid, features=torch.zeros(1))]

    def __call__(self, rows, within):
        positions = (self.grid.cells[rows] + within).numpy()
        return torch.from_numpy(self.nearest(positions) - positions).float()


def mesh(nearest, solid=lambda positions: np.zeros(len(positions)), seen=None, parts=2):
    vertices, faces = meshing.extract(
        ExactField(nearest),
        parts,
        lambda positions: solid(positions - CENTRE).astype(np.float32),
        lambda positions: seen(positions - CENTRE) if seen else np.ones(len(positions), bool),
    )
    return trimesh.Trimesh(vertices - CENTRE, faces, process=False)


def length(vectors):
    return np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("parts", [2, 3])
def test_a_ball_is_one_closed_sheet_that_faces_out(parts):
    ball = mesh(lambda p: 9 * p / length(p), lambda p: length(p)[:, 0] < 9, parts=parts)
    np.testing.assert_allclose(length(ball.vertices), 9, atol=0.05)
    assert ball.area == pytest.approx(4 * np.pi * 9**2, rel=0.02)
    assert ball.volume == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_a_sheet_with_air_on_both_sides_is_not_doubled(seed):
    turn = Rotation.random(random_state=seed).as_matrix() if seed else np.eye(3)
    square = mesh(lambda p: (p @ turn).clip([-8, -8, 0], [8, 8, 0]) @ turn.T)
    assert square.area == pytest.approx(16**2, rel=0.06)


def test_a_rod_thinner_than_a_cell_keeps_its_length_and_girth():
    def nearest(positions):
        axis = positions.clip([0, 0, -10], [0, 0, 10])
        return axis + 0.2 * (positions - axis) / length(positions - axis)

    rod = mesh(nearest)
    assert rod.extents[2] == pytest.approx(20.4, abs=0.3)
    assert rod.area == pytest.approx(2 * np.pi * 0.2 * 20.4, rel=0.3)


def test_a_piece_that_touches_nothing_seen_is_left_out():
    def nearest(positions):
        centres = np.where(positions[:, :1] < 0, -7, 7) * [1, 0, 0]
        return centres + 4 * (positions - centres) / length(positions - centres)

    assert mesh(nearest).bounds[0, 0] < -10
    assert mesh(nearest, seen=lambda positions: positions[:, 0] > 10).bounds[0, 0] > 2


def test_interpolation_is_trilinear_between_voxel_centres():
    rng = np.random.default_rng(0)
    volume, positions = rng.random((5, 6, 4, 2), np.float32), rng.uniform(-2, 8, (500, 3))
    for channel, found in enumerate(interpolate(volume, positions).T):
        want = ndimage.map_coordinates(
            volume[..., channel], positions.T - 0.5, order=1, mode="nearest"
        )
        np.testing.assert_allclose(found, want, atol=1e-5)
