"""`amodal complete --each`: many scans, carrying on where an earlier run stopped."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from amodal._util.workers import HERE, Progress, Workers
from amodal.cli.failures import explain
from amodal.cli.names import folder_names
from amodal.cli.progress import showing_progress
from amodal.cli.resuming import fingerprint, finished
from amodal.cli.running import Output, Reader, finish, prepare
from amodal.cli.summary import row
from amodal.cli.text import note, say
from amodal.errors import InputError
from amodal.pipeline.job import Job
from amodal.pipeline.settings import Settings
from amodal.result.result import Result

if TYPE_CHECKING:
    from amodal.cgca import Model


def complete_each(
    paths: Sequence[Path], read: Reader, settings: Settings, output: Output, workers: Workers
) -> int:
    """Complete every scan that can be, and return the exit status.

    Scans are read and saved here, so workers need none of the files.
    """
    if not output.destination(settings).whole:
        raise InputError(
            f"{output.path}: --each writes a folder for each scan; name a folder to hold them, "
            "and choose the kind of mesh with --format"
        )
    outputs = [replace(output, path=str(Path(output.path, name))) for name in folder_names(paths)]
    failed: dict[int, int] = {}  # the exit status of each scan that failed

    @contextmanager
    def carrying_on(index: int) -> Iterator[None]:
        try:
            yield
        except ConnectionAbortedError:  # the cluster is lost, and with it every later scan
            raise
        except Exception as error:
            failed[index] = explain(error)

    def jobs() -> Iterator[tuple[int, Job]]:
        for index, path in enumerate(paths):
            note(f"Scan {index + 1} of {len(paths)}: {path}")
            job = None
            with carrying_on(index):
                job = _still_to_do(path, read, settings, outputs[index])
            if job:
                yield index, job

    for (index, job), pending in workers.map(_complete, settings.load_model(), jobs()):
        with carrying_on(index):
            finish(job, pending, outputs[index])
    if failed:
        names = ", ".join(str(paths[index]) for index in sorted(failed))
        note(f"{len(failed)} of {len(paths)} scans failed: {names}")
    return min(failed.values(), default=0)  # 2 only if all were bad input


def _still_to_do(path: Path, read: Reader, settings: Settings, output: Output) -> Job | None:
    """The scan's job, unless its result is there already."""
    if (earlier := finished(output.destination(settings))) is None:
        output.check(settings)
    with showing_progress() as progress:
        progress("Reading the scan", 0)
        scan = read([path])
        if (wanted := fingerprint(scan, settings)) != earlier:
            output.check(settings)
            return replace(prepare(scan, settings, output), fingerprint=wanted)
    say(row("Kept", f"{output.path}, which this scan and these settings gave before"))
    return None


def _complete(model: "Model | None", numbered: tuple[int, Job], progress: Progress) -> Result:
    return numbered[1].run(progress, HERE, model)
