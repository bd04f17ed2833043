"""Everything that a run needs to go on exactly where it stopped, in one safetensors file."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor

from amodal.cgca.model import Model
from amodal.cgca.model_file import read_tensors, stored_settings, write_tensors
from amodal.cgca.networks.transition import Condition
from amodal.cgca.networks.voxels import Voxels
from amodal.errors import InputError
from amodal.sparse import Grid
from amodal.training import processes
from amodal.training.objective.buffer import Cohort
from amodal.training.settings import TrainingSettings
from amodal.training.trainer import Trainer


@dataclass
class Budget:
    """A run's length, in steps or else in minutes, and the time that it has used."""

    steps: int | None = None
    minutes: float | None = None
    seconds_used: float = 0.0

    def spent(self, step: int) -> float:
        if self.steps is not None:
            return step / self.steps if self.steps else 1.0
        assert self.minutes is not None
        return self.seconds_used / (60 * self.minutes)


def save_checkpoint(trainer: Trainer, budget: Budget, path: Path) -> None:
    """Every process must call it. The leader writes the file, with the chains of all."""
    own = _own_prefix()
    groups = {f"{own}cohort/{n}": _flatten(cohort) for n, cohort in enumerate(trainer.cohorts)}
    groups[f"{own}batches"] = {"unfed": torch.tensor(trainer.unfed)}
    tensors = processes.to_leader(_ungrouped(groups))
    if not processes.leads():
        return
    groups = {"model": trainer.model.state_dict()}
    for number, optimiser in enumerate(trainer.optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            groups[f"optimiser/{number}/{index}"] = state
    run = {"seed": trainer.seed, "step": trainer.step, "budget": asdict(budget)}
    header = {"settings": trainer.settings.model_dump_json(), "run": json.dumps(run)}
    write_tensors(path, "checkpoint", tensors | _ungrouped(groups), header)


def load_checkpoint(path: Path, device: torch.device) -> tuple[Trainer, Budget]:
    """A process that the earlier run did not have starts with no chains."""
    tensors, header = read_tensors(path, "checkpoint")
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        group, _, name = key.rpartition("/")
        groups[group][name] = value.to(device)
    try:
        stored = json.loads(header["settings"])
        settings = TrainingSettings(**stored | {"model": stored_settings(stored["model"])})
        run = json.loads(header["run"])
        model = Model(settings.model).to(device)
        model.load_state_dict(groups["model"])
        trainer, own = Trainer(model, settings, run["seed"]), _own_prefix()
        trainer.step = run["step"]
        # Files of release 0.1.0 have this count in their header.
        trainer.unfed = int(groups[f"{own}batches"].get("unfed", run.get("unfed", 0)))
        for number, optimiser in enumerate(trainer.optimisers):
            state = _numbered(groups, f"optimiser/{number}/")
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        trainer.cohorts = [*map(_restore, _numbered(groups, f"{own}cohort/").values())]
        return trainer, Budget(**run["budget"])
    except (KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: the checkpoint is damaged") from error


def _own_prefix() -> str:
    return "" if processes.leads() else f"process/{processes.rank()}/"


def _ungrouped(groups: dict[str, dict[str, Tensor]]) -> dict[str, Tensor]:
    return {
        f"{group}/{name}": value.clone()  # safetensors refuses shared memory
        for group, members in groups.items()
        for name, value in members.items()
    }


def _numbered(groups: dict[str, dict[str, Tensor]], prefix: str) -> dict[int, dict[str, Tensor]]:
    numbers = sorted(int(key.removeprefix(prefix)) for key in groups if key.startswith(prefix))
    return {number: groups[f"{prefix}{number}"] for number in numbers}


def _flatten(cohort: Cohort) -> dict[str, Tensor]:
    condition = cohort.condition
    parts = {"queries": cohort.queries, "variety": cohort.variety, "covered": cohort.covered}
    parts["step"] = torch.tensor(cohort.step)
    if condition.prior is not None:
        parts["prior"] = condition.prior
    sparse = {"scan": condition.scan, "given": condition.given}
    for name, voxels in (sparse | {"truth": cohort.truth, "state": cohort.state}).items():
        parts[f"{name}.keys"], parts[f"{name}.values"] = voxels.grid.keys, voxels.values
    return parts


def _restore(parts: dict[str, Tensor]) -> Cohort:
    def voxels(name: str) -> Voxels:
        return Voxels(Grid(parts[f"{name}.keys"]), parts[f"{name}.values"])

    return Cohort(
        Condition(voxels("scan"), voxels("given"), parts.get("prior")),
        voxels("truth"),
        parts["queries"],
        voxels("state"),
        int(parts["step"]),
        parts["variety"],
        parts["covered"],
    )
