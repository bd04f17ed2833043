"""The library's front door."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from amodal._util.workers import Progress, silent
from amodal.options import Colors, Method
from amodal.pipeline.cluster import workers_of
from amodal.pipeline.job import Job
from amodal.pipeline.settings import Settings
from amodal.result.result import Result
from amodal.scan import as_scan
from amodal.scan.options import Region, Units, Up

if TYPE_CHECKING:
    from distributed import Client

    from amodal.cgca import Model


def complete(
    scan: Any,
    method: Method = Settings.method,
    samples: int = Settings.samples,
    seed: int = Settings.seed,
    units: Units = Settings.units,
    up: Up = Settings.up,
    model: "str | os.PathLike[str] | Model | None" = Settings.model,
    device: str = Settings.device,
    *,
    tolerance: float | None = Settings.tolerance,
    region: Region | None = Settings.region,
    min_confidence: float = Settings.min_confidence,
    max_faces: int | None = Settings.max_faces,
    watertight: bool = Settings.watertight,
    keep_steps: bool = Settings.keep_steps,
    voxel: float | Literal["auto"] = Settings.voxel,
    variety: float = Settings.variety,
    keep_out: Sequence[Region] | None = Settings.keep_out,
    colors: Colors = Settings.colors,
    simplify: float | Literal["auto"] = Settings.simplify,
    fill_only: bool = Settings.fill_only,
    progress: Progress | None = None,
    client: "Client | str | None" = None,
) -> Result:
    """Complete a partial scan. The result is in the scan's own frame and units.

    scan: a `Scan`, a path, (n, 3) points, or a trimesh or Open3D object.
    method: "cgca" is learned; "gpis" needs no training, and closes any shape smoothly.
        "auto" takes cGCA, unless the scan is both small and sparse.
    samples: how many plausible completions to draw besides the best guess.
    seed: the same scan, seed and device give the same result.
    units: "m", "cm", "mm", "in", "ft" or metres per unit; "auto" is the file's, else metres.
    up: an axis such as "+z", or a vector; "auto" finds it from the floor and walls.
    model: a cGCA weights file or `amodal.load_model(file)`, in place of the shipped weights.
    device: where cGCA runs, such as "cpu" or "cuda".
    tolerance: in metres, how near the truth a vertex must be to count as right. By default 5 cm,
        or a twentieth of the diagonal for scans under half a metre across.
    region: two opposite corners of a box in the scan's frame. Only that part is completed.
    min_confidence: leave out surface that is less likely than this to be right.
    max_faces: decimate each mesh to at most this many faces.
    watertight: make each mesh a closed solid. For an object, alone or cut out with `region`.
    keep_steps: keep each step of cGCA's chains, for the viewer to play. GPIS has none.
    voxel: in metres, the side of cGCA's finest voxels; "auto" suits the scan's size and spacing.
    variety: 0 makes every sample the best guess, and 1 is the method's own spread. At most 2.
    keep_out: boxes, each in the form of `region`, that are known to be empty.
    colors: "natural" carries the scan's colours into guessed surface; "guessed" paints that blue;
        "confidence" runs from dark red at 0 to near white at 1.
    simplify: in metres, the farthest that lightening a mesh may move it; 0 keeps every face.
        "auto" is about the scan's noise, or 0 with `max_faces`. Queries use the full meshes.
    fill_only: leave the input's points or triangles as they are, and add the guessed surface.
    progress: called with the name of a stage and the share of it that is done.
    client: a `distributed.Client`, or its scheduler's address, whose workers then run the tiles.

    Raises `amodal.InputError` when the scan or an option is unusable.
    """
    settings = Settings.among(locals())
    with workers_of(client) as workers:
        return Job.of(as_scan(scan), settings).run(progress or silent, workers)
