"""Everything that a result is made of."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from amodal.estimate import Estimate
from amodal.geometry.meshes.mesh import Mesh
from amodal.options import Colors
from amodal.result.omitted import Omitted
from amodal.result.original import Original
from amodal.scan import Levelled


@dataclass(frozen=True)
class Run:
    """How a result came about."""

    method: Literal["cgca", "gpis"]
    reason: str  # why that method
    tolerance: float  # metres
    seed: int
    model: str | None  # None for the shipped weights, and for GPIS
    region: tuple[float, ...] | None
    min_confidence: float
    max_faces: int | None
    seconds: float
    version: str  # of amodal
    watertight: bool = False
    fingerprint: str | None = None  # in a batch: of the scan, the settings and the program
    variety: float = 1.0
    keep_out: tuple[tuple[float, ...], ...] = ()  # boxes, like `region`
    voxel: float | None = None  # metres: the side of cGCA's finest
    # The defaults are what format version 1 did.
    colors: Colors = "guessed"
    simplify: float | Literal["auto"] = 0.0  # metres
    fill_only: bool = False


@dataclass(frozen=True)
class Record:
    """A scan and its estimate, both levelled. Surfaces, queries and files all derive from this."""

    scan: Levelled
    estimate: Estimate
    run: Run
    crs: tuple[tuple[int, bytes], ...] = ()
    inputs: tuple[Path, ...] = ()  # the files that were read, which are never overwritten
    omitted: Omitted = field(default_factory=Omitted)
    untrimmed: tuple[Mesh, ...] = ()  # the estimate's meshes, if options have since changed them
    original: Original | None = None  # with `fill_only`
    uniform_reach: bool = False  # from format version 1, whose `observed` ignored local spacing

    @property
    def completions(self) -> tuple[Mesh, ...]:
        """The best guess and the samples as the method made them, for queries to answer from."""
        return self.untrimmed or (self.estimate.best, *self.estimate.samples)
