"""What `amodal.complete` returns and `amodal.load` brings back."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from amodal.errors import InputError
from amodal.options import Format
from amodal.result.archive import read_archive, write_archive
from amodal.result.destination import ARCHIVE, PREVIEW, REPORT, Destination
from amodal.result.estimate import Mesh
from amodal.result.preview import draw_preview
from amodal.result.record import Record
from amodal.result.report import make_report
from amodal.result.staging import staged
from amodal.result.states import Sight, Space
from amodal.result.support import Support
from amodal.result.surface import Surface
from amodal.result.writers import WRITERS, Placement
from amodal.scan.options import to_numpy


class Result:
    """A scan's completions, and what is known about the space around them.

    Surfaces, query points and lengths are all in the scan's own frame and units.
    """

    def __init__(self, record: Record, inputs: tuple[Path, ...] = ()) -> None:
        self.record = record
        self._inputs = inputs  # never overwritten

    def __repr__(self) -> str:
        estimate = self.record.estimate
        faces, samples = len(estimate.best.faces), len(estimate.samples)
        return f"Result({self.method}, {faces:,} faces, {samples} samples)"

    @property
    def method(self) -> str:
        """The method that ran: "cgca" or "gpis"."""
        return self.record.run.method

    @property
    def tolerance(self) -> float:
        """How near the true surface must be for a guess to count as right, in the scan's units."""
        return self.record.run.tolerance / self.record.scan.frame.scale

    @cached_property
    def best(self) -> Surface:
        """The single best guess."""
        return self._restore(self.record.estimate.best)

    @cached_property
    def samples(self) -> tuple[Surface, ...]:
        """Plausible completions, which differ where the scan leaves room for doubt."""
        return tuple(self._restore(mesh) for mesh in self.record.estimate.samples)

    @cached_property
    def report(self) -> dict[str, Any]:
        """What was found, assumed and done: report.json without its list of files."""
        return make_report(self.record, self.best.observed)

    def probability(self, points: ArrayLike) -> np.ndarray:
        """For (..., 3) points, the chance that a true surface lies within `tolerance` of each."""
        return self._ask(self._space.probability, points)

    def state(self, points: ArrayLike) -> np.ndarray:
        """For (..., 3) points, the string "free", "surface", "inside" or "unknown"."""
        return self._ask(self._states, points)

    def preview(self) -> Image.Image:
        """The scan, the best guess and its confidence, side by side."""
        return draw_preview(self.record, self._support)

    def save(
        self,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        *,
        format: Format | None = None,
    ) -> None:
        """Write everything to a folder, or the best guess alone to a name such as "chair.glb".

        `format` is that of a folder's meshes, PLY by default. The files appear together or not at
        all. `overwrite` replaces an earlier result, but never the scan, nor any unrelated file.
        """
        to = Destination.of(path, len(self.record.estimate.samples), format)
        placement = Placement.of(self.record.scan, self.record.crs)
        placement.check(to.format, Path(path))
        write = WRITERS[to.format]
        with staged(to.folder, to.check(overwrite, self._inputs)) as folder:
            write(folder / to.meshes[0], self.best, placement)
            if not to.whole:
                return
            with ThreadPoolExecutor(1) as pool:
                drawing = pool.submit(
                    lambda: self.preview().save(folder / PREVIEW, compress_level=3)
                )
                for name, sample in zip(to.meshes[1:], self.samples, strict=True):
                    write(folder / name, sample, placement)
                write_archive(folder / ARCHIVE, self.record)
                report = json.dumps({**self.report, "files": to.names}, indent=2)
                (folder / REPORT).write_text(report + "\n")
                drawing.result()

    @cached_property
    def _support(self) -> Support:
        scan = self.record.scan
        return Support(scan.points, scan.colors, self.record.estimate.cell)

    @cached_property
    def _space(self) -> Space:
        return Space(self.record.estimate.volume)

    @cached_property
    def _sight(self) -> Sight | None:
        scan = self.record.scan
        voxel = max(self.record.estimate.volume.spacing, self._support.reach)
        return None if scan.sensors is None else Sight(scan.points, scan.sensors, voxel)

    def _restore(self, mesh: Mesh) -> Surface:
        vertices = self.record.scan.frame.to_scan(mesh.vertices)
        return Surface(vertices, mesh.faces, mesh.confidence, *self._support.of(mesh.vertices))

    def _states(self, points: np.ndarray) -> np.ndarray:
        if self._sight is None:
            return self._space.state(points, np.zeros(len(points), bool))
        return self._space.state(points, self._sight.seen_through(points))

    def _ask(self, question: Callable[[np.ndarray], np.ndarray], points: ArrayLike) -> np.ndarray:
        try:
            given = np.asarray(to_numpy(points), np.float64)
        except (TypeError, ValueError):
            raise InputError("points must be numbers of shape (..., 3)") from None
        if given.shape[-1:] != (3,):
            raise InputError(f"points must have shape (..., 3), not {given.shape}")
        if not np.isfinite(given).all():
            raise InputError("points must be finite, but some are NaN or infinite")
        levelled = self.record.scan.frame.to_level(given.reshape(-1, 3))
        return question(levelled).reshape(given.shape[:-1])


def load(path: str | os.PathLike[str]) -> Result:
    """Reopen a saved result, from its folder or from the result.amodal file in it."""
    path = Path(path).expanduser()
    return Result(read_archive(path / ARCHIVE if path.is_dir() else path))
