"""What the planner, the autoencoder and the transition kernel are trained to lower."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, embedding

from amodal.cgca.inference import chain
from amodal.cgca.inference.noise import Noise
from amodal.cgca.model import Model
from amodal.cgca.networks import planner
from amodal.cgca.networks.dense import fold
from amodal.cgca.networks.layout import Context, LayoutNetwork, log_odds_of
from amodal.cgca.networks.transition import Proposal
from amodal.cgca.networks.voxels import Voxels
from amodal.sparse import pack
from amodal.training.data import examples
from amodal.training.objective.buffer import Cohort
from amodal.training.objective.infusion import Target, divergence
from amodal.training.settings import TrainingSettings

_DECODED_PROBABILITY = 0.2
_PLAN_SCALE = 10.0  # most voxels are plainly empty, which makes the mean small
_PROBE_SHARE = 0.2
_EMPTY_SHARE = 0.5  # the plan's own loss teaches much the same


class PlanTarget(NamedTuple):
    """(windows, x, y, z, CHANNELS): the truth, and how much each of its values counts."""

    truth: Tensor
    weights: Tensor

    @staticmethod
    def of(labels: Tensor, in_reach: Tensor) -> "PlanTarget":
        """Only voxels that are in reach, and whose truth is known, count."""
        every = torch.arange(256, device=labels.device)  # a table with a row for each label
        truth = torch.empty(len(every), planner.CHANNELS, device=labels.device)
        occupied = every & examples.OCCUPIED > 0
        counts = torch.arange(len(planner.NEAR_DISTANCES), 0, -1, device=labels.device)
        truth[:, planner.OCCUPIED] = occupied
        truth[:, planner.NEAR] = (every & examples.NEARNESS)[:, None] >= counts
        truth[:, planner.SOLID] = (every & examples.SOLID > 0) + 0.5 * occupied
        weights = torch.full_like(truth, 0.4)
        weights[:, planner.OCCUPIED] = 1.0
        weights[:, planner.SOLID] = 0.1 * (every & examples.SIDE_UNKNOWN == 0)
        weights *= (every & examples.UNKNOWN == 0)[:, None]
        rows = labels.masked_fill(~in_reach, examples.UNKNOWN).int()
        return PlanTarget(embedding(rows, truth), embedding(rows, weights))

    def loss(self, plan: Tensor) -> Tensor:
        """Cross-entropy of every channel."""
        return _PLAN_SCALE * binary_cross_entropy_with_logits(plan, self.truth, self.weights)


def layout_losses(
    network: LayoutNetwork, context: Context, labels: Tensor, in_reach: Tensor, noise: Noise
) -> tuple[dict[str, Tensor], Tensor]:
    """The losses of three steps, from an empty, a weak and a strong state, and the last one's plan.

    The states are infused: they are noisy views of the true layout.
    """
    target = PlanTarget.of(labels, in_reach)
    blocks = fold(labels[..., None])
    truth = (blocks & examples.OCCUPIED > 0).any(-1)
    known = (truth | (blocks & examples.UNKNOWN == 0).all(-1)) & in_reach[:, ::2, ::2, ::2]
    truth, known = truth.float(), known.float()

    def cell_loss(logits: Tensor) -> Tensor:
        return _PLAN_SCALE * binary_cross_entropy_with_logits(logits, truth, known)

    first = network.first_step(context)
    plan = network.refine(context, first)
    found = {"plan": target.loss(plan), "layout, empty": _EMPTY_SHARE * cell_loss(first.logits)}
    # The cell head must read the planner's features as shapes, for the copy's knowledge to show.
    found["probe"] = _PROBE_SHARE * cell_loss(context.probe)
    context = context.with_marginals(first.logits.detach(), plan.detach())

    rng, settings = np.random.default_rng(noise.stream), network.settings
    for name, (low, high) in {"weak": (0, 0.62), "strong": (0.55, 1)}.items():
        shares = rng.uniform(low, high, len(labels))
        ratios = settings.least_snr * (settings.most_snr / settings.least_snr) ** shares
        snr = truth.new_tensor(ratios)
        jitter = torch.from_numpy(rng.standard_normal(truth.shape, np.float32)).to(truth.device)
        step = network.step(context, known * log_odds_of(truth, snr, jitter), snr)
        found[f"layout, {name}"] = cell_loss(step.logits)
    plan = network.refine(context, step)
    return found | {"refined plan": target.loss(plan)}, plan


def surface_error(model: Model, embedding: Voxels, queries: Tensor) -> Tensor:
    """Mean error, in voxels, of the decoded field at those queries that the embedding covers."""
    if not len(embedding.grid) or not len(queries):
        return queries.new_zeros(())
    cells = queries[:, 1:4].floor()
    rows = embedding.grid.find(pack(cells.long(), queries[:, 0].long()))
    covered = rows >= 0
    found = model.decoder(embedding).values(rows.clamp(min=0), queries[:, 1:4] - cells)
    truth, field = queries[:, 4:7], model.settings.autoencoder.field
    if field != "vector":
        truth = truth.norm(dim=1, keepdim=True).clamp(max=1)
    if field == "signed":
        truth = truth * queries[:, 7:]
    errors = ((found - truth).square().sum(1) + 1e-6).sqrt()
    return (errors * covered).sum() / covered.sum().clamp(min=1)


def autoencoder_losses(
    model: Model, codes: Voxels, queries: Tensor, settings: TrainingSettings, noise: Noise
) -> dict[str, Tensor]:
    """Reconstruction from codes as noisy as a chain's, and the codes' own size."""
    jitter = settings.model.chain.sigma_start * noise.normal(codes.grid.keys, codes.values.shape[1])
    return {
        "autoencoder": surface_error(model, Voxels(codes.grid, codes.values + jitter), queries),
        "code size": settings.loss.code_decay * codes.values.norm(dim=1).mean(),
    }


def transition_losses(
    model: Model, cohort: Cohort, proposal: Proposal, target: Target, settings: TrainingSettings
) -> dict[str, Tensor]:
    """The two parts of the paper's L_t, and the error of the surface that the codes decode to."""
    schedule, loss = settings.model.chain, settings.loss
    if loss.transition == "kl":
        rate = cohort.infusion(schedule)[proposal.grid.scene]
    else:
        rate = torch.ones_like(proposal.logits)
    occupancy, code = divergence(proposal, target, rate, schedule.sigma(cohort.step))
    losses = {"occupancy": occupancy.mean(), "code": loss.code_weight * code.mean()}
    if loss.decoding_weight and settings.model.autoencoder.code:
        likely = chain.mode(proposal, _DECODED_PROBABILITY)
        losses["surface"] = loss.decoding_weight * surface_error(model, likely, cohort.queries)
    return losses
