"""The mesher, given exact vectors to known shapes in place of a decoder's."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import trimesh
from scipy import ndimage
from scipy.spatial.transform import Rotation

from amodal.cgca.inference.lattice import interpolate
from amodal.cgca.surface import meshing
from amodal.cgca.surface.fitting import fitted
from amodal.cgca.surface.scraps import without_scraps
from amodal.geometry.meshes.boundaries import boundary_edges
from amodal.geometry.meshes.mesh import Mesh
from amodal.geometry.neighbours import PointGrid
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


def turned(seed):
    return Rotation.random(random_state=seed).as_matrix() if seed else np.eye(3)


def square(turn):
    return lambda p: (p @ turn).clip([-8, -8, 0], [8, 8, 0]) @ turn.T


@pytest.mark.parametrize("seed", range(4))
def test_a_wall_has_one_side_and_one_smooth_boundary(open_loops, seed):
    turn = turned(seed)
    wall = mesh(square(turn), lambda p: p @ turn[:, 2] < 0)
    assert wall.area == pytest.approx(16**2, rel=0.06)
    assert wall.area_faces @ (wall.face_normals @ turn[:, 2] > 0.99) > 0.98 * wall.area
    assert open_loops(wall) == 1
    starts, ends = boundary_edges(wall.faces)
    assert length(wall.vertices[starts] - wall.vertices[ends]).sum() == pytest.approx(62, abs=2)


@pytest.mark.parametrize("seed", range(4))
def test_a_board_with_air_on_both_sides_is_closed_and_shows_from_both(open_loops, seed):
    board = mesh(square(turned(seed)))
    assert open_loops(board) == 0
    assert board.area == pytest.approx(2 * 16**2, rel=0.06)
    assert 0 < board.volume < 0.1 * 16**2


def test_a_cupboards_back_stays_where_its_wrap_merges_with_the_walls():
    def nearest(p):
        wall, back = p.clip([-12, -12, 0], [12, 12, 0]), p.clip([-6, -6, 0.8], [6, 6, 0.8])
        return np.where(length(wall - p) < length(back - p), wall, back)

    def solid(p):
        return np.where(p[:, 2] < 0, 0.6, (np.abs(p[:, :2]).max(1) < 6) & (p[:, 2] > 0.8))

    both = mesh(nearest, solid)
    on_back = np.abs(both.triangles_center[:, 2] - 0.8) < 0.2
    assert both.area_faces @ on_back > 0.5 * 12**2  # its rim slopes down to the wall


def test_scraps_go_whether_they_are_tiny_or_far_from_the_scan():
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], np.float32)
    vertices = np.vstack([3 * corners, 0.5 * corners, 3 * corners + 9])
    three = Mesh(vertices, np.arange(9, dtype=np.int32).reshape(3, 3), np.ones(9, np.float32))
    kept = without_scraps(three, PointGrid(np.zeros((1, 3)), 1.0), least_area=1)
    np.testing.assert_array_equal(kept.vertices, 3 * corners)


@pytest.mark.parametrize(("radius", "loops"), [(1.2, 1), (4, 2)])
def test_a_small_hole_is_closed_and_a_window_is_not(open_loops, radius, loops):
    def nearest(places):
        flat = places.clip([-9, -9, 0], [9, 9, 0])
        return flat * np.maximum(radius / length(flat), 1)

    assert open_loops(mesh(nearest, lambda p: p[:, 2] < 0)) == loops


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("from_inside", [False, True])
def test_a_box_has_flat_sides_and_sharp_edges(seed, from_inside):
    turn = turned(seed)

    def nearest(places):
        own = (places @ turn).clip(-7, 7)
        rows, axes = np.arange(len(own)), np.abs(own).argmax(1)
        own[rows, axes] = 7 * np.sign(own[rows, axes])
        return own @ turn.T

    box = mesh(nearest, lambda p: (np.abs(p @ turn).max(1) > 7) == from_inside)
    assert box.volume == pytest.approx(-(14**3) if from_inside else 14**3, rel=0.003)
    square_on = np.abs(box.face_normals @ turn).max(1) > np.cos(np.radians(5))
    assert box.area_faces @ square_on > 0.95 * box.area


@pytest.mark.parametrize("seed", range(6))
def test_any_field_gives_a_manifold_wound_one_way(open_loops, seed):
    rng = np.random.default_rng(seed)
    waves = rng.normal(0, 0.3, (3, 4))
    noisy = mesh(
        lambda p: 7 * p / length(p) + rng.normal(0, 0.1 + 0.05 * seed, p.shape),
        lambda p: np.sin(p @ waves).sum(1) * (length(p)[:, 0] - 7) > 0,
        parts=2 + seed % 2,
    )
    assert open_loops(noisy) < 10
    assert np.median(length(noisy.vertices)) == pytest.approx(7, abs=0.2)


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


def test_a_mesh_is_drawn_to_a_dent_in_the_scan_but_not_to_its_noise():
    wall, rng = mesh(square(np.eye(3)), lambda p: p[:, 2] < 0), np.random.default_rng(0)
    points = np.c_[rng.uniform(-8, 8, (3000, 2)), rng.normal(0, 0.08, 3000)]
    points[length(points)[:, 0] < 2.5, 2] -= 0.6
    moved = fitted(wall.vertices.astype("f"), wall.faces.astype("i"), points.astype("f"))
    radii = length(wall.vertices)[:, 0]
    np.testing.assert_allclose(moved[radii < 1.5, 2], -0.55, atol=0.08)  # less the slack
    assert np.abs(moved - wall.vertices)[radii > 4].max() < 0.01
