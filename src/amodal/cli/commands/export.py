"""`amodal export`."""

from pathlib import Path
from typing import Annotated

import typer

from amodal.cli.arguments import flag, option
from amodal.cli.text import say


def export(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="What `amodal complete` or `amodal demo` wrote.")
    ],
    output: Annotated[
        Path,
        option(
            "Ending in .xml (MJCF), .urdf, .yaml (a ROS map) or .npz (the grid).",
            "FILE",
            "-o",
            "--output",
        ),
    ],
    sample: Annotated[
        int | None, option("This sample, counted from 0, in place of the best guess.", "N")
    ] = None,
    cell: Annotated[float, option("The side of a map's or a grid's cells.", "METRES")] = 0.05,
    height: Annotated[float, option("For a map: the robot's height.", "METRES")] = 1.5,
    overwrite: Annotated[bool, flag("--overwrite", "Replace an earlier export.")] = False,
) -> None:
    """Write a result for a simulator or a planner, in metres and with +Z up."""
    from amodal.cli.progress import announcing_compiles
    from amodal.result.result import load

    with announcing_compiles():
        load(folder).export(output, sample, cell=cell, height=height, overwrite=overwrite)
    say(f"Wrote {output}")
