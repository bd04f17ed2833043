"""A training run: updates until the budget is spent, with reports and checkpoints on the way."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from amodal.training import processes
from amodal.training.checkpoint import Budget, save_checkpoint
from amodal.training.data.batches import Batch
from amodal.training.trainer import Trainer

_REPORT_SECONDS, _CHECKPOINT_SECONDS = 10, 120


@dataclass(frozen=True)
class Report:
    step: int
    spent: float  # the share of the budget
    losses: dict[str, float]  # means since the last report


def run(
    trainer: Trainer,
    batches: Iterator[Batch],
    budget: Budget,
    checkpoint: Path,
    report: Callable[[Report], None],
    milestone: Callable[[], None],
    clock: Callable[[], float],
) -> None:
    """Train in place, on the batches that are yet to come. Milestones cost the budget nothing.

    All processes go by the leader's clock, so they take the same rates and stop at the same step.
    """
    times = trainer.settings.validation.times
    recent: dict[str, list[Tensor]] = defaultdict(list)
    reported = saved = budget.seconds_used
    last = clock()
    while (spent := budget.spent(trainer.step)) < 1:
        for name, loss in trainer.update(batches, spent).items():
            recent[name].append(loss)
        earlier, last = last, clock()
        now = budget.seconds_used = processes.from_leader(budget.seconds_used + last - earlier)
        if now - reported > _REPORT_SECONDS or budget.spent(trainer.step) >= 1:
            means = _checked_means(recent, trainer)
            if processes.leads():
                report(Report(trainer.step, spent, means))
            recent.clear()
            reported = now
            if now - saved > _CHECKPOINT_SECONDS:
                save_checkpoint(trainer, budget, checkpoint)
                saved = now
        if int(times * min(budget.spent(trainer.step), 1)) > int(times * spent):
            milestone()
            last = clock()


def _checked_means(recent: dict[str, list[Tensor]], trainer: Trainer) -> dict[str, float]:
    means = {name: torch.stack(recent[name]).mean() for name in sorted(recent)}
    sums = [*means.values(), *(weight.sum() for weight in trainer.model.parameters())]
    if not torch.stack(sums).isfinite().all():
        raise RuntimeError(f"training diverged by step {trainer.step}: lower the rates")
    return {name: float(mean) for name, mean in means.items()}
