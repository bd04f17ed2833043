"""What the planner, the autoencoder and the transition kernel are trained to lower."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from amodal.cgca import chain, planner
from amodal.cgca.model import Model
from amodal.cgca.noise import Noise
from amodal.cgca.transition import Proposal
from amodal.cgca.voxels import Voxels
from amodal.sparse import pack
from amodal.training import examples
from amodal.training.buffer import Cohort
from amodal.training.infusion import Target, divergence
from amodal.training.settings import TrainingSettings

_DECODED_CHANCE = 0.2
_PLAN_SCALE = 10.0  # most voxels are plainly empty, which makes the mean small


def plan_loss(plan: Tensor, labels: Tensor, in_reach: Tensor) -> Tensor:
    """Cross-entropy of every channel of the plan, over the voxels in reach that are known."""
    truth = torch.empty_like(plan)
    occupied = labels & examples.OCCUPIED > 0
    truth[..., planner.OCCUPIED] = occupied
    counts = torch.arange(len(planner.NEAR_DISTANCES), 0, -1, device=plan.device, dtype=torch.uint8)
    truth[..., planner.NEAR] = (labels & examples.NEARNESS)[..., None] >= counts
    truth[..., planner.SOLID] = (labels & examples.SOLID > 0) + 0.5 * occupied
    weights = torch.full((planner.CHANNELS,), 0.4, device=plan.device)
    weights[planner.OCCUPIED].fill_(1.0)
    weights[planner.SOLID].fill_(0.1)
    errors = binary_cross_entropy_with_logits(plan, truth, weights, reduction="none")
    judged = (in_reach & (labels & examples.UNKNOWN == 0))[..., None].repeat(
        1, 1, 1, 1, len(weights)
    )
    judged[..., planner.SOLID] &= labels & examples.SIDE_UNKNOWN == 0
    return _PLAN_SCALE * (errors * judged).mean()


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
        likely = chain.mode(proposal, _DECODED_CHANCE)
        losses["surface"] = loss.decoding_weight * surface_error(model, likely, cohort.queries)
    return losses
