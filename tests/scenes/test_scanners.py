import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from amodal.scenes.pieces import sample_surface
from amodal.scenes.scanning.depth_camera import DepthSensor
from amodal.scenes.scanning.scanners import cut_holes, range_find, scatter, sweep_rays

EYE = np.zeros(3)


def wall(distance, half=20):
    corners = np.array([(1, -1, -1), (1, 1, -1), (1, 1, 1), (1, -1, 1)]) * (distance, half, half)
    return corners[[[0, 1, 2], [0, 2, 3]]]


def shoot(triangles, **faults):
    rng = np.random.default_rng(0)
    return DepthSensor(**faults).shoot(triangles, EYE, np.eye(3)[0], (90, 120), 0.008, rng).points


def test_scatter_has_the_density_and_noise_asked_for():
    rng = np.random.default_rng(0)
    points = scatter(sample_surface(wall(0, half=2), rng), 250, 0.01, rng).points
    assert len(points) == 4000
    assert points[:, 0].std() == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("keep", [0.3, 0.6, 0.9])
def test_holes_are_balls_and_stop_at_the_share_to_keep(keep):
    rng = np.random.default_rng(0)
    scan = scatter(sample_surface(wall(0, half=1), rng), 1000, 0, rng)
    left = cut_holes(scan, 0.3, keep, 200, rng).points
    assert keep <= len(left) / len(scan.points) < keep + 0.03
    assert KDTree(left).query(scan.points)[0].max() > 0.3


@pytest.mark.parametrize("lines", [None, 0.3, 4])
def test_a_sweep_keeps_to_its_field_with_noise_in_range(lines):
    rng = np.random.default_rng(0)
    rays = sweep_rays(20_000, (-0.5, 1.0), lines, rng)
    points = range_find(trimesh.creation.box((4, 4, 4)).triangles, EYE, rays, 0.005, rng).points
    assert len(points) == pytest.approx(20_000, rel=0.02)
    ranges = np.linalg.norm(points, axis=1)
    elevations = np.arcsin(points[:, 2] / ranges)
    assert (elevations.min(), elevations.max()) == pytest.approx((-0.5, 1.0), abs=0.05)
    assert (ranges - 2 / np.abs(rays).max(axis=1)).std() == pytest.approx(0.005, rel=0.05)


def test_a_camera_looks_at_its_target():
    target, rng = np.array([3.0, 1, -2]), np.random.default_rng(0)
    points = DepthSensor().shoot(wall(3), EYE, target, (3, 3), 0.01, rng).points
    assert points[4] == pytest.approx(target, abs=1e-5)


@pytest.mark.parametrize("depth", [1, 4])
def test_depth_noise_and_steps_grow_with_the_square_of_depth(depth):
    assert shoot(wall(depth), noise=0.001)[:, 0].std() == pytest.approx(0.001 * depth**2, rel=0.05)
    levels = np.unique(shoot(wall(depth), noise=0.002, step=0.003)[:, 0].round(4))
    assert np.median(np.diff(levels)) == pytest.approx(0.003 * depth**2, rel=0.1)


def test_flying_pixels_hang_between_an_edge_and_what_is_behind():
    triangles = np.vstack([wall(1, half=0.2), wall(2)])
    assert set(shoot(triangles)[:, 0].round(4)) == {1, 2}
    points = shoot(triangles, flying=0.5)
    flying = points[(points[:, 0] > 1.01) & (points[:, 0] < 1.99)]
    assert len(flying) > 50
    assert np.abs(flying[:, 1:] / flying[:, :1]).max(axis=1) == pytest.approx(0.2, abs=0.01)


def test_far_grazed_and_thin_surfaces_are_lost():
    floor = wall(-1)[..., ::-1]
    assert shoot(floor)[:, 0].max() > 15
    assert shoot(floor, farthest=5)[:, 0].max() == pytest.approx(4.9, abs=0.11)
    assert 4 < shoot(floor, grazing=4)[:, 0].max() < 6
    rod = wall(1) * (1, 0.0005, 1)
    assert len(shoot(rod)) > 100
    assert len(shoot(rod, thinnest=0.04)) == 0
