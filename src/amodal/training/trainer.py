"""One update of a model: the planner on a fresh batch, and one step of a cohort of chains."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from amodal.cgca.device import fast_precision
from amodal.cgca.inference.noise import Noise
from amodal.cgca.model import Model
from amodal.cgca.networks.voxels import Voxels
from amodal.training import processes
from amodal.training.data.batches import Batch
from amodal.training.data.examples import SEEN_EMPTY
from amodal.training.muon import Muon
from amodal.training.objective import buffer, losses
from amodal.training.objective.buffer import Cohort
from amodal.training.processes import Losses
from amodal.training.settings import OptimiserSettings, TrainingSettings


@dataclass
class _Lesson:
    """A batch as the networks read it. The plan that a step makes of it then starts new chains."""

    batch: Batch
    scan: Voxels
    seen_empty: Tensor
    plan: Tensor | None = None


class Trainer:
    def __init__(self, model: Model, settings: TrainingSettings, seed: int) -> None:
        self.model, self.settings, self.seed = model, settings, seed
        if settings.trains in ("transition", "layout"):
            model.encoder.requires_grad_(False)
            model.decoder.requires_grad_(False)
        if model.planner and not settings.optimiser.planner_share:
            model.planner.requires_grad_(False)
        self.optimisers = _optimisers(model, settings.optimiser)
        self._averaging = processes.averaging(model)
        self.step = 0
        # These two are each process's own.
        self.cohorts: list[Cohort] = []
        self.unfed = 0  # steps that took no batch

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def update(self, batches: Iterator[Batch], spent: float) -> Losses:
        """Take one step, with the share `spent` of the budget gone, and return its losses."""
        settings, noise = self.settings, Noise((processes.own_seed(self.seed), self.step))
        lesson = None
        if self.model.planner or self._has_room():
            batch = next(batches)
            lesson = _Lesson(batch, batch.scan(), batch.labels & SEEN_EMPTY > 0)
        else:
            self.unfed += 1
        self.model.zero_grad()
        with fast_precision(self.device):
            total, found = self._averaging(partial(self._losses, lesson, noise))
        total.backward()
        self._descend(spent)
        ready = not self.model.planner or spent >= settings.optimiser.planner_alone
        if lesson and ready and self._has_room() and settings.trains in ("all", "transition"):
            with torch.no_grad(), fast_precision(self.device):
                self._start_chains(lesson, noise.branch(1))
        self.step += 1
        return {name: value.detach() for name, value in found.items()}

    def _has_room(self) -> bool:
        return len(self.cohorts) < self.settings.buffer.cohorts

    def _losses(self, lesson: _Lesson | None, noise: Noise) -> Losses:
        model, settings = self.model, self.settings
        if lesson is None:
            return self._advance_chains(noise.branch(0))
        batch = lesson.batch
        if settings.trains == "autoencoder":
            codes = model.encoder(batch.truth())
            return losses.autoencoder_losses(model, codes, batch.queries, settings, noise)
        # The chains go first: they wait on the device, which must not be busy with the planner.
        due = self.cohorts and self.step % settings.buffer.every == 0
        found = self._advance_chains(noise.branch(0)) if due else {}
        if model.planner:
            plan, features = model.planner(lesson.scan, lesson.seen_empty)
            in_reach = model.planner.in_reach(lesson.scan, lesson.seen_empty.shape)
            if model.layout:
                context = model.layout.context(
                    plan, features, lesson.scan, lesson.seen_empty, batch.hints
                )
                dense, plan = losses.layout_losses(
                    model.layout, context, batch.labels, in_reach, noise.branch(2)
                )
                found |= dense
            else:
                found["plan"] = losses.PlanTarget.of(batch.labels, in_reach).loss(plan)
            lesson.plan = plan.detach().masked_fill(~in_reach[..., None], -torch.inf)
        return found

    def _advance_chains(self, noise: Noise) -> Losses:
        model, settings = self.model, self.settings
        cohort = self.cohorts.pop(np.random.default_rng(noise.stream).integers(len(self.cohorts)))
        drawn_with = cohort.infusion(settings.model.chain, ago=1)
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

    def _start_chains(self, lesson: _Lesson, noise: Noise) -> None:
        batch, scan = lesson.batch, lesson.scan
        if not len(batch.truth_cells):
            return
        truth = batch.truth()
        if (most := self.settings.buffer.cells) and len(truth.grid) > most:
            scene = truth.grid.scene
            truth = truth.select((scene < scene[most]) | (scene == scene[0]))
        count = int(truth.grid.scene[-1]) + 1
        plan = None if lesson.plan is None else lesson.plan[:count]
        scan = scan.select(scan.grid.scene < count)
        condition = self.model.condition(scan, lesson.seen_empty, plan)
        if cohort := buffer.start(
            self.model, self.settings, condition, truth, batch.queries, noise
        ):
            self.cohorts.append(cohort)

    def _descend(self, spent: float) -> None:
        settings = self.settings.optimiser
        for network in self.model.children():  # one network's bad batch must not stall the others
            torch.nn.utils.clip_grad_norm_(list(network.parameters()), settings.clip)
        ramps = (
            (spent + 1e-9) / max(settings.warm_up, 1e-9),
            (1 - spent) / max(settings.cool_down, 1e-9),
        )
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * max(min(1.0, *ramps), 0.01)
            optimiser.step()


def _optimisers(model: Model, settings: OptimiserSettings) -> list[torch.optim.Optimizer]:
    """A planner with rates of its own gets optimisers of its own."""
    if not model.planner or settings.planner_share == 1:
        return _muon_and_adam(model.parameters(), settings, 1)
    others = (value for name, value in model.named_parameters() if not name.startswith("planner."))
    slower = _muon_and_adam(model.planner.parameters(), settings, settings.planner_share)
    return _muon_and_adam(others, settings, 1) + slower


def _muon_and_adam(
    weights: Iterable[Tensor], settings: OptimiserSettings, share: float
) -> list[torch.optim.Optimizer]:
    """Muon for the large matrices, where it needs far fewer steps, and Adam for the rest."""
    large: list[Tensor] = []
    small: list[Tensor] = []
    for weight in weights:
        suits = settings.muon_rate and weight.ndim == 2 and weight.numel() > 8192
        (large if suits else small).append(weight)
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.Adam(small, share * settings.adam_rate, betas=(0.9, settings.beta2), fused=True)
    ]
    if large:
        optimisers.append(Muon(large, share * settings.muon_rate, settings.weight_decay))
    return optimisers
