"""`amodal info`."""

from pathlib import Path
from typing import Annotated, cast

import typer

from amodal import options
from amodal.cli import arguments
from amodal.cli.text import say
from amodal.errors import InputError
from amodal.pipeline.settings import Settings


def info(
    scan: Annotated[
        Path, typer.Argument(metavar="SCAN", help="A cloud, a mesh, a depth image or a folder.")
    ],
    method: arguments.Method = Settings.method,
    samples: arguments.Samples = Settings.samples,
    units: arguments.Units = str(Settings.units),
    up: arguments.Up = str(Settings.up),
    sensor: arguments.Sensor = None,
    intrinsics: arguments.Intrinsics = None,
    depth_scale: arguments.DepthScale = None,
    topic: arguments.Topic = None,
    fixed_frame: arguments.FixedFrame = None,
    region: arguments.Region = None,
) -> None:
    """Say what was read, what is assumed, and what a run will cost."""
    from amodal.cli import summary
    from amodal.cli.progress import showing_progress
    from amodal.cli.running import reader
    from amodal.pipeline.job import Job

    settings = Settings(
        cast(options.Method, method.lower()), samples, units=units, up=up, region=region
    )
    with showing_progress() as progress:
        progress("Reading the scan", 0)
        read = reader(intrinsics, depth_scale, sensor, region, topic, fixed_frame)([scan])
    try:
        with showing_progress() as progress:
            progress("Levelling the scan", 0)
            job = Job.of(read, settings)
    except InputError:  # its bounds help to choose the --units or --region that it needs
        say(*summary.describe_unlevelled(read))
        raise
    say(*summary.describe_scan(job.scan.findings), summary.describe_bounds(read))
    say(*summary.describe_job(job))
    say(summary.row("Cost", summary.describe_cost(job)))  # last, as it refuses too large a scan
