import numpy as np

from amodal.scan import Scan, level
from amodal.scan.preprocess.quantisation import smooth_quantised_depths

ACROSS, DOWN = np.meshgrid(np.linspace(-0.5, 0.5, 200), np.linspace(-0.4, 0.4, 160))
BOX = (abs(ACROSS) < 0.15) & (abs(DOWN) < 0.15)
TRUE = np.where(BOX, 3.2, 4.2 / (1 - 0.4 * ACROSS))  # a box before a slanting wall


def frame(depths, sensors=(0, 0, 0)):
    return Scan(np.dstack([ACROSS * depths, DOWN * depths, depths]).reshape(-1, 3), sensors=sensors)


def stepped():
    return 1 / (np.round(1 / TRUE / 0.003) * 0.003)


def test_quantised_depths_become_a_flat_wall_and_edges_stay_sharp():
    depths = smooth_quantised_depths(frame(stepped()), 1.0).points[:, 2].reshape(TRUE.shape)
    inner = ~BOX & (abs(ACROSS) < 0.45)
    assert (stepped() - TRUE)[inner].std() > 0.015
    assert (depths - TRUE)[inner].std() < 0.55 * (stepped() - TRUE)[inner].std()
    np.testing.assert_allclose(depths[BOX], stepped()[BOX], atol=1e-3)
    assert "coarse steps" in level(frame(stepped())).findings.notes[0]


def test_other_scans_are_left_alone():
    even_steps = np.round(TRUE / 0.05) * 0.05
    for scan in (frame(TRUE), frame(even_steps), frame(stepped(), sensors=None)):
        assert smooth_quantised_depths(scan, 1.0) is scan


def test_depths_next_to_zero_raise_no_warning():
    depths = stepped()
    depths[0, :5] = 1e-6
    with np.errstate(all="raise"):
        assert "coarse steps" in smooth_quantised_depths(frame(depths), 1.0).source.notes[0]
