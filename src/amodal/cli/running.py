"""From scans to saved results, telling the user what happens on the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from amodal.cli.failures import explain
from amodal.cli.names import folder_names
from amodal.cli.progress import showing_progress
from amodal.cli.summary import describe_cost, describe_job, describe_result, describe_scan, row
from amodal.cli.text import note, say
from amodal.completion.job import Job
from amodal.completion.settings import Settings
from amodal.errors import InputError
from amodal.options import Format
from amodal.result.destination import PREVIEW, Destination
from amodal.result.writers import Placement
from amodal.scan import Scan, merge, read

Reader = Callable[[Sequence[Path]], Scan]


@dataclass(frozen=True)
class Output:
    path: str
    format: Format | None = None
    overwrite: bool = False
    inputs: Sequence[Path] = ()


def reader(
    intrinsics: str | None, depth_scale: float | None, sensor: str | None, region: str | None
) -> Reader:
    def read_merged(paths: Sequence[Path]) -> Scan:
        # Cutting while reading spares a huge scan's detail, but one of several may miss the box.
        box = region if len(paths) == 1 else None
        scans = (
            read(path, intrinsics=intrinsics, depth_scale=depth_scale, sensor=sensor, region=box)
            for path in paths
        )
        return next(scans) if len(paths) == 1 else merge(scans)

    return read_merged


def complete_scan(get_scan: Callable[[], Scan], settings: Settings, output: Output) -> None:
    """Whatever can be refused is refused before the method runs."""
    to = Destination.of(output.path, settings.samples, output.format)
    to.check(output.overwrite, output.inputs)
    with showing_progress() as progress:
        progress("Reading the scan", 0)
        job = Job.of(get_scan(), settings)
        Placement.of(job.scan, job.source.crs).check(to.format, Path(output.path))
        note(row("Expect", describe_cost(job)))
        result = job.run(progress)
        progress("Saving", 0)
        result.save(output.path, output.overwrite, format=output.format)
    say(*describe_scan(job.scan.findings), *describe_job(job), *describe_result(result.report))
    say(row("Saved", str(to.folder / to.meshes[0])))
    if to.whole:
        say(row("Picture", str(to.folder / PREVIEW)))


def complete_each(paths: Sequence[Path], read: Reader, settings: Settings, output: Output) -> int:
    """Complete every scan that can be, and return the exit status."""
    if not Destination.of(output.path, 0, output.format).whole:
        raise InputError(
            f"{output.path}: --each writes a folder for each scan; name a folder to hold them, "
            "and choose the kind of mesh with --format"
        )
    failed: list[tuple[Path, int]] = []
    for number, (path, name) in enumerate(zip(paths, folder_names(paths), strict=True), 1):
        note(f"Scan {number} of {len(paths)}: {path}")
        own = replace(output, path=str(Path(output.path, name)))
        try:
            complete_scan(partial(read, [path]), settings, own)
        except Exception as error:
            failed.append((path, explain(error)))
    if failed:
        names = ", ".join(str(path) for path, _ in failed)
        note(f"{len(failed)} of {len(paths)} scans failed: {names}")
    return min((status for _, status in failed), default=0)  # 2 only if all were bad input
