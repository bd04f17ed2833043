"""A completion that is ready to run, so that its cost can be told and its output checked first."""

import os
import time
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from amodal._util.memory import release_memory
from amodal._util.workers import HERE, Progress, Workers
from amodal.errors import InputError
from amodal.estimate import Estimate, Estimator
from amodal.geometry.meshes.mesh import Mesh, decimate, keep_vertices
from amodal.pipeline.settings import Settings
from amodal.result.omitted import Omitted
from amodal.result.original import Original
from amodal.result.record import Record, Run
from amodal.result.result import Result
from amodal.result.support import Support
from amodal.scan import Levelled, Scan, Source, level
from amodal.scan.options import in_any_box, in_box, parse_boxes, parse_region

if TYPE_CHECKING:
    from amodal.cgca import Model

SMALL = 0.5  # metres: a scan with a shorter diagonal gets a tolerance of its own
FEWEST_VOXELS = 5  # along a scan, for cGCA to hold its shape
TOLERANCE = 0.05  # metres
LARGEST_CLOSED = 4.0  # metres
SMALL_TOLERANCE = 1 / 20  # of a small scan's diagonal


@dataclass(frozen=True)
class Job:
    scan: Levelled
    omitted: Omitted
    source: Source
    settings: Settings
    method: Literal["cgca", "gpis"]
    reason: str
    tolerance: float  # metres
    floor: float | None  # the levelled height at which a closed mesh is cut from its floor
    original: Original | None  # with `fill_only`
    fingerprint: str | None = None  # for a batch to know the result by

    @classmethod
    def of(cls, scan: Scan, settings: Settings) -> "Job":
        """Level the scan, and settle whatever the settings leave open."""
        levelled = level(scan, settings.units, settings.up, settings.region)
        diagonal = float(np.linalg.norm(levelled.findings.extent))
        if settings.watertight and (longest := max(levelled.findings.extent)) > LARGEST_CLOSED:
            raise InputError(
                f"{scan.source.name}: watertight is for one object, up to {LARGEST_CLOSED:g} m "
                f"long, and this scan is {longest:.3g} m long; cut the object out with --region"
            )
        default = SMALL_TOLERANCE * diagonal if diagonal < SMALL else TOLERANCE
        method, reason = _choose_method(settings, levelled)
        tolerance = float(settings.tolerance or default)
        floor = _floor(scan, levelled, settings) if settings.watertight else None
        omitted = Omitted.of(scan, levelled, tolerance, is_part=settings.region is not None)
        original = Original.of(scan) if settings.fill_only else None
        return cls(
            levelled, omitted, scan.source, settings, method, reason, tolerance, floor, original
        )

    def cost(self, model: "Model | None" = None) -> tuple[float, float]:
        """Rough seconds and bytes, before any finer levels. Refuses a scan that is too large."""
        if self.method == "gpis":
            from amodal.gpis.cost import cost

            return cost(len(self.scan.points), self.settings.samples)
        from amodal.cgca import limits
        from amodal.cgca.resolution import choose_levels

        model = model or self.settings.load_model()
        try:
            levels = choose_levels(
                self.scan, self.settings.voxel, model.settings if model else None
            )
        except InputError as error:
            raise InputError(f"{self.source.name}: {error}") from None
        area = len(self.scan.points) * self.scan.findings.spacing**2
        return limits.cost(
            np.array(self.scan.findings.extent), area, self.settings.samples, levels.main
        )

    def run(
        self, progress: Progress, workers: Workers = HERE, model: "Model | None" = None
    ) -> Result:
        """`model` is the settings' model, if it has been loaded already."""
        started = time.perf_counter()
        model = model or self.settings.load_model()
        self.cost(model)
        estimate = self._estimate(progress, workers, model)
        release_memory(estimate.volume.known.size)
        estimate, untrimmed = self._trimmed(estimate)
        run, source = self._describe(estimate, time.perf_counter() - started), self.source
        record = Record(self.scan, estimate, run, source.crs, source.paths, self.omitted, untrimmed)
        return Result(replace(record, original=self.original))

    def _estimate(self, progress: Progress, workers: Workers, model: "Model | None") -> Estimate:
        settings = self.settings
        return self._estimator(workers, model)(
            self.scan,
            samples=int(settings.samples),
            seed=int(settings.seed),
            tolerance=self.tolerance,
            variety=float(settings.variety),
            progress=progress,
        )

    def _estimator(self, workers: Workers, model: "Model | None") -> Estimator:
        if self.method == "gpis":
            return partial(_gpis_on_one_worker, workers)
        from amodal import cgca

        return partial(
            cgca.estimate,
            model=model,
            device=self.settings.device,
            keep_steps=self.settings.keep_steps,
            voxel=self.settings.voxel,
            outvoted=self.omitted.outvoted,
            kept_out=self._kept_out if len(self._boxes) else None,
            workers=workers,
        )

    @cached_property
    def _boxes(self) -> np.ndarray:
        return parse_boxes(self.settings.keep_out)

    def _kept_out(self, points: np.ndarray) -> np.ndarray:
        return in_any_box(self.scan.frame.to_scan(points), self._boxes)

    def _trimmed(self, estimate: Estimate) -> tuple[Estimate, tuple[Mesh, ...]]:
        """With its meshes as asked for; and as they were, if that differs, for queries."""
        wholes, meshes, notes = [], [], estimate.notes
        steps: list[tuple[np.ndarray, ...]] = []
        support = Support(self.scan.points, None, estimate.cell) if len(self._boxes) else None
        for number, mesh in enumerate((estimate.best, *estimate.samples)):
            try:
                whole = self._in_region(mesh, support)
                meshes.append(self._trim(whole, estimate))
            except InputError as error:
                if number == 0:
                    raise InputError(f"{self.source.name}: {error}") from None
                notes += (f"One sample was left out: {error}.",)
            else:
                wholes.append(whole)
                steps += estimate.steps[number : number + 1]
        changed = any(mesh is not whole for mesh, whole in zip(meshes, wholes, strict=True))
        best, samples = meshes[0], tuple(meshes[1:])
        estimate = replace(estimate, best=best, samples=samples, steps=tuple(steps), notes=notes)
        return estimate, tuple(wholes) if changed else ()

    def _in_region(self, mesh: Mesh, support: Support | None) -> Mesh:
        """And out of the keep-out boxes, if there is a `support` to judge by."""
        _require_faces(mesh, f"{self.method} found no surface; is the scan too sparse?")
        if (box := parse_region(self.settings.region)) is not None:
            mesh = keep_vertices(mesh, in_box(self.scan.frame.to_scan(mesh.vertices), box))
            _require_faces(mesh, "no surface lies within the region; make it larger")
        if support is not None:  # what was measured there stays, whatever the user believed
            barred = self._kept_out(mesh.vertices)
            barred[barred] = ~support.sees(mesh.vertices[barred])
            mesh = keep_vertices(mesh, ~barred)
        return mesh

    def _trim(self, mesh: Mesh, estimate: Estimate) -> Mesh:
        """The mesh as asked for: confident enough, closed and light enough."""
        settings = self.settings
        if settings.min_confidence:
            mesh = keep_vertices(mesh, mesh.confidence >= settings.min_confidence)
            _require_faces(mesh, f"no surface has a confidence of {settings.min_confidence}")
        if settings.watertight:
            return self._closed(mesh, estimate)
        if settings.max_faces:
            mesh = decimate(mesh, settings.max_faces)
            _require_faces(mesh, f"{settings.max_faces} faces are too few for this surface")
        return mesh

    def _closed(self, mesh: Mesh, estimate: Estimate) -> Mesh:
        from amodal.pipeline.watertight import close, decimate_closed, without_floor

        if self.floor is not None:
            mesh = without_floor(mesh, self.floor)
            _require_faces(mesh, "there is only floor to close; put the region on an object")
        mesh = close(mesh, estimate, self._beyond)
        _require_faces(mesh, "nothing within the region is thick enough to close")
        if most := self.settings.max_faces:
            mesh = decimate_closed(mesh, most, estimate.cell)
            _require_faces(mesh, f"{most} faces are too few for this surface")
        return mesh

    def _beyond(self, queries: np.ndarray) -> np.ndarray:
        """How far each point is under the floor, out of the region or in a keep-out box."""
        floor, frame = self.floor, self.scan.frame
        beyond = (-np.inf if floor is None else floor) - queries[:, 2]
        own = frame.to_scan(queries)

        def outside(box: np.ndarray) -> np.ndarray:
            return frame.scale * np.maximum(box[0] - own, own - box[1]).max(axis=1)

        if (region := parse_region(self.settings.region)) is not None:
            beyond = np.maximum(beyond, outside(region))
        return np.max([beyond, *(-outside(box) for box in self._boxes)], axis=0)

    def _describe(self, estimate: Estimate, seconds: float) -> Run:
        settings, box = self.settings, parse_region(self.settings.region)
        model = settings.model
        if model is not None:
            model = os.fspath(model) if isinstance(model, str | os.PathLike) else "loaded model"
        return Run(
            method=self.method,
            reason=self.reason,
            tolerance=self.tolerance,
            seed=int(settings.seed),
            model=model,
            region=None if box is None else tuple(box.ravel().tolist()),
            min_confidence=float(settings.min_confidence),
            max_faces=settings.max_faces and int(settings.max_faces),
            seconds=round(seconds, 3),
            version=version("amodal"),
            watertight=bool(settings.watertight),
            fingerprint=self.fingerprint,
            variety=float(settings.variety),
            keep_out=tuple(map(tuple, self._boxes.reshape(-1, 6).tolist())),
            voxel=estimate.volume.spacing if self.method == "cgca" else None,
            colors=settings.colors,
            simplify="auto" if settings.simplify == "auto" else float(settings.simplify),
            fill_only=bool(settings.fill_only),
        )


def _require_faces(mesh: Mesh, cause: str) -> None:
    if not len(mesh.faces):
        raise InputError(cause)


def _gpis_on_one_worker(
    workers: Workers, scan: Levelled, *, progress: Progress, **options: Any
) -> Estimate:
    """One field spans the scan, so there are no tiles to share out."""
    [(_, answer)] = workers.map(_fit_field, options, [scan])
    return answer(progress)


def _fit_field(options: dict[str, Any], scan: Levelled, progress: Progress) -> Estimate:
    from amodal import gpis

    estimator: Estimator = gpis.estimate
    return estimator(scan, **options, progress=progress)


def _floor(scan: Scan, part: Levelled, settings: Settings) -> float | None:
    """Within a region the floor looks like any underside, so the whole scan is asked."""
    whole = part if settings.region is None else level(scan, settings.units, settings.up)
    if whole.findings.floor is None:
        return None
    on_floor = whole.frame.to_scan(np.array([0, 0, whole.findings.floor]))
    return float(part.frame.to_level(on_floor)[2])


def _choose_method(settings: Settings, scan: Levelled) -> tuple[Literal["cgca", "gpis"], str]:
    if settings.method != "auto":
        return settings.method, "it was asked for"
    from amodal.cgca.resolution import choose_voxel

    found = scan.findings
    is_free = settings.model is None and settings.voxel == "auto"
    if is_free and max(found.extent) < FEWEST_VOXELS * choose_voxel(found):
        return "gpis", "the scan is too small and sparse for cgca's voxels"
    return "cgca", "it is the default"
