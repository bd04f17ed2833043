"""`amodal complete`."""

from pathlib import Path
from typing import Annotated, cast

import typer

from amodal import options
from amodal.cli import arguments
from amodal.cli.arguments import flag, option
from amodal.errors import InputError
from amodal.pipeline.settings import Settings


def complete(
    scans: Annotated[
        list[Path],
        typer.Argument(metavar="SCAN", help="Clouds, meshes, depth images or folders of them."),
    ],
    output: Annotated[
        str,
        option(
            "A folder, or a name like chair.glb for the best guess alone.", "DIR", "-o", "--output"
        ),
    ],
    method: arguments.Method = Settings.method,
    samples: arguments.Samples = Settings.samples,
    seed: arguments.Seed = Settings.seed,
    model: arguments.Model = None,
    device: arguments.Device = Settings.device,
    units: arguments.Units = str(Settings.units),
    up: arguments.Up = str(Settings.up),
    sensor: arguments.Sensor = None,
    intrinsics: arguments.Intrinsics = None,
    depth_scale: arguments.DepthScale = None,
    topic: arguments.Topic = None,
    fixed_frame: arguments.FixedFrame = None,
    merge: Annotated[bool, flag("--merge", "The scans show one place, in one frame.")] = False,
    align: Annotated[
        bool, flag("--align", "With --merge: first move each scan onto those before it.")
    ] = False,
    each: Annotated[bool, flag("--each", "Complete each scan into a folder of its own.")] = False,
    tolerance: Annotated[
        float | None, option("Metres from the truth that count as right.  [default: 0.05]", "M")
    ] = None,
    region: arguments.Region = None,
    keep_out: Annotated[
        list[str] | None, option("A box, like --region, known to be empty. May be repeated.", "BOX")
    ] = None,
    voxel: Annotated[
        str, option("Metres across cgca's finest voxels. auto suits the scan.", "M")
    ] = str(Settings.voxel),
    variety: Annotated[
        float, option("0 makes every sample the best guess; 1 is the method's own spread.", "X")
    ] = Settings.variety,
    min_confidence: Annotated[
        float, option("Leave out surface less likely than this.", "P")
    ] = Settings.min_confidence,
    max_faces: Annotated[int | None, option("Decimate each mesh to this many faces.", "N")] = None,
    watertight: Annotated[
        bool, flag("--watertight", "Close each mesh: for an object, alone or within --region.")
    ] = False,
    simplify: Annotated[
        str, option("Metres that lightening may move a mesh. auto: the noise. 0: off.", "M")
    ] = str(Settings.simplify),
    colors: Annotated[
        str, option("guessed paints unseen surface blue.", "|".join(options.COLORS))
    ] = Settings.colors,
    fill_only: Annotated[
        bool, flag("--fill-only", "Leave the input as it is, and add the guessed surface.")
    ] = False,
    keep_steps: Annotated[
        bool, flag("--keep-steps", "Keep each step of cgca's chains, for amodal view to play.")
    ] = False,
    format: Annotated[
        str | None, option("Of a folder's meshes.  [default: ply]", "|".join(options.FORMATS))
    ] = None,
    overwrite: arguments.Overwrite = False,
    scheduler: Annotated[
        str | None, option("Spread tiles, or the scans of --each, over a Dask cluster.", "ADDRESS")
    ] = None,
) -> None:
    """Complete a scan, and save meshes, a preview and a report."""
    if merge and each:
        raise InputError("give --merge or --each, not both")
    if align and not merge:
        raise InputError("--align registers the scans of --merge; give both")
    if len(scans) > 1 and not (merge or each):
        raise InputError(
            f"{len(scans)} scans were given: add --merge if they show one place in one frame, "
            "or --each to complete them one by one"
        )
    from amodal.cli.batch import complete_each
    from amodal.cli.running import Output, complete_scan, reader
    from amodal.pipeline.cluster import workers_of

    parsed = {
        "method": method.lower(),
        "colors": colors.lower(),
        "voxel": arguments.auto_or_number("--voxel", voxel),
        "simplify": arguments.auto_or_number("--simplify", simplify),
    }
    settings = Settings.among(locals() | parsed)
    read = reader(intrinsics, depth_scale, sensor, region, topic, fixed_frame, align)
    to = Output(output, cast(options.Format | None, format and format.lower()), overwrite, scans)
    with workers_of(scheduler) as workers:
        if each:
            raise typer.Exit(complete_each(scans, read, settings, to, workers))
        complete_scan(lambda: read(scans), settings, to, workers)
