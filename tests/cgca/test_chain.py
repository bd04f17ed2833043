import torch

from amodal.cgca.inference import chain
from amodal.cgca.networks.transition import Proposal
from amodal.sparse import Grid, pack


def kept(probabilities, nearby):
    cells = torch.tensor([[x, 0, 0] for x in range(len(probabilities))])
    proposal = Proposal(
        Grid(pack(cells)), torch.tensor(probabilities).logit(), torch.zeros(len(cells), 2)
    )
    state = chain.mode_with_ridges(proposal, 0.43, torch.tensor(nearby))
    return state.grid.cells[:, 0].tolist()


def test_a_likely_leg_stands_in_its_likeliest_cell():
    assert kept([0.1, 0.2, 0.35, 0.2, 0.1], [0.3, 0.6, 0.7, 0.6, 0.3]) == [2]


def test_an_unlikely_leg_is_left_out():
    assert kept([0.1, 0.1, 0.2, 0.1, 0.1], [0.2, 0.3, 0.35, 0.3, 0.2]) == []


def test_a_sure_surface_grows_no_thicker():
    assert kept([0.1, 0.4, 0.95, 0.4, 0.1], [0.5, 0.99, 0.99, 0.99, 0.5]) == [2]
