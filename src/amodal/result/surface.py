"""A completed mesh as users get it."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from amodal.geometry.mesh import mesh_normals

if TYPE_CHECKING:
    import trimesh

SEEN_COLOR = (220, 215, 205)  # for scans that have no colours of their own
GUESS_COLOR = (64, 148, 250)  # a blue that few real rooms hold

Lazy = np.ndarray | Callable[[], np.ndarray]  # or a function to make it when it is first read


class Surface:
    """One completion, in the scan's own frame and units, with one sheet for each surface."""

    __slots__ = ("__dict__", "__weakref__", "_spread", "_vertices")  # so `vars` has only arrays
    _vertices: Lazy
    _spread: Lazy | None

    faces: np.ndarray
    """(m, 3) int32, wound to face free space."""
    confidence: np.ndarray
    """(n,) float32: the probability that the true surface lies within the result's tolerance."""
    observed: np.ndarray
    """(n,) bool: the scan saw this vertex."""
    colors: np.ndarray
    """(n, 3) uint8: the scan's colour, or grey, where observed; blue where guessed."""

    def __init__(
        self,
        vertices: Lazy,
        faces: np.ndarray,
        confidence: np.ndarray,
        observed: np.ndarray,
        colors: np.ndarray,
        spread: Lazy | None = None,
    ) -> None:
        object.__setattr__(self, "_vertices", vertices)
        object.__setattr__(self, "_spread", spread)
        vars(self).update(faces=faces, confidence=confidence, observed=observed, colors=colors)

    @cached_property
    def vertices(self) -> np.ndarray:
        """(n, 3) float64."""
        # In double precision they add more than half to a mesh, and most samples' are never read.
        return _made(self._vertices)

    @cached_property
    def spread(self) -> np.ndarray:
        """(n,) float32: the mean distance to the other completions, or zero if there are none."""
        if self._spread is None:
            return np.zeros(len(self.confidence), np.float32)
        return _made(self._spread)

    @cached_property
    def normals(self) -> np.ndarray:
        """(n, 3) float32 unit vectors towards free space: the faces' mean, weighted by area."""
        of_faces, of_vertices = mesh_normals(self.vertices, self.faces)
        # Where faces cancel, one of them stands in; and where none has an area, any direction.
        undefined = np.linalg.norm(of_vertices, axis=1) < 0.999
        of_vertices[undefined] = 0, 0, 1
        sound = np.linalg.norm(of_faces, axis=1) >= 0.999
        face, corner = np.nonzero(undefined[self.faces] & sound[:, None])
        of_vertices[self.faces[face, corner]] = of_faces[face]
        return of_vertices

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set {name!r}: a Surface is read-only")

    def __reduce__(self) -> tuple[object, ...]:
        arrays = self.faces, self.confidence, self.observed, self.colors
        return Surface, (self._vertices, *arrays, self._spread), vars(self)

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


def _made(value: Lazy) -> np.ndarray:
    return value() if callable(value) else value
