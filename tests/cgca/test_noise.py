import numpy as np
import torch
from scipy import stats

from amodal.cgca.inference.noise import Noise
from amodal.sparse import pack

KEYS = pack(torch.cartesian_prod(*[torch.arange(-15, 15)] * 3))


def test_draws_have_the_right_laws_and_no_correlation():
    uniform, normal = Noise((1,)).uniform(KEYS), Noise((1,)).normal(KEYS, 6)
    assert stats.kstest(uniform, "uniform").pvalue > 0.01
    assert stats.kstest(normal.ravel(), "norm").pvalue > 0.01
    others = [Noise(stream).uniform(KEYS) for stream in [(2,), (1, 0), (1, 1)]]
    columns = np.column_stack([uniform, uniform.roll(1), uniform.roll(30), normal, *others])
    np.testing.assert_allclose(np.corrcoef(columns.T), np.eye(12), atol=0.025)


def test_a_cells_draw_does_not_depend_on_the_other_cells():
    noise, some = Noise((3, 4)), torch.arange(5, len(KEYS), 7)
    assert torch.equal(noise.uniform(KEYS)[some], noise.uniform(KEYS[some]))
    assert torch.equal(noise.normal(KEYS, 5)[some], noise.normal(KEYS[some], 5))
