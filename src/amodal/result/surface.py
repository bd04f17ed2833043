"""A completed mesh as users get it."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from amodal.geometry.meshes.mesh import mesh_normals

if TYPE_CHECKING:
    import trimesh

    from amodal.result.original import Original

SEEN_COLOR = (220, 215, 205)  # for scans that have no colours of their own
GUESS_COLOR = (64, 148, 250)  # a blue that few real rooms hold

Lazy = np.ndarray | Callable[[], np.ndarray]  # or a function to make it when it is first read


@dataclass(frozen=True, eq=False)
class Texture:
    """An image, and a surface's vertices over again, split where the image has a seam."""

    image: Image.Image
    uv: np.ndarray
    """(k, 2) float32, from the image's top left corner."""
    faces: np.ndarray
    """(m, 3) int32: the surface's faces, as rows of `uv`."""
    sources: np.ndarray
    """(k,): the surface's vertex for each row of `uv`."""

    @property
    def uv_upwards(self) -> np.ndarray:
        """From the bottom left corner, as OBJ and trimesh have them."""
        return self.uv * [1, -1] + [0, 1]

    def jpeg(self) -> bytes:
        packed = io.BytesIO()
        self.image.save(packed, "JPEG", quality=92, subsampling=0)
        return packed.getvalue()


class Surface:
    """One completion, in the scan's own frame and units, with one sheet for each surface."""

    # Slots, so that `vars` has only what has been made.
    __slots__ = ("__dict__", "__weakref__", "_spread", "_texture", "_vertices", "original")
    _vertices: Lazy
    _spread: Lazy | None
    _texture: Callable[[], Texture | None] | None
    original: "Original | None"  # with `fill_only`: the input, which the arrays begin with

    faces: np.ndarray
    """(m, 3) int32, wound to face free space."""
    confidence: np.ndarray
    """(n,) float32: the probability that the true surface lies within the result's tolerance."""
    observed: np.ndarray
    """(n,) bool: the scan saw this vertex."""
    colors: np.ndarray
    """(n, 3) uint8: by default the scan's colours, carried into guessed surface; or grey."""

    def __init__(
        self,
        vertices: Lazy,
        faces: np.ndarray,
        confidence: np.ndarray,
        observed: np.ndarray,
        colors: np.ndarray,
        spread: Lazy | None = None,
        texture: Callable[[], Texture | None] | None = None,
        original: "Original | None" = None,
    ) -> None:
        object.__setattr__(self, "_texture", texture)
        object.__setattr__(self, "original", original)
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
        if self.original is not None and (own := self.original.normals) is not None:
            of_vertices[: len(own)] = np.where(np.isnan(own), of_vertices[: len(own)], own)
        return of_vertices

    @cached_property
    def texture(self) -> Texture | None:
        """The scan's colours in full detail, if it has any and `colors` is "natural"."""
        return self._texture() if self._texture else None

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set {name!r}: a Surface is read-only")

    def __reduce__(self) -> tuple[object, ...]:
        arrays = self.faces, self.confidence, self.observed, self.colors
        lazy = self._spread, self._texture
        return Surface, (self._vertices, *arrays, *lazy, self.original), vars(self)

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
