"""The voxel that a scan is given."""

from types import SimpleNamespace

import pytest

from amodal.cgca import limits
from amodal.cgca.resolution import choose_voxel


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
