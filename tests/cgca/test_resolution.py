"""The voxel that a scan is given."""

from types import SimpleNamespace

import numpy as np
import pytest

from amodal.cgca import limits
from amodal.cgca.resolution import choose_levels, choose_voxel
from amodal.cgca.settings import ModelSettings


@pytest.mark.parametrize(
    ("extent", "floor", "spacing", "voxel"),
    [
        pytest.param((5, 4, 2.5), 0, 0.01, 0.05, id="a room"),
        pytest.param((0.5, 0.5, 0.9), None, 0.005, 0.05, id="a chair"),
        pytest.param((0.4, 0.4, 0.5), None, 0.02, 0.05, id="a sparse part of one"),
        pytest.param((0.8, 0.8, 0.2), 0, 0.003, 0.007, id="a table top"),
        pytest.param((0.8, 0.8, 0.2), None, 0.003, 0.007, id="a crowded one"),
        pytest.param((0.12, 0.08, 0.1), None, 0.001, 0.005, id="a mug"),
        pytest.param((4, 4, 0.01), 0, 0.03, 0.05, id="a bare floor"),
        pytest.param((4.2, 1.8, 1.4), None, 0.02, 0.1, id="a car"),
        pytest.param((4, 3, 2), None, 0.008, 0.05, id="a depth frame with no floor"),
        pytest.param((300, 30, 15), 0, 0.08, 0.07, id="a street"),
    ],
)
def test_the_voxel_suits_the_scan(extent, floor, spacing, voxel):
    assert (
        choose_voxel(SimpleNamespace(extent=extent, floor=floor, spacing=spacing, up_from="option"))
        == voxel
    )
    assert limits.fits(extent, voxel)


def scan_of(points, spacing=0.004, floor=None):
    found = SimpleNamespace(
        extent=np.ptp(points, axis=0), floor=floor, spacing=spacing, up_from="walls"
    )
    return SimpleNamespace(points=points, findings=found)


def test_a_close_up_of_a_table_and_a_wall_is_not_taken_for_furniture():
    rng = np.random.default_rng(0)
    table, wall = rng.uniform(0, [[[0.6, 0.5, 0]], [[1.6, 0, 0.7]]], (2, 3000, 3))
    apart, touching = (scan_of(np.r_[table, wall + np.array([0, y, 0])]) for y in (1, 0.5))
    assert choose_levels(apart, "auto") == (0.015, None, True, True)
    assert choose_levels(touching, "auto") == (0.05, None, False, True)


@pytest.mark.parametrize(
    ("voxel", "model", "main", "first", "refined"),
    [
        ("auto", None, 0.007, None, True),
        (0.005, None, 0.005, None, False),
        (0.002, None, 0.002, 0.007, False),
        ("auto", ModelSettings(layout=None), 0.05, None, False),
        ("auto", ModelSettings(voxel=0.1), 0.1, None, False),
    ],
)
def test_levels_follow_the_option_and_the_model(voxel, model, main, first, refined):
    tabletop = scan_of(np.array([[0, 0, 0], [0.8, 0.8, 0.2]]), 0.003, floor=0)
    assert choose_levels(tabletop, voxel, model) == (main, first, True, refined)
