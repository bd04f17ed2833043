"""`amodal view`."""

from pathlib import Path
from typing import Annotated

import typer

from amodal.cli.arguments import option
from amodal.options import LOOPBACK


def view(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="What `amodal complete` or `amodal demo` wrote.")
    ],
    host: Annotated[
        str, option("The address to listen on. Anyone who can reach it sees the result.", "ADDRESS")
    ] = LOOPBACK,
    port: Annotated[int | None, option("[default: the first free from 8080]", "N")] = None,
) -> None:
    """Look at a result in the browser."""
    from amodal.cli.progress import announcing_compiles
    from amodal.result.result import load

    with announcing_compiles():
        load(folder).show(host=host, port=port, block=True)
