"""From a folder of data to a model file."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from amodal.cgca.device import choose_device
from amodal.cgca.model import Model
from amodal.cgca.model_file import load_model, save_model, shipped_model
from amodal.cgca.settings import ModelSettings
from amodal.errors import InputError
from amodal.scenes import Scene, Source, Split, layout_of, open_data
from amodal.training import batches, loop
from amodal.training.calibration import calibrate
from amodal.training.checkpoint import Budget, load_checkpoint, save_checkpoint
from amodal.training.settings import DataSettings, TrainingSettings
from amodal.training.trainer import Trainer


@dataclass(frozen=True)
class Run:
    trainer: Trainer
    budget: Budget
    source: Source
    data: Path
    output: Path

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
    ) -> "Run":
        """`start` is a model file or "none". By default it is the shipped model, if that fits."""
        _check_output(output, overwrite)
        place, model = choose_device(device), first_model(settings.model, start, seed)
        source = open_source(data, settings.data, seed)  # it forks, so it comes before CUDA starts
        return Run(Trainer(model.to(place), settings, seed), budget, source, data, output)

    @staticmethod
    def resumed(data: Path, output: Path, budget: Budget | None, device: str = "auto") -> "Run":
        """Go on from the checkpoint. A new budget counts what has been spent already."""
        trainer, old = load_checkpoint(_checkpoint_of(output), choose_device(device))
        budget = replace(budget or old, seconds_used=old.seconds_used)
        source = open_source(data, trainer.settings.data, trainer.seed)
        return Run(trainer, budget, source, data, output)

    def train(self, report: Callable[[loop.Report], None]) -> None:
        """Spend the budget, and leave a checkpoint to go on from."""
        trainer, checkpoint = self.trainer, _checkpoint_of(self.output)
        settings, device = trainer.settings, next(trainer.model.parameters()).device
        stream = batches.stream(
            self.source, settings.data, settings.model.voxel, trainer.seed, trainer.step, device
        )
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            loop.run(trainer, stream, self.budget, checkpoint, report)
        save_checkpoint(trainer, self.budget, checkpoint)

    def finish(self, progress: Callable[[float], None] = lambda share: None) -> None:
        """Fit the confidence on new scenes, of held-out meshes if any are, and write the model."""
        settings, seed = self.trainer.settings.data, self.trainer.seed
        source, rng = self.source, np.random.default_rng([seed, 3])
        if settings.held_out and settings.calibration_scenes:
            few = settings.model_copy(
                update={"generated_pieces": min(settings.generated_pieces, 300)}
            )
            source = open_source(self.data, few, int(rng.integers(2**31)), "test")

        def scenes() -> Iterator[Scene]:
            for index in range(settings.calibration_scenes):
                progress(index / settings.calibration_scenes)
                yield source.draw(rng, settings.scenes)

        calibrate(self.trainer.model, scenes(), rng)
        save_model(self.trainer.model, self.output)


def first_model(settings: ModelSettings, start: str | None, seed: int) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = Model(settings)
    if start == "none":
        return model
    earlier = shipped_model() if start is None else load_model(start)
    if earlier.settings.voxel == settings.voxel and _sizes(earlier) == _sizes(model):
        model.load_state_dict(earlier.state_dict())
    elif start is not None:
        raise InputError(f"{start}: its sizes are not those of the settings")
    return model


def _sizes(model: Model) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in model.state_dict().items()}


def open_source(data: Path, settings: DataSettings, seed: int, split: Split = "train") -> Source:
    """The scenes to learn from, or for "test" those that are kept back."""
    if layout_of(data)[0] == "ScanNet":
        raise InputError(f"{data}: ScanNet has no true surfaces to learn from")
    return open_data(
        data,
        split,
        units=settings.units,
        up=settings.up,
        classes=settings.classes,
        held_out=settings.held_out,
        generated=settings.generated_pieces,
        seed=seed,
    )


def _checkpoint_of(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


def _check_output(output: Path, overwrite: bool) -> None:
    """Refuse now what would otherwise fail, or destroy something, after hours of work."""
    if output.is_dir():
        raise InputError(f"{output}: it is a folder; name the model file")
    for path in (output, _checkpoint_of(output)):
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists; give --resume, --overwrite or another name")
    output.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(output.parent, os.W_OK):
        raise InputError(f"{output.parent}: no permission to write there")
