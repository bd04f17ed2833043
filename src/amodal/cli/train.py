"""`amodal train`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from amodal.cli import arguments
from amodal.cli.arguments import class_names, flag, option
from amodal.cli.text import note, say
from amodal.errors import InputError

DEFAULT_MINUTES = 30.0


def train(
    data: Annotated[Path, typer.Argument(help="A folder of meshes, or a data set.")],
    output: Annotated[Path, option("The model file to write.", "MODEL", "-o", "--output")],
    config: Annotated[
        str | None, option("laptop (the default), gpu, paper or a TOML file.", "NAME|FILE")
    ] = None,
    minutes: Annotated[float | None, option(f"Time to train [{DEFAULT_MINUTES:g}].", "N")] = None,
    steps: Annotated[int | None, option("Updates to make, in place of a time.", "N")] = None,
    start: Annotated[
        str | None,
        option("A model to go on from, or none. By default the shipped one, if it fits.", "FILE"),
    ] = None,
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
    for name, value in {"--minutes": minutes, "--steps": steps}.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be above zero, not {value}")
    if seed < 0:
        raise InputError(f"--seed must not be negative, not {seed}")
    given = {"units": units, "up": up, "classes": class_names(classes)}
    given = {name: value for name, value in given.items() if value not in ("auto", ())}
    if resume and (config or start or given):
        raise InputError("--resume takes its settings and weights from the checkpoint")

    from amodal.cli.progress import showing_progress
    from amodal.training.checkpoint import Budget
    from amodal.training.config_file import read_config
    from amodal.training.loop import Report
    from amodal.training.run import Run

    asked = Budget(steps, minutes) if steps or minutes else None
    with showing_progress() as progress:

        def report(latest: Report) -> None:
            losses = ", ".join(f"{name} {value:.4f}" for name, value in latest.losses.items())
            note(f"step {latest.step} ({latest.spent:.0%}): {losses}")
            progress("Training", latest.spent)

        progress("Preparing the data", 0)
        if resume:
            run = Run.resumed(data, output, asked, device)
        else:
            budget = asked or Budget(minutes=DEFAULT_MINUTES)
            settings = read_config(config or "laptop")
            settings = settings.model_copy(update={"data": settings.data.model_copy(update=given)})
            run = Run.new(data, output, budget, settings, start, seed, device, overwrite)
        for cause in run.source.skipped:
            note(f"skipped {cause}")
        progress("Training", 0)
        run.train(report)
        run.finish(lambda share: progress("Calibrating", share))
    say(f"Wrote {output} after {run.trainer.step} steps.")
