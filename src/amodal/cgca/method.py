"""cGCA as users get it (Zhang et al. 2022, section 3): choose the voxel, run the chains, carve."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from amodal._util.workers import HERE, Progress, Workers, silent
from amodal.cgca import limits
from amodal.cgca.inference.conditioning import Observation
from amodal.cgca.inference.levels import Guesses
from amodal.cgca.model import Model
from amodal.cgca.model_file import shipped_model
from amodal.cgca.postprocess.refine import refined
from amodal.cgca.resolution import LARGEST_THING, choose_voxel, is_tabletop
from amodal.cgca.tiling.level import complete_level
from amodal.cgca.tiling.runner import Runner
from amodal.cgca.tiling.sampling import Request
from amodal.estimate import Estimate, PointTest
from amodal.scan import Levelled


def estimate(
    scan: Levelled,
    *,
    samples: int,
    seed: int,
    tolerance: float,
    progress: Progress,
    variety: float = 1.0,
    voxel: float | Literal["auto"] = "auto",
    kept_out: PointTest | None = None,
    outvoted: np.ndarray | Sequence[int] = (),
    model: Model | None = None,
    device: str = "auto",
    keep_steps: bool = False,
    workers: Workers = HERE,
) -> Estimate:
    """Complete a scan with a model, or else with the shipped one.

    `kept_out` tells which levelled points are known to be empty space, and `outvoted` holds the
    rows of the scan's points that other rays went through.
    """
    runner, found = Runner(model or shipped_model(), device), scan.findings
    own = runner.model.settings.voxel
    # Only a layout network is told the voxel's size, and the rule is made for rooms at 5 cm.
    suited = choose_voxel(found) if runner.model.layout and own == limits.ROOM_VOXEL else own
    finest = suited if voxel == "auto" else voxel
    limits.check_size(found.extent, finest)
    has_floor = found.floor is not None or is_tabletop(found)
    up_is_known = has_floor or found.up_from != "convention" or max(found.extent) > LARGEST_THING
    seen = Observation(
        scan.points, scan.sensors, finest, has_floor, up_is_known, kept_out, found.open_ground
    )
    streams = (None, *((seed, index) for index in range(samples if variety else 0)))
    request = Request(streams, variety, tolerance, keep_steps)

    if finest > suited / 2:
        result = complete_level(runner, seen, request, progress, workers)
    else:  # fine voxels do not reach far, so a coarse level closes the large holes first
        alone = replace(request, streams=(None,), keep_steps=False)
        coarse = complete_level(runner, replace(seen, voxel=suited), alone, silent, workers)
        guesses = Guesses.of(refined(coarse, scan, outvoted, tolerance), scan.points, finest)
        result = complete_level(runner, guesses.added_to(seen), request, progress, workers)
        result = guesses.limit_confidence(result)
    result = refined(result, scan, outvoted, tolerance)
    if variety:
        return result
    return replace(result, samples=(result.best,) * samples, steps=result.steps * (1 + samples))
