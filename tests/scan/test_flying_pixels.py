import numpy as np
import pytest
from scipy import ndimage

from amodal.scan.depth.flying_pixels import find_flying_pixels

FOCAL = 200


def organised(depth, focal=FOCAL):
    height, width = depth.shape
    rows, columns = np.indices(depth.shape) - np.reshape([height - 1, width - 1], (2, 1, 1)) / 2
    return np.dstack([columns / focal * depth, rows / focal * depth, depth])


def disc():
    return np.where(np.hypot(*np.mgrid[-60:60, -80:80]) < 35, 1.5, 3.0)


@pytest.mark.parametrize(
    ("blur", "focal"),
    [
        (lambda depth: ndimage.gaussian_filter(depth, 1.3), FOCAL),
        (lambda depth: ndimage.uniform_filter(depth, 3), FOCAL),
        (lambda depth: ndimage.zoom(depth, 4, order=1), 4 * FOCAL),
        (lambda depth: np.kron(ndimage.uniform_filter(depth, 2), np.ones((3, 3))), 3 * FOCAL),
    ],
)
@pytest.mark.parametrize("noise", [0, 0.003])
def test_the_ramp_of_a_blurred_edge_is_found(blur, focal, noise):
    depth = blur(disc())
    off = np.minimum(depth - 1.5, 3 - depth)
    noisy = depth + np.random.default_rng(0).normal(0, noise, depth.shape)
    flying = find_flying_pixels(organised(noisy, focal))
    assert flying[off > 0.05].mean() > 0.97
    assert flying[off < 0.002].mean() < 0.001


@pytest.mark.parametrize("width", [1, 2, 5])
def test_thin_legs_and_sharp_edges_stay(width):
    depth = disc()
    depth[:, 10 : 10 + width] = depth[5 : 5 + width] = 1.0
    assert not find_flying_pixels(organised(depth)).any()


@pytest.mark.parametrize("roll", [0, 0.5])
@pytest.mark.parametrize("noise", [0, 0.002])
def test_a_floor_at_a_grazing_angle_stays(roll, noise):
    downwards = organised(np.ones((120, 160))) @ (np.sin(roll), np.cos(roll), 0)
    depth = 0.2 / np.maximum(downwards, 0.02)  # from 20 cm up, as far as a wall 10 m away
    depth *= np.random.default_rng(0).normal(1, noise, depth.shape)
    assert find_flying_pixels(organised(depth.round(3))).mean() < 0.002


def test_noise_is_no_edge():
    depth = np.random.default_rng(0).normal(2, 0.03, (240, 320))
    assert find_flying_pixels(organised(depth, 400)).mean() < 0.001


def test_units_do_not_matter_and_missing_pixels_are_not_flying():
    points = organised(ndimage.gaussian_filter(disc(), 1))
    points[:20], points[-20:] = np.nan, 0
    flying = find_flying_pixels(points)
    assert flying.any() and not flying[:20].any() and not flying[-20:].any()
    np.testing.assert_array_equal(find_flying_pixels(points * 1024), flying)
    for empty in (points[:20], points[:1], points[:2, :1]):
        assert not find_flying_pixels(empty).any()
