"""What a method hands back: surfaces and fields in the levelled frame, in metres."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import ndimage

from amodal._util.workers import Progress
from amodal.geometry.meshes.mesh import Mesh
from amodal.scan import Levelled

PointTest = Callable[[np.ndarray], np.ndarray]  # from (n, 3) points to (n,) bool


@dataclass(frozen=True)
class Volume:
    """Probabilities on a regular grid, trilinear between its nodes and zero beyond them."""

    origin: np.ndarray  # (3,) position of node [0, 0, 0]
    spacing: float
    surface: np.ndarray  # (x, y, z) float16: a true surface lies within the tolerance
    inside: np.ndarray  # (x, y, z) float16: within a solid, or behind a wall or floor
    known: np.ndarray  # (x, y, z) bool: near enough to the scan for the method to judge

    def at(self, field: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Values of a field on this grid: float32 is interpolated, and bool read at the nearest."""
        nodes = (queries - self.origin) / self.spacing
        return ndimage.map_coordinates(field, nodes.T, order=int(field.dtype != bool))


@dataclass(frozen=True)
class Estimate:
    """One method's answer for one scan."""

    best: Mesh
    samples: tuple[Mesh, ...]
    volume: Volume
    cell: float  # the finest detail that the meshes can hold
    notes: tuple[str, ...] = ()  # what the method repaired or left out, for the user
    # If asked for: of the best guess and then each sample, (n, 3) voxel centres after each step.
    steps: tuple[tuple[np.ndarray, ...], ...] = ()


class Estimator(Protocol):
    """A method: `cgca.estimate` or `gpis.estimate`. Each may take options of its own too."""

    def __call__(
        self,
        scan: Levelled,
        *,
        samples: int,
        seed: int,
        tolerance: float,
        variety: float,
        progress: Progress,
    ) -> Estimate: ...
