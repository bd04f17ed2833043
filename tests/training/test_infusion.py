import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Bernoulli, Normal, kl_divergence

from amodal.cgca.networks.transition import Proposal
from amodal.sparse import Grid, ball, pack
from amodal.training.objective.infusion import Target, divergence, infuse, nearest_cells


def grid_of(cells, scenes):
    return Grid.of(pack(torch.as_tensor(cells), torch.as_tensor(scenes)))[0]


@pytest.mark.parametrize("alpha", [0.0, 0.1, 0.6, 1.0])
def test_the_loss_and_its_gradient_are_the_kl_divergence_from_the_infusion_kernel(alpha):
    generator, sigma = torch.Generator().manual_seed(0), 0.3
    logits, means, codes = (
        torch.randn(shape, generator=generator, dtype=torch.float64)
        for shape in [(50,), (50, 4), (50, 4)]
    )
    proposal = Proposal(None, logits.requires_grad_(), means.requires_grad_())
    target = Target((torch.arange(50) % 2).double(), codes)
    rate = torch.full((50,), alpha, dtype=torch.float64)
    found = sum(divergence(proposal, target, rate, sigma))

    probability = (1 - alpha) * logits.sigmoid() + alpha * target.occupied
    blended = (1 - alpha) * means + alpha * codes
    want = kl_divergence(Bernoulli(probs=probability), Bernoulli(logits=logits))
    want = want + probability * kl_divergence(Normal(blended, sigma), Normal(means, sigma)).sum(1)
    torch.testing.assert_close(found, want, atol=1e-6, rtol=1e-6)
    gradients = [torch.autograd.grad(loss.sum(), [logits, means]) for loss in (found, want)]
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-6)

    infused = infuse(proposal, target, rate, rate)
    torch.testing.assert_close((infused.logits.sigmoid(), infused.means), (probability, blended))


@given(st.integers(0, 999), st.integers(1, 3))
def test_g_x_holds_a_nearest_cell_for_each_true_cell_and_nothing_else(seed, radius):
    rng = np.random.default_rng(seed)
    state = grid_of(rng.integers(-4, 4, (8, 3)), np.arange(8) % 2)
    # A part far from the state, and a third scene whose chain has died out.
    cells = np.r_[rng.integers(-6, 6, (30, 3)), rng.integers(25, 28, (9, 3))]
    truth, near = grid_of(cells, np.arange(39) % 3), state.dilate(ball(radius))
    chosen = nearest_cells(near, truth).numpy()

    alive = truth.scene < 2
    distances = (truth.cells[alive, None] - near.cells).abs().sum(2).double()
    distances[truth.scene[alive, None] != near.scene] = torch.inf
    nearest = (distances == distances.min(1, keepdim=True).values).numpy()
    assert (nearest & chosen).any(1).all()
    assert nearest.any(0)[chosen].all()
    assert chosen.sum() <= alive.sum()
