"""cGCA as users get it (Zhang et al. 2022, section 3): choose the levels, and run each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from amodal._util.workers import HERE, Progress, Workers, silent
from amodal.cgca.inference.conditioning import Observation
from amodal.cgca.inference.levels import Guesses
from amodal.cgca.model import Model
from amodal.cgca.model_file import shipped_model
from amodal.cgca.refinement.joining import with_patches
from amodal.cgca.refinement.regions import find_regions
from amodal.cgca.resolution import LARGEST_THING, choose_levels
from amodal.cgca.surface.carving import carved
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
    levels = choose_levels(scan, voxel, runner.model.settings)
    has_floor = levels.stands
    up_is_known = has_floor or found.up_from != "convention" or max(found.extent) > LARGEST_THING
    seen = Observation(
        scan.points, scan.sensors, levels.main, has_floor, up_is_known, kept_out, found.open_ground
    )
    streams = (None, *((seed, index) for index in range(samples if variety else 0)))
    request = Request(streams, variety, tolerance, keep_steps)
    best_alone = replace(request, streams=(None,), keep_steps=False)

    def run(seen: Observation, request: Request, progress: Progress) -> Estimate:
        return carved(complete_level(runner, seen, request, progress, workers), scan, outvoted)

    def run_after(
        coarse: Estimate, seen: Observation, request: Request, replaced: PointTest | None = None
    ) -> Estimate:
        guesses = Guesses.of(coarse, seen, replaced)
        fine = run(guesses.added_to(seen), request, silent if seen.focus else progress)
        return guesses.limit_confidence(fine)

    if levels.first:
        coarse = run(replace(seen, voxel=levels.first), best_alone, silent)
        result = run_after(coarse, seen, request)
    else:
        result = run(seen, request, progress)
    regions = find_regions(result, scan.points) if levels.refined else []
    patches = []
    for region in regions:
        within = replace(seen, voxel=region.fine, focus=region.reads, open_ground=False)
        patches.append((region, run_after(result, within, best_alone, region.contains).best))
    result = with_patches(result, patches, scan.points)
    if variety:
        return result
    return replace(result, samples=(result.best,) * samples, steps=result.steps * (1 + samples))
