"""The `amodal` command. Its modules import the library only once a command runs."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

import amodal
from amodal.cli.commands.complete import complete
from amodal.cli.commands.demo import demo
from amodal.cli.commands.evaluate import evaluate
from amodal.cli.commands.export import export
from amodal.cli.commands.info import info
from amodal.cli.commands.train import train
from amodal.cli.commands.view import view
from amodal.cli.failures import explain
from amodal.cli.text import say

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (demo, complete, info, view, export, train, evaluate):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"amodal {amodal.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Complete a partial 3D scan, and know which parts are guesses."""


def main() -> None:
    # Imports make a million objects that never die. Searching them for cycles, as they are made
    # and again at exit, would take a fifth of a room's run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # torch's threads spin for milliseconds after each operation, which doubles the time when
    # another program is busy too.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # So that SIGTERM cleans up half-written files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="amodal")
    except Exception as error:
        sys.exit(explain(error))
