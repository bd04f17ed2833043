"""`amodal train`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from amodal._util.workers import Progress
from amodal.cli import arguments
from amodal.cli.arguments import class_names, flag, option
from amodal.cli.text import note, say
from amodal.errors import InputError

if TYPE_CHECKING:
    from amodal.training.loop import Report
    from amodal.training.run import TrainingRun
    from amodal.training.validation import Validation

    Log = Callable[[Report | Validation], None]

DEFAULT_MINUTES = 30.0


def train(
    data: Annotated[Path, typer.Argument(help="A folder of meshes, a data set, or generated.")],
    output: Annotated[Path, option("The model file to write.", "MODEL", "-o", "--output")],
    config: Annotated[
        list[str] | None,
        option(
            "laptop (the default), gpu, paper and so on, or TOML. May be repeated.", "NAME|FILE"
        ),
    ] = None,
    minutes: Annotated[float | None, option(f"Time to train [{DEFAULT_MINUTES:g}].", "N")] = None,
    steps: Annotated[
        int | None, option("Updates, in place of a time. 0 only calibrates.", "N")
    ] = None,
    start: Annotated[
        str | None,
        option("A model to go on from, or none. By default the shipped one, if it fits.", "FILE"),
    ] = None,
    autoencoder: Annotated[
        str | None, option("Use this model's autoencoder as it is.", "FILE")
    ] = None,
    scans: Annotated[
        Path | None, option("Also learn from these scans, with no truth.", "DIR")
    ] = None,
    scan_units: arguments.Units = "auto",
    scan_up: arguments.Up = "auto",
    logs: Annotated[Path | None, option("A folder for TensorBoard's logs.", "DIR")] = None,
    resume: Annotated[bool, flag("--resume", "Go on from this model's checkpoint.")] = False,
    units: arguments.DataUnits = "auto",
    up: arguments.DataUp = "auto",
    classes: arguments.Classes = "",
    seed: arguments.Seed = 0,
    device: arguments.Device = "auto",
    overwrite: Annotated[bool, flag("--overwrite", "Replace an earlier model.")] = False,
) -> None:
    """Train a cGCA model on rooms furnished with your meshes."""
    if minutes is not None and steps is not None:
        raise InputError("give --minutes or --steps, not both")
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes must be above zero, not {minutes}")
    for name, value in {"--seed": seed, "--steps": steps}.items():
        if value is not None and value < 0:
            raise InputError(f"{name} must not be negative, not {value}")
    of_scans = _given(folder=scans and str(scans.absolute()), units=scan_units, up=scan_up)
    given = _given(units=units, up=up, classes=class_names(classes), scans=of_scans)
    if resume and (config or start or autoencoder or given):
        raise InputError("--resume takes its settings and weights from the checkpoint")

    from amodal.cli.progress import showing_progress
    from amodal.training import processes
    from amodal.training.checkpoint import Budget
    from amodal.training.config_file import read_config
    from amodal.training.run import TrainingRun

    asked = Budget(steps, minutes) if steps is not None or minutes else None

    def prepare(chosen_device: str) -> TrainingRun:
        if resume:
            return TrainingRun.resumed(data, output, asked, chosen_device)
        budget = asked or Budget(minutes=DEFAULT_MINUTES)
        settings = read_config(*config or ["laptop"], changes={"data": given})
        return TrainingRun.new(
            data, output, budget, settings, start, seed, chosen_device, overwrite, autoencoder
        )

    with processes.joined(device) as chosen_device:
        if not processes.leads():
            prepare(chosen_device).train(lambda report: None)
            return
        log = _log_to(logs)
        with showing_progress() as progress:
            progress("Preparing the data", 0)
            run = prepare(chosen_device)
            if not resume:
                note(
                    "fine-tuning a trained model" if run.trained else "starting from random weights"
                )
            _lead(run, progress, log)
        say(f"Wrote {output} after {run.trainer.step} steps.")


def _lead(run: "TrainingRun", progress: Progress, log: "Log") -> None:
    """Train and write the model, and tell how it goes."""

    def report(latest: "Report") -> None:
        losses = ", ".join(f"{name} {value:.4f}" for name, value in latest.losses.items())
        note(f"step {latest.step} ({latest.spent:.0%}): {losses}")
        progress("Training", latest.spent)
        log(latest)

    def validated(latest: "Validation") -> None:
        figures = ", ".join(f"{name} {value:.3g}" for name, value in latest.figures.items())
        note(f"validation at step {latest.step}: {figures}")
        latest.picture.save(run.output.with_name(f"{run.output.name}.preview.png"))
        log(latest)

    for cause in (*run.source.skipped, *(run.scans.skipped if run.scans else ())):
        note(f"skipped {cause}")
    progress("Training", 0)
    run.train(report, validated)
    run.finish(lambda share: progress("Calibrating", share))


def _log_to(folder: Path | None) -> "Log":
    from amodal.training.logs import Logs

    return Logs(folder).add if folder else lambda news: None


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value and value != "auto"}
