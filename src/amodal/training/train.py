"""From a folder of meshes to a model file."""

import zlib
from collections.abc import Callable
from pathlib import Path

import torch

from amodal.cgca.device import choose_device
from amodal.cgca.model import Model
from amodal.cgca.model_file import save_model
from amodal.errors import InputError
from amodal.scenes import Library, find_meshes
from amodal.training import batches, loop
from amodal.training.checkpoint import Budget, load_checkpoint, save_checkpoint
from amodal.training.settings import TrainingSettings
from amodal.training.trainer import Trainer


def checkpoint_of(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


def begin(settings: TrainingSettings, start: Model | None, seed: int, device: str) -> Trainer:
    """A trainer of a copy of `start`, or of random weights."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = Model(settings.model)
    if start is not None:
        try:
            model.load_state_dict(start.state_dict())
        except RuntimeError as error:
            raise InputError("the model to start from has other sizes than the settings") from error
    return Trainer(model.to(choose_device(device)), settings, seed)


def resume(output: Path, device: str) -> tuple[Trainer, Budget]:
    return load_checkpoint(checkpoint_of(output), choose_device(device))


def split_meshes(folder: Path, held_out: float) -> tuple[list[Path], list[Path]]:
    """The meshes to learn from, and those kept back. A name always falls on the same side."""
    meshes = find_meshes(folder)
    kept_back = [path for path in meshes if zlib.crc32(bytes(Path(path.name))) < held_out * 2**32]
    return sorted(set(meshes) - set(kept_back)), kept_back


def train(
    trainer: Trainer,
    budget: Budget,
    library: Library,
    output: Path,
    report: Callable[[loop.Report], None],
) -> None:
    """Spend the budget, then write the model and the last checkpoint."""
    settings, device = trainer.settings, next(trainer.model.parameters()).device
    stream = batches.stream(
        library, settings.data, settings.model.voxel, trainer.seed, trainer.step, device
    )
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        loop.run(trainer, stream, budget, checkpoint_of(output), report)
    save_model(trainer.model, output)
    save_checkpoint(trainer, budget, checkpoint_of(output))
