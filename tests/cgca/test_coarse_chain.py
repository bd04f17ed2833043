"""The coarse chain's sampler against exact posteriors, and the network that it runs."""

import numpy as np
import pytest
import torch

from amodal.cgca.inference.coarse_chain import localise
from amodal.cgca.inference.symmetries import SYMMETRIES
from amodal.cgca.model import Model
from amodal.cgca.networks import octants
from amodal.cgca.networks.layout import hints_of
from amodal.cgca.settings import ModelSettings
from amodal.cgca.tiling.planning import Revision

DRAWS = 4000
SNR = torch.tensor(np.geomspace(0.002, 100, 80), dtype=torch.float32)


def noise(cells):
    return torch.randn(len(SNR), DRAWS, cells, 1, 1, generator=torch.Generator().manual_seed(0))


def test_independent_cells_are_drawn_as_often_as_they_are_likely():
    probabilities = torch.tensor([0.05, 0.3, 0.5, 0.9])
    prior = probabilities.logit()[:, None, None].expand(DRAWS, -1, -1, -1)
    drawn = localise(prior, lambda _, log_odds, __: prior + log_odds, SNR, noise(4)) > 0
    torch.testing.assert_close(drawn.float().mean((0, 2, 3)), probabilities, atol=0.025, rtol=0)


def test_a_sample_is_one_whole_layout_and_never_a_blend():
    layouts = torch.tensor([[1.0] * 4 + [0] * 6, [0.0] * 4 + [1] * 6])  # legs, or a pedestal
    shares = torch.tensor([0.3, 0.7])

    def posterior(_, log_odds, __):
        weights = (shares.log() + log_odds.flatten(1) @ layouts.T).softmax(1)
        return (weights @ layouts).logit(1e-6)[..., None, None]

    prior = posterior(0, torch.zeros(DRAWS, 10, 1, 1), None)
    drawn = (localise(prior, posterior, SNR, noise(10)) > 0).flatten(1)
    found = (drawn[:, None] == layouts.bool()).all(2).float().mean(0)
    assert found.sum() > 0.999
    torch.testing.assert_close(found, shares, atol=0.025, rtol=0)


@pytest.mark.parametrize("symmetry", SYMMETRIES)
def test_a_symmetry_moves_points_as_it_moves_their_volume(symmetry):
    shape = (4, 6, 3)
    points = np.random.default_rng(0).uniform(0, shape, (20, 3)).astype(np.float32)
    volume = torch.from_numpy(octants.occupancy(points, shape, 0.0))
    turned = symmetry.apply(volume)
    moved = octants.occupancy(symmetry.move(points, shape), tuple(turned.shape), 0.0)
    np.testing.assert_array_equal(moved, turned)
    assert torch.equal(symmetry.undo(turned), volume)


@torch.no_grad()
def test_a_new_layout_network_repeats_its_planner():
    model = Model(ModelSettings(planner={"widths": (8, 8, 16), "blocks": (1, 2, 3)}))
    model.layout.copy_from(model.planner)
    points = np.random.default_rng(0).uniform(0, 24, (200, 3)).astype(np.float32)
    scan = octants.voxels_of(points, (24, 24, 24), torch.device("cpu"))
    empty = torch.zeros(1, 24, 24, 24, dtype=torch.bool)
    plan, features = model.planner(scan, empty)
    hints = torch.from_numpy(hints_of(0.2, False))[None]
    context = model.layout.context(plan, features, scan, empty, hints)
    first = model.layout.first_step(context)
    torch.testing.assert_close(first.features, features.outputs[1])
    refined = model.layout.refine(context, first)
    torch.testing.assert_close(refined.sigmoid(), plan.sigmoid(), atol=0.01, rtol=0)


def test_a_revision_that_is_cropped_changes_the_same_voxels():
    rng, box = np.random.default_rng(0), (slice(2, 7), slice(0, 4), slice(3, 8))
    voxels = np.argwhere(rng.random((8, 8, 8)) < 0.2).astype(np.int32)
    revision = Revision(voxels, rng.normal(size=(len(voxels), 5)).astype(np.float16))
    plan = torch.zeros(8, 8, 8, 5, dtype=torch.float16)
    assert torch.equal(revision.crop(box).applied_to(plan[box]), revision.applied_to(plan)[box])
    assert not plan.any()
