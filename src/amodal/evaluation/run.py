"""Running a protocol, or writing its cases out for another tool."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import trimesh

from amodal._util.atomic_files import staged
from amodal._util.workers import Progress, silent
from amodal.errors import InputError
from amodal.evaluation.accumulator import Accumulator, Figures
from amodal.evaluation.contenders import Attempt, Folder, Method
from amodal.evaluation.protocols import Protocol, ProtocolCondition


@dataclass(frozen=True)
class Row:
    method: str
    condition: float | str
    figures: Figures
    cases: dict[str, Figures]
    failures: dict[str, str]
    """Cases that the method refused, with the cause. They are in none of the figures."""


def evaluate(
    protocol: Protocol,
    contenders: Sequence[Method | Folder],
    seed: int = 0,
    progress: Progress = silent,
) -> list[Row]:
    """A row for each condition and method."""
    has_chains = any(condition.chain for condition in protocol.conditions)
    for method in contenders:
        if isinstance(method, Method):
            if method.model({}) is None and has_chains:  # a bad file fails before the work
                raise InputError(f"--protocol {protocol.name} is for cgca models only")
        elif has_chains or protocol.name == "memory":
            raise InputError(f"--protocol {protocol.name} cannot score a folder of results")
    rows: list[Row] = []
    for condition in protocol.conditions:
        for method in contenders:
            stage = f"{method.name}, {protocol.varies} {condition.value}"
            progress(stage, len(rows) / len(contenders) / len(protocol.conditions))
            rows.append(_row(protocol, condition, method, seed))
    return rows


def _row(
    protocol: Protocol, condition: ProtocolCondition, method: Method | Folder, seed: int
) -> Row:
    scores, failures = Accumulator(protocol.objects), {}
    for name, case in protocol.named_cases(condition):
        side = 2 * case.unit if protocol.objects else None
        attempt = Attempt(name, case.scan, protocol.samples, seed, condition.chain, side)
        if isinstance(method, Folder):
            scores.add(name, case, method.complete(attempt), seed)
            continue
        try:
            if protocol.name == "memory":
                from amodal.evaluation.memory import measure

                scores.cases[name] = measure(method, attempt)
            else:
                started = time.perf_counter()
                shapes = method.complete(attempt)
                seconds = time.perf_counter() - started
                scores.add(name, case, shapes, seed)["seconds"] = seconds
        except InputError as error:  # one scan too sparse for a method must not cost the run
            failures[name] = str(error)
    figures = scores.summary() if scores.cases else {}
    return Row(method.name, condition.value, figures, scores.cases, failures)


def write_cases(protocol: Protocol, folder: Path) -> int:
    """Each scan as CASE.ply, with dense true points in truth/CASE.ply. Returns how many."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists already; name a new or empty folder for the cases")
    with staged(folder, []) as draft:
        for condition in protocol.conditions:
            for name, case in protocol.named_cases(condition):
                trimesh.PointCloud(case.scan).export(draft / f"{name}.ply")
                if case.truth is not None:
                    (draft / "truth").mkdir(exist_ok=True)
                    trimesh.PointCloud(case.truth).export(draft / "truth" / f"{name}.ply")
        return len(list(draft.glob("*.ply")))
