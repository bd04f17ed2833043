"""What `amodal.complete` returns and `amodal.load` brings back."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from amodal._util.atomic_files import recover, staged
from amodal._util.threads import in_parallel
from amodal.errors import InputError
from amodal.geometry.meshes.bvh import BVH
from amodal.options import LOOPBACK, Format, check_number
from amodal.result.files.archive import read_archive, write_archive
from amodal.result.files.destination import ARCHIVE, PREVIEW, REPORT, Destination
from amodal.result.files.report import make_report, summarise
from amodal.result.files.writers import POINT_FORMATS, WRITERS, Placement
from amodal.result.finishing.finisher import Finisher
from amodal.result.preview import draw_preview
from amodal.result.queries import arguments
from amodal.result.queries.collisions import CollisionEvidence, along
from amodal.result.queries.distances import Distance
from amodal.result.queries.grid import Grid, World
from amodal.result.queries.occupancy import Occupancy
from amodal.result.record import Record
from amodal.result.support import Support
from amodal.result.surface import Surface
from amodal.result.views.camera import Camera
from amodal.result.views.proposing import View, propose

if TYPE_CHECKING:
    from amodal.result.objects.inventory import Inventory, Thing
    from amodal.view.viewer import Viewer

MOST_VIEWS = 1000
MANY_FACES = 4_000_000  # from which drawing and writing at once would take too much memory

Extra = TypeVar("Extra")


class Result:
    """A scan's completions, and what is known about the space around them.

    Surfaces, query points and lengths are all in the scan's own frame and units.
    """

    def __init__(self, record: Record) -> None:
        self.record = record

    def __repr__(self) -> str:
        faces, samples = len(self.best.faces), len(self.record.estimate.samples)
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
        return self._finisher.surface(0)

    @cached_property
    def samples(self) -> tuple[Surface, ...]:
        """Plausible completions, which differ where the scan leaves room for doubt."""
        numbers = range(1, 1 + len(self.record.estimate.samples))
        is_large = len(self.record.estimate.best.faces) > MANY_FACES
        return tuple((map if is_large else in_parallel)(self._finisher.surface, numbers))

    @cached_property
    def report(self) -> dict[str, Any]:
        """What was found, assumed and done: report.json without its lists of files."""
        views, notes = _optional(self.next_views, "No next views could be proposed")
        return make_report(self.summary, views or [], notes)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The report without its next views, which take most of its time."""
        return summarise(self._finisher, self.best)

    def probability(self, points: ArrayLike) -> np.ndarray:
        """For (..., 3) points, the probability that a true surface is within `tolerance`."""
        return self._ask(self._space.probability, points)

    def state(self, points: ArrayLike) -> np.ndarray:
        """For (..., 3) points, the string "free", "surface", "inside" or "unknown"."""
        return self._ask(self._space.state, points)

    def distance(self, points: ArrayLike) -> Distance:
        """For (..., 3) points, how far the surface is, and how much the completions differ."""

        def nearest(queries: np.ndarray) -> np.ndarray:
            return np.minimum(self._distances(queries), self._space.measured.distance(queries))

        return Distance.of(self._ask(nearest, points) / self.record.scan.frame.scale)

    def collision(self, centres: ArrayLike, radius: ArrayLike, unknown: float = 1.0) -> np.ndarray:
        """For (..., 3) centres, the probability that each sphere touches surface or is in a solid.

        `radius` is one length, or one for each sphere. `unknown` is the probability of an obstacle
        for a sphere that reaches into space that no ray crossed and the method cannot vouch for.
        """
        centres = arguments.points("centres", centres)
        radii = arguments.radii(radius, centres.shape[:-1])
        check_number("unknown", unknown, 0, 1)
        return self._ask(lambda at: self._evidence(at, radii.ravel()).probability(unknown), centres)

    def path_collision(self, waypoints: ArrayLike, radius: float, unknown: float = 1.0) -> float:
        """The probability that a sphere collides on straight lines through (n, 3) waypoints."""
        waypoints = arguments.points("waypoints", waypoints)
        if waypoints.ndim != 2 or not len(waypoints):
            raise InputError(f"waypoints must have shape (n, 3), not {waypoints.shape}")
        radii = arguments.radii(radius, ())
        check_number("unknown", unknown, 0, 1)
        centres = along(self.record.scan.frame.to_level(waypoints), self.record.estimate.cell)
        return float(self._evidence(centres, radii).swept().probability(unknown))

    def next_views(
        self, n: int = 3, camera: Camera | None = None, candidates: ArrayLike | None = None
    ) -> list[View]:
        """Where to scan next: up to `n` views, each revealing the most that those before it miss.

        camera: an `amodal.Camera`; by default a scanner that sees all round, out to 10 m.
        candidates: choose among these (m, 3) positions, (m, 6) positions and directions, or
            (m, 4, 4) camera poses, and not from all the free space that can be reached.
        """
        check_number("n", n, 0, MOST_VIEWS, whole=True)
        if not isinstance(camera := camera or Camera(), Camera):
            raise InputError(f"camera must be an amodal.Camera, not {camera!r}")
        given = None if candidates is None else arguments.lengths("candidates", candidates)
        return propose(self.record, self.support, self._space, n, camera, given)

    def grid(self, cell: float = 0.05) -> Grid:
        """State, probability and signed distance as arrays, in cells whose side is in metres."""
        return World(self.record, self._space, 0).grid(self.record.scan.frame, cell)

    def objects(self) -> list["Thing"]:
        """What stands on a floor or a table, largest first, each as closed surfaces."""
        return self._inventory.things()

    def export(
        self,
        path: str | os.PathLike[str],
        sample: int | None = None,
        *,
        cell: float = 0.05,
        height: float = 1.5,
        overwrite: bool = False,
    ) -> None:
        """Write MJCF (.xml), .urdf, a ROS map (.yaml) or the grid (.npz), in metres with +Z up.

        sample: its place in `samples`; by default the best guess is written.
        cell, height: in metres, the side of a map's or a grid's cells, and a map's robot's height.
        overwrite: replace an earlier export, though never the scan.
        """
        from amodal.result.exports.export import Export

        export = Export.of(path, sample, len(self.record.estimate.samples), overwrite, self._inputs)
        if export.is_scene:
            export.write_scene(self._inventory)
        else:
            export.write_grid(World(self.record, self._space, export.number), cell, height)

    def preview(self) -> Image.Image:
        """The scan, the best guess and its confidence, side by side."""
        return draw_preview(self.record, self.support)

    def show(
        self,
        *,
        host: str = LOOPBACK,
        port: int | None = None,
        views: Sequence[View] | None = None,
        block: bool | None = None,
    ) -> "Viewer":
        """Serve the result to a browser. This needs `pip install 'amodal[view]'`.

        port: by default the first that is free from 8080.
        views: those to mark, in place of `next_views()`.
        block: serve until Ctrl-C. By default a script does, and a notebook or a prompt does not.
        """
        from amodal.view.viewer import Viewer

        viewer = Viewer(self, host, port, views)
        if not hasattr(sys, "ps1") if block is None else block:  # IPython sets it too
            viewer.wait()
        return viewer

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

        def write(number: int, folder: Path) -> None:
            WRITERS[to.format](folder / to.meshes[number], self._for_file(number, to), placement)

        with staged(to.folder, to.check(overwrite, self._inputs)) as folder:
            write(0, folder)
            if not to.whole:
                return

            def draw_and_archive() -> tuple[str, ...]:  # about half of the work
                picture, notes = _optional(self.preview, "The preview could not be drawn")
                if picture is not None:
                    picture.save(folder / PREVIEW, compress_level=2)
                write_archive(folder / ARCHIVE, self.record)
                return notes

            with ThreadPoolExecutor(1) as pool:
                other_half = pool.submit(draw_and_archive)
                if len(self.record.estimate.best.faces) > MANY_FACES:
                    other_half.result()
                for number in range(1, len(to.meshes)):
                    write(number, folder)
                report = self.report | {"notes": self.report["notes"] + other_half.result()}
            to = to.as_written(file.name for file in folder.iterdir())
            report["files"] = to.names
            if self.record.run.fingerprint:  # so that a batch can tell that all is still here
                report["sha256"] = to.checksums(folder)
            (folder / REPORT).write_text(json.dumps(report, indent=2) + "\n")

    @cached_property
    def support(self) -> Support:
        """Which levelled points the scan saw."""
        record, scan = self.record, self.record.scan
        return Support(scan.points, scan.colors, record.estimate.cell, record.uniform_reach)

    @cached_property
    def _finisher(self) -> Finisher:
        return Finisher(self.record, self.support)

    @cached_property
    def _space(self) -> Occupancy:
        return Occupancy(self.record, self.support.reach)

    @cached_property
    def _inventory(self) -> "Inventory":
        from amodal.result.objects.inventory import Inventory

        return Inventory(self.record, self.support)

    @property
    def _inputs(self) -> tuple[Path, ...]:
        # The scan's name may be relative, and so still right after its folder has moved.
        return (*self.record.inputs, *map(Path, self.record.scan.findings.name.split(" + ")))

    @cached_property
    def _bvhs(self) -> list[BVH]:
        return in_parallel(BVH, self.record.completions)

    def _for_file(self, number: int, to: Destination) -> Surface:
        """A building's surfaces take gigabytes, so what is made just for a file is not kept."""
        if to.format in POINT_FORMATS and self.record.run.simplify == "auto":
            return self._finisher.surface(number, light=False)  # no faces would span the gaps
        if number and "samples" not in vars(self):
            return self._finisher.surface(number)
        return copy(self.samples[number - 1] if number else self.best)

    def _distances(self, queries: np.ndarray) -> np.ndarray:
        return np.array([bvh.distance(queries) for bvh in self._bvhs])

    def _evidence(self, centres: np.ndarray, radii: np.ndarray) -> CollisionEvidence:
        radii = np.broadcast_to(radii * self.record.scan.frame.scale, len(centres))
        return CollisionEvidence.of(
            self.record, self._space, centres, radii, self._distances(centres)
        )

    def _ask(self, question: Callable[[np.ndarray], np.ndarray], points: ArrayLike) -> np.ndarray:
        """The answers run along the last axis, which then takes the shape of the points."""
        given = arguments.points("points", points)
        answers = question(self.record.scan.frame.to_level(given.reshape(-1, 3)))
        return answers.reshape(answers.shape[:-1] + given.shape[:-1])


def _optional(make: Callable[[], Extra], failure: str) -> tuple[Extra | None, tuple[str, ...]]:
    """Something that is not worth losing a run for, or else None and a note."""
    try:
        return make(), ()
    except OSError:  # the disk's trouble, which the rest would meet too
        raise
    except Exception as error:
        warnings.warn(note := f"{failure}: {error!r}", RuntimeWarning, stacklevel=2)
        return None, (note,)


def load(path: str | os.PathLike[str]) -> Result:
    """Reopen a saved result, from its folder or from the result.amodal file in it."""
    path = Path(path).expanduser()
    if path.is_dir():
        with suppress(OSError):  # in a folder that is read-only, the archive is whole all the same
            recover(path)
    if path.is_dir() and not os.path.lexists(path / ARCHIVE):
        raise InputError(f"{path}: is not a result, as it holds no {ARCHIVE}")
    return Result(read_archive(path / ARCHIVE if path.is_dir() else path))
