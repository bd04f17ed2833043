"""`amodal evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from amodal.cli import arguments
from amodal.cli.arguments import class_names, flag, option
from amodal.cli.text import note, say
from amodal.errors import InputError
from amodal.evaluation import PROTOCOLS
from amodal.options import check_choice

if TYPE_CHECKING:
    from amodal.evaluation.contenders import Folder, Method

MOST_CASES = 10_000


def evaluate(
    data: Annotated[
        Path | None, typer.Argument(help="Meshes or a data set. By default, generated scenes.")
    ] = None,
    model: Annotated[
        list[Path] | None, option("A model to score, or shipped. May be repeated.", "FILE")
    ] = None,
    gpis: Annotated[bool, flag("--gpis", "Score GPIS.")] = False,
    results: Annotated[
        list[Path] | None, option("Another tool's results to score. May be repeated.", "DIR")
    ] = None,
    protocol: Annotated[str | None, option(f"{', '.join(PROTOCOLS)}.", "NAME")] = None,
    count: Annotated[int, option("Rooms or objects for each row of the table.", "N")] = 8,
    output: Annotated[
        Path | None, option("A folder for the table, JSON and plots.", "DIR", "-o", "--output")
    ] = None,
    write_cases: Annotated[
        Path | None, option("Write the scans for another tool, and score nothing.", "DIR")
    ] = None,
    units: arguments.DataUnits = "auto",
    up: arguments.DataUp = "auto",
    classes: arguments.Classes = "",
    seed: arguments.Seed = 0,
    device: arguments.Device = "auto",
    overwrite: arguments.Overwrite = False,
) -> None:
    """Score models under the cGCA paper's protocols. By default, the shipped one on scenes."""
    if protocol is not None:
        check_choice("--protocol", protocol, PROTOCOLS)
    if not 1 <= count <= MOST_CASES:
        raise InputError(f"--count must be from 1 to {MOST_CASES:,}, not {count}")
    if data is None and (units, up, classes) != ("auto", "auto", ""):
        raise InputError("--units, --up and --classes describe DATA, and none was given")
    if write_cases and (model or gpis or results or output):
        raise InputError("--write-cases scores nothing; score the results in a second run")

    from amodal.cli.progress import showing_progress
    from amodal.evaluation import protocols, report, run
    from amodal.pipeline.settings import Settings
    from amodal.scenes import open_data

    Settings(seed=seed)  # it checks the range
    methods = [] if write_cases else _methods(model or [], gpis, results or [], device)
    if protocol == "memory":
        report.require_extra("measuring memory", "psutil")
    with showing_progress() as progress:
        if data is None:
            progress("Generating furniture", 0)
            source = protocols.generated_data(count, seed)
        else:
            source = open_data(
                data,
                "test",
                units=units,
                up=up,
                classes=class_names(classes),
                most_rooms=count,
                progress=progress,
            )
        for cause in source.skipped:
            note(f"skipped {cause}")
        chosen = protocols.protocol_of(protocol, source, count, seed)
        if write_cases:
            say(f"Wrote {run.write_cases(chosen, write_cases)} scans to {write_cases}.")
            return
        if output:
            report.check_output(output, chosen.name, overwrite)
        rows = run.evaluate(chosen, methods, seed, progress)
    for row in rows:
        for case, cause in row.failures.items():
            note(f"{row.method} refused {case}: {cause}")
    if not any(row.cases for row in rows):
        raise InputError("no case was completed")
    for line in report.table(chosen, rows):
        say(line)
    if output:
        about = {"data": data and str(data), "layout": source.layout, "skipped": source.skipped}
        about |= {"units": units, "up": up, "classes": class_names(classes)}
        report.save(output, chosen, rows, {**about, "count": count, "seed": seed}, overwrite)
        note(f"Wrote {output / chosen.name}.json, .md and .png.")


def _methods(
    models: list[Path], gpis: bool, results: list[Path], device: str
) -> "list[Method | Folder]":
    from amodal.cli.names import folder_names
    from amodal.evaluation.contenders import Folder, Method

    shipped = Path("shipped")
    models = models or ([] if gpis or results else [shipped])
    if models:
        from amodal.cgca.device import choose_device

        choose_device(device)
    for folder in results:
        if not folder.is_dir():
            raise InputError(f"{folder}: not a folder")
    names = iter(folder_names([*models, *[Path("gpis")] * gpis, *results]))
    return [
        *(Method(next(names), "cgca", None if m == shipped else m, device) for m in models),
        *([Method(next(names), "gpis")] if gpis else []),
        *(Folder(next(names), folder) for folder in results),
    ]
