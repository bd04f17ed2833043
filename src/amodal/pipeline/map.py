"""A live map: frames and sweeps go in as they come, and a completion comes out at any time."""

import os
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from amodal._util.workers import Progress, silent
from amodal.errors import InputError
from amodal.options import check_number
from amodal.pipeline.cluster import workers_of
from amodal.pipeline.job import Job
from amodal.pipeline.map_file import read_map, write_map
from amodal.pipeline.map_update import Completion, options_of
from amodal.pipeline.settings import Settings
from amodal.result.result import Result
from amodal.scan import Scan, Source, as_scan
from amodal.scan.fusion.fusion import Fusion
from amodal.scan.merging import Sources

if TYPE_CHECKING:
    from distributed import Client

CELLS = (0.001, 0.5)  # metres
USUAL_CELL = 0.02


class Map:
    """Posed depth frames and laser sweeps, fused. One thread may add while another completes.

    cell: in metres, the side of the cells that readings are averaged in. "auto" is 2 cm, or less
        for a sensor that works close up.
    """

    def __init__(self, cell: float | Literal["auto"] = "auto") -> None:
        if cell != "auto":
            check_number("cell, in metres,", cell, *CELLS)
        self._fusion = Fusion(0.0, USUAL_CELL) if cell == "auto" else Fusion(cell, cell)
        self._sources = Sources()
        self._last: Completion | None = None
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"Map({self._fusion.scans:,} scans, {len(self._fusion.cells):,} cells)"

    def add(self, scan: Any) -> None:
        """Fuse a `Scan` that knows its sensors, or a file of one, in the map's frame.

        A scan that is refused leaves the map as it was.
        """
        scan = as_scan(scan)
        if scan.sensors is None or np.isnan(scan.sensors).any():
            raise InputError(
                f"{scan.source.name}: a map must know where each point was seen from; "
                "use Scan.from_depth, Scan(points, sensors=position) or read(path, sensor=position)"
            )
        with self._lock:
            self._sources.check(scan.source)
            self._fusion.add(scan)
            self._sources.add(replace(scan.source, name="map"))

    def scan(self) -> Scan:
        """The fused points, each with its colour and one position that it was seen from."""
        with self._lock:
            return self._scan()

    def complete(
        self,
        *,
        progress: Progress | None = None,
        client: "Client | str | None" = None,
        **options: Any,
    ) -> Result:
        """As `amodal.complete`. With the last call's options, only what changed is done again."""
        settings, last, fusion = Settings(**options), self._last, self._fusion
        with self._lock:
            views, cell, cells = fusion.views, fusion.cell, len(fusion.cells)
            if last is None or last.options != options_of(settings):
                update = None
            elif last.views == views:
                return last.result
            else:
                update = last.update(fusion, self._source())
            work = update or self._scan()
        job = Job.of(work, settings) if isinstance(work, Scan) else work
        with workers_of(client) as workers:
            result = job.run(progress or silent, workers)
        levelled_at = last.levelled_at if last and update else cells
        self._last = Completion(job, result, options_of(settings), views, cell, levelled_at)
        return result

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write one file, whole or not at all, from which `Map.open` carries on."""
        path = Path(path).expanduser()
        with self._lock:
            source = self._source()
            if path.exists() and any(
                each.exists() and each.samefile(path) for each in source.paths
            ):
                raise InputError(f"{path}: is an input; save elsewhere")
            if os.path.lexists(path) and not overwrite:
                raise InputError(f"{path}: exists; give overwrite=True, or another name")
            write_map(path, self._fusion, source)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Map":
        """A saved map. Its first completion is made afresh."""
        opened = cls()
        opened._fusion, source = read_map(Path(path).expanduser())
        opened._sources.add(source)
        return opened

    def _source(self) -> Source:
        if not self._fusion.scans:
            raise InputError("the map is empty; add a scan first")
        return replace(self._sources.joint(), fused=True)

    def _scan(self) -> Scan:
        source = self._source()
        points, colors, sensors, outvoted = self._fusion.fused(in_order=True)
        return Scan(
            points, colors, None, sensors, source=source.noting(*self._fusion.notes(outvoted))
        )
