"""One update of a model: the planner on a fresh batch, and one step of a cohort of chains."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from amodal.cgca.device import fast_precision
from amodal.cgca.model import Model
from amodal.cgca.noise import Noise
from amodal.cgca.voxels import Voxels
from amodal.training import buffer, losses
from amodal.training.batches import Batch
from amodal.training.buffer import Cohort
from amodal.training.examples import SEEN_EMPTY
from amodal.training.muon import Muon
from amodal.training.settings import OptimiserSettings, TrainingSettings


class Trainer:
    def __init__(self, model: Model, settings: TrainingSettings, seed: int) -> None:
        self.model, self.settings, self.seed = model, settings, seed
        if settings.trains == "transition":
            model.encoder.requires_grad_(False)
            model.decoder.requires_grad_(False)
        self.optimisers = _optimisers(model, settings.optimiser)
        self.cohorts: list[Cohort] = []
        self.step = 0
        self.unfed = 0  # steps that took no batch

    def update(self, batches: Iterator[Batch], spent: float) -> dict[str, Tensor]:
        """Take one step, with the share `spent` of the budget gone, and return its losses."""
        model, settings, noise = self.model, self.settings, Noise((self.seed, self.step))
        precision = fast_precision(next(model.parameters()).device)
        if settings.trains == "autoencoder":
            batch = next(batches)
            with precision:
                codes = model.encoder(batch.truth())
                found = losses.autoencoder_losses(model, codes, batch.queries, settings, noise)
            self._descend(found, spent)
        elif model.planner or len(self.cohorts) < settings.buffer.cohorts:
            found = self._learn_from(next(batches), spent, noise)
        else:
            with precision:
                found = self._advance_chains(noise.branch(0))
            self._descend(found, spent)
            self.unfed += 1
        self.step += 1
        return {name: value.detach() for name, value in found.items()}

    def _learn_from(self, batch: Batch, spent: float, noise: Noise) -> dict[str, Tensor]:
        model, settings = self.model, self.settings
        scan = batch.scan()
        seen_empty = batch.labels & SEEN_EMPTY > 0
        # The chains go first: they wait on the device, which must not be busy with the planner.
        with fast_precision(seen_empty.device):
            due = self.cohorts and self.step % settings.buffer.every == 0
            found = self._advance_chains(noise.branch(0)) if due else {}
            plan = None
            if model.planner:
                plan = model.planner(scan, seen_empty)
                in_reach = model.planner.in_reach(scan, seen_empty.shape)
                found["plan"] = losses.plan_loss(plan, batch.labels, in_reach)
        if found:
            self._descend(found, spent)
        ready = plan is None or spent >= settings.optimiser.planner_alone
        if ready and len(self.cohorts) < settings.buffer.cohorts and len(batch.truth_cells):
            with torch.no_grad(), fast_precision(seen_empty.device):
                if plan is not None:
                    plan = plan.masked_fill(~in_reach[..., None], -torch.inf)
                self._start_chains(batch, scan, seen_empty, plan, noise.branch(1))
        return found

    def _advance_chains(self, noise: Noise) -> dict[str, Tensor]:
        model, settings = self.model, self.settings
        cohort = self.cohorts.pop(np.random.default_rng(noise.stream).integers(len(self.cohorts)))
        drawn_with = settings.model.chain.infusion(cohort.step - 1) * cohort.variety
        proposal = model.transition(cohort.state, cohort.condition, drawn_with)
        codes = model.encoder(cohort.truth)
        target = buffer.aim(cohort, proposal, codes)
        found = losses.transition_losses(model, cohort, proposal, target, settings)
        # The autoencoder learns fast, and the truth stays the same, so every other step will do.
        if cohort.step % 2 and codes.values.requires_grad:
            found |= losses.autoencoder_losses(model, codes, cohort.queries, settings, noise)
        if advanced := buffer.advance(cohort, proposal, target, settings, noise):
            self.cohorts.append(advanced)
        return found

    def _start_chains(
        self, batch: Batch, scan: Voxels, seen_empty: Tensor, plan: Tensor | None, noise: Noise
    ) -> None:
        truth = batch.truth()
        if (most := self.settings.buffer.cells) and len(truth.grid) > most:
            scene = truth.grid.scene
            truth = truth.select((scene < scene[most]) | (scene == scene[0]))
        count = int(truth.grid.scene[-1]) + 1
        condition = self.model.condition(
            scan.select(scan.grid.scene < count), seen_empty, None if plan is None else plan[:count]
        )
        if cohort := buffer.start(
            self.model, self.settings, condition, truth, batch.queries, noise
        ):
            self.cohorts.append(cohort)

    def _descend(self, found: dict[str, Tensor], spent: float) -> None:
        settings = self.settings.optimiser
        self.model.zero_grad()
        torch.stack(list(found.values())).sum().backward()
        for network in self.model.children():  # one network's bad batch must not stall the others
            torch.nn.utils.clip_grad_norm_(list(network.parameters()), settings.clip)
        ramps = spent / max(settings.warm_up, 1e-9), (1 - spent) / max(settings.cool_down, 1e-9)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * max(min(1.0, *ramps), 0.01)
            optimiser.step()


def _optimisers(model: Model, settings: OptimiserSettings) -> list[torch.optim.Optimizer]:
    """Muon for the large matrices, where it needs far fewer steps, and Adam for the rest."""
    large: list[Tensor] = []
    small: list[Tensor] = []
    for weight in model.parameters():
        suits = settings.muon_rate and weight.ndim == 2 and weight.numel() > 8192
        (large if suits else small).append(weight)
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.Adam(small, settings.adam_rate, betas=(0.9, 0.98), fused=True)
    ]
    if large:
        optimisers.append(Muon(large, settings.muon_rate, settings.weight_decay))
    return optimisers
