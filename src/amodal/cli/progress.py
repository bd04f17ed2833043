"""What the command says while it works. All of it goes to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from amodal.cli.text import note


class CompileNotice(event.Listener):
    """Says once that numba is compiling. Kernels that come from its cache raise no event."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            note(
                "Compiling kernels for this processor, which can take half a minute. Only a first "
                "run has to."
            )

    def on_end(self, _: event.Event) -> None:
        pass


COMPILE_NOTICE = CompileNotice()


def announcing_compiles() -> AbstractContextManager[None]:
    return event.install_listener("numba:compile", COMPILE_NOTICE)


@contextmanager
def showing_progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and one line for each stage in a log."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    live = sys.stderr.isatty()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not live)
    task = bar.add_task("", total=1)
    stages = set()

    def show(stage: str, share: float) -> None:
        bar.update(task, description=stage, completed=min(share, 0.99))  # at 1 the clock stops
        if not live and stage not in stages:
            stages.add(stage)
            note(f"{stage}...")

    with announcing_compiles(), bar:
        yield show
