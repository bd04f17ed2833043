"""From a folder of data to a model file."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from amodal._util.atomic_files import check_writable
from amodal.cgca.device import choose_device
from amodal.cgca.model_file import save_model
from amodal.errors import InputError
from amodal.scenes import Scene
from amodal.training import loop, processes
from amodal.training.calibration import calibrate
from amodal.training.checkpoint import Budget, load_checkpoint, save_checkpoint
from amodal.training.data import batches
from amodal.training.data.scans import Scans
from amodal.training.data.sources import Scenes, is_generated, open_source
from amodal.training.settings import TrainingSettings
from amodal.training.starting import begin
from amodal.training.trainer import Trainer
from amodal.training.validation import Validation, validate


@dataclass(frozen=True)
class TrainingRun:
    trainer: Trainer
    budget: Budget
    source: Scenes
    scans: Scans | None
    data: Path
    output: Path
    trained: bool  # it does not start from random weights

    @staticmethod
    def new(
        data: Path,
        output: Path,
        budget: Budget,
        settings: TrainingSettings,
        start: str | None = None,
        seed: int = 0,
        device: str = "auto",
        overwrite: bool = False,
        autoencoder: str | None = None,
    ) -> "TrainingRun":
        """`start` is a model file or "none". By default it is the shipped model, if that fits.

        `autoencoder` is a model file whose autoencoder is taken, and left as it is.
        """
        with processes.leader_first():
            if processes.leads():
                _check_output(output, overwrite)
            target = choose_device(device)
            model, settings, trained = begin(settings, start, autoencoder, seed)
            if budget.steps == 0 and not trained:
                raise InputError(
                    "--steps 0 only calibrates, so it needs a trained model as --start"
                )
            sources = _open(data, settings, seed)  # it forks, which is cheaper before CUDA starts
        trainer = Trainer(model.to(target), settings, seed)
        return TrainingRun(trainer, budget, *sources, data, output, trained)

    @staticmethod
    def resumed(
        data: Path, output: Path, budget: Budget | None, device: str = "auto"
    ) -> "TrainingRun":
        """Go on from the checkpoint. A new budget counts what has been spent already."""
        trainer, old = load_checkpoint(_checkpoint_of(output), choose_device(device))
        budget = replace(budget or old, seconds_used=old.seconds_used)
        with processes.leader_first():
            sources = _open(data, trainer.settings, trainer.seed)
        return TrainingRun(trainer, budget, *sources, data, output, trained=trainer.step > 0)

    def train(
        self,
        report: Callable[[loop.Report], None],
        validated: Callable[[Validation], None] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """Spend the budget, and leave a checkpoint to go on from."""
        trainer, checkpoint = self.trainer, _checkpoint_of(self.output)
        if self.budget.spent(trainer.step) >= 1:
            return
        settings, seed = trainer.settings, processes.own_seed(trainer.seed)
        save_checkpoint(trainer, self.budget, checkpoint)
        first = trainer.step - trainer.unfed
        stream = batches.stream(self.source, self.scans, settings, seed, first, trainer.device)

        def milestone() -> None:
            if validated and settings.validation.scenes and processes.leads():
                # Scans come in every size, and tuning for each would take longer than they do.
                with torch.backends.cudnn.flags(enabled=True, benchmark=False):
                    validated(self.validate())

        if processes.leads():
            _ = self._kept_back  # a folder with too few meshes to keep any back must fail now
        if self.trained:
            milestone()
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            loop.run(trainer, stream, self.budget, checkpoint, report, milestone, clock)
        save_checkpoint(trainer, self.budget, checkpoint)

    def validate(self) -> Validation:
        trainer, settings = self.trainer, self.trainer.settings
        rng = np.random.default_rng([trainer.seed, 4])
        count, kinds = settings.validation.scenes, settings.data.scenes
        scenes = [self._kept_back.draw(rng, kinds) for _ in range(count)]
        return validate(trainer.model, scenes, trainer.step, settings.trains == "autoencoder")

    def finish(self, progress: Callable[[float], None] = lambda share: None) -> None:
        """Fit the confidence on new scenes, of held-out meshes if any are, and write the model."""
        if not processes.leads():
            return
        settings, rng = self.trainer.settings.data, np.random.default_rng([self.trainer.seed, 3])

        def scenes() -> Iterator[Scene]:
            for index in range(settings.calibration_scenes):
                progress(index / settings.calibration_scenes)
                yield self._kept_back.draw(rng, settings.scenes)

        if self.trainer.settings.trains != "autoencoder":
            calibrate(self.trainer.model, scenes(), rng)
        save_model(self.trainer.model, self.output)

    @cached_property
    def _kept_back(self) -> Scenes:
        settings = self.trainer.settings
        if not settings.data.held_out and not is_generated(self.data):
            return self.source
        pieces = min(settings.data.generated_pieces, 300)
        few = settings.changed({"data": {"generated_pieces": pieces}})
        seed = int(np.random.default_rng([self.trainer.seed, 3]).integers(2**31))
        return open_source(self.data, few, seed, "test")


def _open(data: Path, settings: TrainingSettings, seed: int) -> tuple[Scenes, Scans | None]:
    scans = Scans.open(settings.data.scans) if settings.data.scans.folder else None
    return open_source(data, settings, seed), scans


def _checkpoint_of(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


def _check_output(output: Path, overwrite: bool) -> None:
    """Refuse now what would otherwise fail, or destroy something, after hours of work."""
    if output.is_dir():
        raise InputError(f"{output}: it is a folder; name the model file")
    for path in (output, _checkpoint_of(output)):
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists; give --resume, --overwrite or another name")
    check_writable(output.parent)
    output.parent.mkdir(parents=True, exist_ok=True)
