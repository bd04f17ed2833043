"""`amodal info`."""

from pathlib import Path
from typing import Annotated, cast

import typer

from amodal import options
from amodal.cli import arguments
from amodal.cli.text import say


def info(
    scan: Annotated[
        Path, typer.Argument(metavar="SCAN", help="A cloud, a mesh, a depth image or a folder.")
    ],
    method: arguments.Method = "auto",
    samples: arguments.Samples = 5,
    units: arguments.Units = "auto",
    up: arguments.Up = "auto",
    sensor: arguments.Sensor = None,
    intrinsics: arguments.Intrinsics = None,
    depth_scale: arguments.DepthScale = None,
    region: arguments.Region = None,
) -> None:
    """Say what was read, what is assumed, and what a run will cost."""
    from amodal.cli.progress import showing_progress
    from amodal.cli.running import reader
    from amodal.cli.summary import describe_bounds, describe_cost, describe_job, describe_scan, row
    from amodal.completion.job import Job
    from amodal.completion.settings import Settings

    settings = Settings(
        cast(options.Method, method.lower()), samples, units=units, up=up, region=region
    )
    with showing_progress() as progress:
        progress("Reading the scan", 0)
        read = reader(intrinsics, depth_scale, sensor, region)([scan])
        job = Job.of(read, settings)
    for line in (*describe_scan(job.scan.findings), describe_bounds(read), *describe_job(job)):
        say(line)
    say(row("Cost", describe_cost(job)))  # last, since a scan that is too large is refused here
