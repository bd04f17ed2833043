"""Gather a cloud chunk by chunk in bounded memory."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.options import in_box
from amodal.scan.scan import GREY, Scan, Source, select, stack

if TYPE_CHECKING:
    from amodal.scan.fusion.fusion import Fusion

Chunk = tuple[np.ndarray, np.ndarray | None, np.ndarray | None, np.ndarray | None]


class Collector:
    """Keeps finite points. Once too many are held, it crops them to the region and downsamples."""

    def __init__(self, region: np.ndarray | None = None) -> None:
        self.removed: Counter[str] = Counter()  # artefacts that a reader left out, by kind
        self._region = region
        self._chunks: list[Chunk] = []
        self._non_finite = self._taken = self._held = 0
        self._overflowed = False
        self._cell = 0.0
        self._lone_view: Scan | None = None
        self._place = 0  # of that view among the chunks
        self._fusion: Fusion | None = None

    def add(
        self,
        points: np.ndarray,
        colors: np.ndarray | None = None,
        normals: np.ndarray | None = None,
        sensors: np.ndarray | None = None,
    ) -> None:
        chunk = (points, colors, normals, sensors)
        if not np.isfinite(points).all():
            chunk = _rows(chunk, np.flatnonzero(np.isfinite(points).all(axis=1)))
            self._non_finite += len(points) - len(chunk[0])
        self._chunks.append(chunk)
        self._taken += len(chunk[0])
        self._held += len(chunk[0])
        if self._held > limits.HELD_POINTS:
            self._overflowed = True
            self._shrink()

    def add_scan(self, scan: Scan) -> None:
        """From the second scan that knows its sensors on, those that do are fused."""
        if scan.sensors is None:
            self.add(scan.points, scan.colors, scan.normals)
        elif np.isnan(scan.sensors).any():
            whole, unknown = _chunk(scan), np.isnan(scan.sensors[:, 0])
            self.add(*_rows(whole, np.flatnonzero(unknown)))
            self.add_scan(Scan(*_rows(whole, np.flatnonzero(~unknown)), source=scan.source))
        elif self._fusion is not None:
            self._fusion.add(scan, self._region)
        elif self._lone_view is None:
            self._lone_view, self._place = scan, len(self._chunks)
        else:
            from amodal.scan.fusion.fusion import Fusion  # it needs numba, which is slow to import

            self._fusion, first, self._lone_view = Fusion(), self._lone_view, None
            self.add_scan(first)
            self.add_scan(scan)

    def scan(self, source: Source) -> Scan:
        if self._lone_view is not None:
            self.add(*_chunk(self._lone_view))
            self._chunks.insert(self._place, self._chunks.pop())
        elif self._fusion is not None:
            if not len(self._fusion.cells):
                raise InputError("none of its readings lies in the region")
            points, colors, sensors, outvoted = self._fusion.fused()
            source = replace(source, fused=True).noting(*self._fusion.notes(outvoted))
            self._fusion = None
            self.add(points, colors, None, sensors)
        removed = [
            f"{count:,} {kind} were removed" for kind, count in self.removed.items() if count
        ]
        if not self._chunks or (removed and not self._taken):
            raise InputError("; ".join(["there are no points", *removed]))
        source = source.noting(*(f"{note}." for note in removed))
        if self._overflowed:
            self._shrink()
            if not self._held:
                raise InputError(f"none of the {self._taken:,} points lies in the region")
            source = source.noting(self._note())
        source = replace(source, non_finite=source.non_finite + self._non_finite)
        return Scan(*self._join(), source=source)

    def _note(self) -> str:
        where = "" if self._region is None else " in the region"
        note = f"Of {self._taken:,} points, {self._held:,}{where} were kept while reading"
        if not self._cell:
            return note + "."
        return f"{note}: one for each voxel of {self._cell:.3g} units. A small --region keeps more."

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

    def _shrink(self) -> None:
        chunk, room = self._join(), limits.HELD_POINTS * 2 // 3
        if self._region is not None:
            chunk = _rows(chunk, np.flatnonzero(in_box(chunk[0], self._region)))
        if self._cell or len(chunk[0]) > room:
            chunk = _rows(chunk, self._one_a_cell(chunk[0], room))
        self._chunks, self._held = [chunk], len(chunk[0])

    def _one_a_cell(self, points: np.ndarray, room: int) -> np.ndarray:
        """The first point of each cell, in cells just large enough to leave at most `room`."""
        from amodal.geometry.voxel_grid import group_cells

        if not self._cell:
            low, high = np.quantile(points[::16], [0.05, 0.95], axis=0)
            self._cell = float((high - low).max() / np.sqrt(room) / 4) or 1e-6
        while len(kept := group_cells(points, self._cell).firsts) > room:
            self._cell *= 1.1 * float(np.sqrt(len(kept) / room))
        return kept


def _chunk(scan: Scan) -> Chunk:
    return scan.points, scan.colors, scan.normals, scan.sensors


def _rows(chunk: Chunk, rows: np.ndarray) -> Chunk:
    points, colors, normals, sensors = chunk
    return points.take(rows, 0), select(colors, rows), select(normals, rows), select(sensors, rows)
