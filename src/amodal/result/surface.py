"""A completed mesh as users get it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import trimesh

SEEN_COLOR = (220, 215, 205)  # for scans that have no colours of their own
GUESS_COLOR = (64, 148, 250)  # a blue that few real rooms hold


class _Deferred:
    """A field that takes an array, or a function to make it when it is first read.

    Vertices in double precision add more than half to a mesh, and most samples' are never read.
    """

    def __set__(self, surface: "Surface", value: np.ndarray | Callable[[], np.ndarray]) -> None:
        vars(surface)["vertices"] = value

    def __get__(self, surface: "Surface | None", _: type) -> np.ndarray:
        if surface is None:
            raise AttributeError("vertices")  # as for the class's other fields
        if callable(value := vars(surface)["vertices"]):
            value = vars(surface)["vertices"] = value()
        return value


@dataclass(frozen=True, eq=False, repr=False)
class Surface:
    """One completion, in the scan's own frame and units, with one sheet for each surface."""

    vertices: np.ndarray
    """(n, 3) float64."""
    faces: np.ndarray
    """(m, 3) int32, wound to face open air."""
    confidence: np.ndarray
    """(n,) float32: the chance that the true surface lies within the result's tolerance."""
    observed: np.ndarray
    """(n,) bool: the scan saw this vertex."""
    colors: np.ndarray
    """(n, 3) uint8: the scan's colour, or grey, where observed; blue where guessed."""

    def __repr__(self) -> str:
        return f"Surface({len(self.vertices):,} vertices, {len(self.faces):,} faces)"

    def to_trimesh(self) -> "trimesh.Trimesh":
        """A copy with vertex colours, and `confidence` and `observed` as vertex attributes."""
        import trimesh

        return trimesh.Trimesh(
            self.vertices.copy(),
            self.faces.copy(),
            vertex_colors=self.colors.copy(),
            vertex_attributes={
                "confidence": self.confidence.copy(),
                "observed": self.observed.astype(np.uint8),
            },
            process=False,
        )


Surface.vertices = _Deferred()  # type: ignore[assignment]  # to its users it is a plain array
