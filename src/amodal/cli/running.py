"""From scans to saved results, telling the user what happens on the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from amodal._util.workers import HERE, Pending, Workers
from amodal.cli.progress import showing_progress
from amodal.cli.summary import describe_cost, describe_job, describe_result, describe_scan, row
from amodal.cli.text import note, say
from amodal.options import Format
from amodal.pipeline.job import Job
from amodal.pipeline.settings import Settings
from amodal.result.files.destination import PREVIEW, Destination
from amodal.result.files.writers import Placement
from amodal.result.result import Result
from amodal.scan import Scan, merge, read

Reader = Callable[[Sequence[Path]], Scan]


@dataclass(frozen=True)
class Output:
    path: str
    format: Format | None = None
    overwrite: bool = False
    inputs: Sequence[Path] = ()

    def destination(self, settings: Settings) -> Destination:
        return Destination.of(self.path, settings.samples, self.format)

    def check(self, settings: Settings) -> None:
        self.destination(settings).check(self.overwrite, self.inputs)


def reader(
    intrinsics: str | None,
    depth_scale: float | None,
    sensor: str | None,
    region: str | None,
    topic: str | None,
    fixed_frame: str | None,
    align: bool = False,
) -> Reader:
    def read_merged(paths: Sequence[Path]) -> Scan:
        # Cropping while reading keeps more of a huge scan, but one of several may miss the box.
        box = region if len(paths) == 1 else None
        scans = (
            read(
                path,
                intrinsics=intrinsics,
                depth_scale=depth_scale,
                sensor=sensor,
                region=box,
                topic=topic,
                fixed_frame=fixed_frame,
            )
            for path in paths
        )
        return next(scans) if len(paths) == 1 else merge(scans, align=align, check=True)

    return read_merged


def complete_scan(
    get_scan: Callable[[], Scan], settings: Settings, output: Output, workers: Workers = HERE
) -> None:
    """Whatever can be refused is refused before the method runs."""
    output.check(settings)
    if not output.destination(settings).whole:  # the best guess is all that would be written
        settings = replace(settings, samples=0, keep_steps=False)
    with showing_progress() as progress:
        progress("Reading the scan", 0)
        job = prepare(get_scan(), settings, output)
    finish(job, lambda progress: job.run(progress, workers), output)


def prepare(scan: Scan, settings: Settings, output: Output) -> Job:
    job = Job.of(scan, settings)
    format = output.destination(settings).format
    Placement.of(job.scan, job.source.crs).check(format, Path(output.path))
    note(row("Expect", describe_cost(job)))
    return job


def finish(job: Job, pending: Pending[Result], output: Output) -> None:
    """Wait for a job's result, save it and sum it up."""
    to = output.destination(job.settings)
    with showing_progress() as progress:
        result = pending(progress)
        progress("Saving", 0)
        result.save(output.path, output.overwrite, format=output.format)
    report = result.report if to.whole else result.summary
    say(*describe_scan(job.scan.findings), *describe_job(job), *describe_result(report))
    say(row("Saved", str(to.folder / to.meshes[0])))
    if to.whole and (to.folder / PREVIEW).exists():
        say(row("Picture", str(to.folder / PREVIEW)))
