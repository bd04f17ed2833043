"""Completing a map again only where new views looked.

The levelled frame stays, so the voxels do. The changed columns of the map are completed with a
halo of their surroundings, and spliced into the last completion.
"""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

import numpy as np

from amodal._util.workers import Progress, Workers
from amodal.cgca.resolution import choose_voxel
from amodal.estimate import Estimate
from amodal.geometry.free_space import FreeSpace
from amodal.geometry.points import bounds_of
from amodal.geometry.voxel_keys import cells_of
from amodal.pipeline.job import Job
from amodal.pipeline.settings import Settings
from amodal.pipeline.splicing import Columns, spliced
from amodal.result.omitted import Omitted
from amodal.result.result import Result
from amodal.scan import Levelled, Source, limits
from amodal.scan.fusion.fusion import Fusion
from amodal.scan.options import in_any_box, parse_boxes
from amodal.scan.preprocess.outliers import find_outliers
from amodal.scan.scan import GREY, select, stack

if TYPE_CHECKING:
    from amodal.cgca import Model

# All in the model's voxels, from the columns that new rays crossed.
COLUMN = 2  # the side of one
CHANGED = 8  # the completion is replaced this far
FUSED = 12  # cells are read this far, since their neighbours judge them
HALO = 20  # the model reads this far
FRONTIER = 32  # its answer is taken this far where there was none before

MOST_COLUMNS = 4_000_000
LARGEST_SHARE = 0.6  # of the points: a larger part would save little
GROWTH = 2  # a map with this many times the cells is levelled again


def options_of(settings: Settings) -> list[object]:
    """A copy that can be compared, as arrays cannot."""
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    return [
        values.pop("model"),
        *(repr(np.array(each, object).tolist()) for each in values.values()),
    ]


@dataclass(frozen=True)
class Completion:
    """A map's last one, and the state of the map that it shows."""

    job: Job
    result: Result
    options: list[object]
    views: int
    cell: float
    levelled_at: int  # the map's cells then

    def update(self, fusion: Fusion, source: Source) -> "Update | None":
        """The job that brings it up to date, or None if the whole map must be completed."""
        job, record, settings = self.job, self.result.record, self.job.settings
        is_whole = any((settings.watertight, settings.keep_steps, settings.fill_only))
        is_whole |= settings.region is not None
        is_stale = fusion.cell != self.cell or len(fusion.cells) > GROWTH * self.levelled_at
        if job.method != "cgca" or is_whole or is_stale:
            return None
        if len(record.completions) != 1 + settings.samples:
            return None
        old, voxel = job.scan, record.estimate.volume.spacing
        seen = old.frame.to_level(fusion.seen_since(self.views, voxel / old.frame.scale))
        if (np.ptp(bounds_of(seen), axis=0)[:2] / (COLUMN * voxel)).prod() > MOST_COLUMNS:
            return None
        away = Columns.distances_from(seen, voxel, COLUMN, FRONTIER)
        scan, omitted = _refreshed(old, job.omitted, fusion, source, away)
        read = np.flatnonzero(away.at(scan.points) <= HALO)
        if not limits.MIN_POINTS <= len(read) <= LARGEST_SHARE * len(scan.points):
            return None
        if choose_voxel(scan.findings) != choose_voxel(old.findings):
            return None
        best, *samples = record.completions
        previous = replace(record.estimate, best=best, samples=tuple(samples))
        kept = {field.name: getattr(job, field.name) for field in fields(Job)}
        kept |= {"scan": scan, "omitted": omitted, "source": source}
        return Update(**kept, previous=[previous], away=away, read=read)


@dataclass(frozen=True, kw_only=True)
class Update(Job):
    previous: list[Estimate]  # emptied by the run, or each completion would hold all before it
    away: Columns  # voxels from what changed
    read: np.ndarray  # the rows of the scan that the model is given

    def _estimate(self, progress: Progress, workers: Workers, model: "Model | None") -> Estimate:
        from amodal import cgca

        scan, settings, previous = self.scan, self.settings, self.previous.pop()
        assert scan.sensors is not None
        points, sensors = scan.points[self.read], scan.sensors[self.read]
        part = replace(scan, points=points, colors=select(scan.colors, self.read), sensors=sensors)
        # Rays to points beyond the part cross it too.
        voxel, boxes = previous.volume.spacing, parse_boxes(settings.keep_out)
        others = np.delete(scan.points, self.read, 0), np.delete(scan.sensors, self.read, 0)
        box = np.floor(bounds_of(points) / voxel + [[-1], [1]]) * voxel
        crossed = FreeSpace.of(*others, box, voxel)
        fresh = cgca.estimate(
            part,
            samples=int(settings.samples),
            seed=int(settings.seed),
            tolerance=self.tolerance,
            variety=float(settings.variety),
            progress=progress,
            model=model,
            device=settings.device,
            voxel=settings.voxel,
            kept_out=lambda at: crossed.contains(at) | in_any_box(scan.frame.to_scan(at), boxes),
            workers=workers,
        )
        if not np.isclose(fresh.volume.spacing, voxel):
            return super()._estimate(progress, workers, model)
        is_new = ~self.away.judged_by(previous.volume) & (self.away.values <= FRONTIER)
        taken = replace(self.away, values=(self.away.values <= CHANGED) | is_new)
        return spliced(previous, fresh, taken)


def _refreshed(
    old: Levelled, omitted: Omitted, fusion: Fusion, source: Source, away: Columns
) -> tuple[Levelled, Omitted]:
    """The levelled scan, with the changed columns' points fused again."""
    grid = np.diag([fusion.cell] * 3 + [1.0])
    grid[:3, 3] = fusion.origin
    near = away.at(cells_of(fusion.cells.keys), old.frame.matrix @ grid) <= FUSED
    new = fusion.fused(np.flatnonzero(near), in_order=True)
    points, sensors = old.frame.to_level(new.points), old.frame.to_level(new.sensors)
    used = np.flatnonzero(away.at(points) <= CHANGED)
    outliers = find_outliers(points[used]) if len(used) else np.zeros(0, bool)
    strays = np.vstack([omitted.points[away.at(omitted.points) > CHANGED], points[used[outliers]]])
    used, kept = used[~outliers], np.flatnonzero(away.at(old.points) > CHANGED)

    def joined(before: np.ndarray | None, after: np.ndarray | None) -> np.ndarray:
        parts = select(before, kept), select(after, used)
        return stack(parts, (len(kept), len(used)), GREY)

    points = joined(old.points, points)
    findings = replace(
        old.findings,
        extent=tuple(np.ptp(bounds_of(points), axis=0).tolist()),
        points_read=len(points) + len(strays),
        points_used=len(points),
        non_finite=source.non_finite,
        frames=source.frames,
        notes=(*source.notes, "Only the part of the map that new views saw was completed again."),
    )
    colors, sensors = joined(old.colors, new.colors), joined(old.sensors, sensors)
    return Levelled(points, colors, None, sensors, old.frame, findings), Omitted(strays)
