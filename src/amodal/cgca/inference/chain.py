"""Sampling: a Markov chain of states, from the scan to a whole shape."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from amodal.cgca.inference.noise import Noise
from amodal.cgca.model import Model
from amodal.cgca.networks.transition import Condition, Proposal
from amodal.cgca.networks.voxels import Voxels
from amodal.sparse import Grid, cube

_RIDGE = 0.7  # of the highest probability among a cell's neighbours


def draw(proposal: Proposal, sigma: float, noise: Noise) -> Voxels:
    """Bernoulli occupancy, and Gaussian codes for the occupied cells."""
    occupied = noise.uniform(proposal.grid.keys) < proposal.logits.sigmoid()
    state = Voxels(proposal.grid, proposal.means).select(occupied)
    jitter = noise.normal(state.grid.keys, state.values.shape[1])
    return Voxels(state.grid, state.values + sigma * jitter)


def mode(proposal: Proposal, least_chance: float) -> Voxels:
    """The likely cells, with their mean codes."""
    return Voxels(proposal.grid, proposal.means).select(proposal.logits.sigmoid() > least_chance)


def mode_with_ridges(proposal: Proposal, least_chance: float, nearby: Tensor) -> Voxels:
    """The likely cells, and the likeliest positions of surface that is likely to be `nearby`.

    A leg that could stand in any of several cells is likely in none of them.
    """
    grid, probabilities = proposal.grid, proposal.logits.sigmoid()
    kept = probabilities > least_chance
    doubtful = (~kept & (nearby > least_chance)).nonzero()[:, 0]
    around = Grid(grid.keys[doubtful]).neighbours(grid, cube(-1, 1))
    highest = functional.pad(probabilities, (0, 1))[around].amax(1)
    kept[doubtful] = probabilities[doubtful] > _RIDGE * highest
    return Voxels(grid, proposal.means).select(kept)


def planned(condition: Condition) -> Proposal | None:
    """The plan as the chain's first proposal, with the scan's codes where it has them."""
    if condition.prior is None:
        return None
    grid = condition.given.grid
    return Proposal(grid, condition.prior, condition.scan.on(grid)[:, 1:])


def first_state(model: Model, condition: Condition, noise: Noise) -> Voxels:
    """The scan's cells, with the encoder's codes for a conditioned model and else random ones."""
    scan = condition.scan
    if model.settings.transition.conditioned:
        return scan
    return Voxels(scan.grid, noise.normal(scan.grid.keys, scan.values.shape[1]))


def run(
    model: Model, condition: Condition, noise: Noise, variety: float
) -> Iterator[tuple[Proposal, Voxels]]:
    """Each step's proposal and state: random steps, then steps that seek the nearest mode.

    A model that reads α takes a random state as stronger evidence the higher `variety` is, so that
    noise decides more. At 0 it ignores the state, and gives each cell's own probability.
    """
    settings = model.settings.chain
    state, trust = first_state(model, condition, noise), 0.0
    scenes = int(condition.scan.grid.scene[-1]) + 1
    for step in range(settings.steps + settings.mode_steps):
        proposal = planned(condition) if step == 0 else None
        if proposal is None:
            infusion = torch.full((scenes,), trust, device=state.values.device)
            proposal = model.transition(state, condition, infusion)
        if step < settings.steps:
            state = draw(proposal, settings.sigma(step), noise.branch(step))
            trust = variety * settings.infusion(step)
        elif step == settings.steps and condition.nearby is not None:
            state = mode_with_ridges(proposal, settings.mode_chance, condition.nearby)
            trust = settings.mode_trust
        else:
            state, trust = mode(proposal, settings.mode_chance), settings.mode_trust
        yield proposal, state
