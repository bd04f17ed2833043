"""Gather a cloud chunk by chunk in bounded memory."""

from dataclasses import replace

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.options import within
from amodal.scan.scan import GREY, Scan, Source, select, stack

Chunk = tuple[np.ndarray, np.ndarray | None, np.ndarray | None, np.ndarray | None]


class Collector:
    """Keeps the finite points of a region, and thins them whenever too many are held."""

    def __init__(self, region: np.ndarray | None = None) -> None:
        self._region = region
        self._chunks: list[Chunk] = []
        self._non_finite = self._outside = self._taken = self._held = 0
        self._cell = 0.0

    def add(
        self,
        points: np.ndarray,
        colors: np.ndarray | None = None,
        normals: np.ndarray | None = None,
        sensors: np.ndarray | None = None,
    ) -> None:
        if not np.isfinite(points).all() or self._region is not None:
            kept = np.isfinite(points).all(axis=1)
            self._non_finite += int((~kept).sum())
            if self._region is not None:
                inside = within(points, self._region)
                self._outside += int((kept & ~inside).sum())
                kept = inside
            points, colors = points[kept], select(colors, kept)
            normals, sensors = select(normals, kept), select(sensors, kept)
        self._chunks.append((points, colors, normals, sensors))
        self._taken += len(points)
        self._held += len(points)
        if self._held > limits.HELD_POINTS:
            self._thin()

    def scan(self, source: Source) -> Scan:
        if not self._held and self._outside:
            raise InputError(f"none of the {self._outside:,} points lies in the region")
        if not self._chunks:
            raise InputError("there are no points")
        if self._cell:
            self._thin()
            source = source.noting(
                f"{self._taken:,} points were thinned to {self._held:,} while reading, one for "
                f"each cube of {self._cell:.3g} units. A region is read in more detail."
            )
        return Scan(
            *self._join(), source=replace(source, non_finite=source.non_finite + self._non_finite)
        )

    def _join(self) -> Chunk:
        if len(self._chunks) > 1:
            points, colors, normals, sensors = zip(*self._chunks, strict=True)
            counts = [len(part) for part in points]
            shared = sensors[0] is not None and all(part is sensors[0] for part in sensors)
            self._chunks = [
                (
                    np.concatenate(points),
                    stack(colors, counts, GREY),
                    stack(normals, counts, np.float32(np.nan)),
                    sensors[0] if shared else stack(sensors, counts, np.nan),
                )
            ]
        return self._chunks[0]

    def _thin(self) -> None:
        """Keep one measured point a cell, with cells just large enough to leave room for more."""
        from amodal.scan.cells import group_cells

        points, colors, normals, sensors = self._join()
        room = limits.HELD_POINTS * 2 // 3
        if not self._cell:
            low, high = np.quantile(points[::16], [0.05, 0.95], axis=0)
            self._cell = float((high - low).max() / np.sqrt(room) / 4) or 1e-6
        while len(kept := group_cells(points, self._cell).firsts) > room:
            self._cell *= 1.1 * float(np.sqrt(len(kept) / room))
        self._chunks = [
            (points[kept], select(colors, kept), select(normals, kept), select(sensors, kept))
        ]
        self._held = len(kept)
