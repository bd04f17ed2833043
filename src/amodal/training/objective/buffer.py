"""The buffer of running chains. Chains that start from one batch advance together, as a cohort."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from amodal.cgca.inference import chain
from amodal.cgca.inference.noise import Noise
from amodal.cgca.model import Model
from amodal.cgca.networks.transition import Condition, Proposal
from amodal.cgca.networks.voxels import Voxels
from amodal.cgca.settings import ChainSettings
from amodal.sparse import Grid
from amodal.training.objective.infusion import Target, infuse, nearest_cells
from amodal.training.settings import TrainingSettings

_UNINFUSED = 0.2  # the share of chains with α = 0, from which a model learns its best guess


@dataclass(frozen=True)
class Cohort:
    condition: Condition
    truth: Voxels  # octants
    queries: Tensor
    state: Voxels
    step: int  # of the next draw
    variety: Tensor  # for each chain, the share of the scheduled α that it gets
    covered: Tensor  # for each chain, the steps since its neighbourhood covered the truth

    def infusion(self, schedule: ChainSettings, ago: int = 0) -> Tensor:
        """Each chain's α for the next draw, or for the one that many steps before it."""
        return schedule.infusion(self.step - ago) * self.variety


@torch.no_grad()
def start(
    model: Model,
    settings: TrainingSettings,
    condition: Condition,
    truth: Voxels,
    queries: Tensor,
    noise: Noise,
) -> Cohort | None:
    """New chains, one for each scene of the truth."""
    count, device = int(truth.grid.scene[-1]) + 1, queries.device
    variety = np.ones(count)
    if settings.model.transition.reads_infusion:
        shares = np.random.default_rng(noise.stream).random(count)
        variety = np.maximum(shares - _UNINFUSED, 0) / (1 - _UNINFUSED)
    cohort = Cohort(
        condition,
        truth,
        queries,
        chain.first_state(model, condition, noise),
        step=0,
        variety=torch.tensor(variety, dtype=torch.float32, device=device),
        covered=torch.zeros(count, dtype=torch.int64, device=device),
    )
    proposal = chain.planned(condition)
    if proposal is None:
        return cohort if len(cohort.state.grid) else None
    return advance(cohort, proposal, aim(cohort, proposal, model.encoder(truth)), settings, noise)


def aim(cohort: Cohort, proposal: Proposal, true_codes: Voxels) -> Target:
    """The cells and codes that the next state should have."""
    known = true_codes.on(proposal.grid).detach()
    if cohort.condition.prior is not None:  # a planned chain needs no leading towards the truth
        return Target(known[:, 0], known[:, 1:])
    return Target(nearest_cells(proposal.grid, true_codes.grid).float(), known[:, 1:])


@torch.no_grad()
def advance(
    cohort: Cohort, proposal: Proposal, target: Target, settings: TrainingSettings, noise: Noise
) -> Cohort | None:
    """Draw the next states from the infusion kernel, and retire the chains that are done."""
    schedule, limits = settings.model.chain, settings.buffer
    if cohort.step + 1 >= limits.oldest:
        return None
    rate = cohort.infusion(schedule)[proposal.grid.scene]
    infused = infuse(proposal, target, rate, rate * settings.loss.infuse_codes)
    state = chain.draw(infused, schedule.sigma(cohort.step), noise.branch(cohort.step))
    reached = (cohort.covered > 0) | (_coverage(proposal.grid, cohort) >= limits.coverage)
    cohort = replace(cohort, state=state, step=cohort.step + 1, covered=cohort.covered + reached)
    running = cohort.covered <= limits.linger
    if not running.all():
        cohort = _keep(cohort, running)
    return cohort if len(cohort.state.grid) else None


def _coverage(neighbourhood: Grid, cohort: Cohort) -> Tensor:
    """For each chain, the share of its true cells that its next draw could occupy."""
    truth = cohort.truth.grid
    found = (neighbourhood.find(truth.keys) >= 0).float()
    shares = torch.ones_like(cohort.variety)
    return shares.scatter_reduce(0, truth.scene, found, "mean", include_self=False)


def _keep(cohort: Cohort, running: Tensor) -> Cohort:
    def kept(voxels: Voxels) -> Voxels:
        return voxels.select(running[voxels.grid.scene])

    old = cohort.condition
    prior = None if old.prior is None else old.prior[running[old.given.grid.scene]]
    condition = Condition(kept(old.scan), kept(old.given), prior)
    return replace(cohort, condition=condition, truth=kept(cohort.truth), state=kept(cohort.state))
