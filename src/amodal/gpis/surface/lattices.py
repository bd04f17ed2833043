"""Smooth functions, evaluated at the nodes of a lattice and interpolated between them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from amodal.geometry.key_table import Memo
from amodal.geometry.meshes.marching_cubes import Field
from amodal.geometry.voxel_keys import cells_of, key_strides, keys_of

CORNERS = np.argwhere(np.ones((2, 2, 2))) @ key_strides()


class LazyLattice:
    """A function with values (n, c), asked once about each node that a query needs."""

    def __init__(self, function: Field, cell: float) -> None:
        self.cell = cell
        self._nodes = nodes = Memo(lambda keys: function(cells_of(keys) * cell).astype(np.float32))

        def corners(keys: np.ndarray) -> np.ndarray:
            values = nodes((keys[:, None] + CORNERS).ravel())
            return values.reshape(len(keys), 2, 2, 2, values.shape[1])

        self._cells = Memo(corners)

    def at_nodes(self, queries: np.ndarray) -> np.ndarray:
        return self._nodes(keys_of(queries / self.cell + 0.5))

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        return _multilinear(*self._corners(queries)).T

    def slope(self, queries: np.ndarray) -> np.ndarray:
        """The length of the first column's gradient."""
        corners, within = self._corners(queries)
        rises = [
            _multilinear(np.diff(corners[..., 0, :], axis=a).squeeze(a), np.delete(within, a, 0))
            for a in range(3)
        ]
        return np.linalg.norm(rises, axis=0) / self.cell

    def _corners(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values (2, 2, 2, c, n), and where in its cell each query lies (3, n)."""
        scaled = queries / self.cell
        corners = np.moveaxis(self._cells(keys_of(scaled)), 0, -1)
        return np.ascontiguousarray(corners), (scaled - np.floor(scaled)).T.astype(np.float32, "C")


def _multilinear(corners: np.ndarray, within: np.ndarray) -> np.ndarray:
    for share in within:
        corners = corners[0] + share * (corners[1] - corners[0])
    return corners


@dataclass(frozen=True)
class DenseLattice:
    """A dense lattice."""

    origin: np.ndarray
    spacing: float
    shape: tuple[int, ...]

    def every(self, stride: int) -> "DenseLattice":
        shape = tuple((count - 1) // stride + 1 for count in self.shape)
        return DenseLattice(self.origin, stride * self.spacing, shape)

    def nodes(self, wanted: np.ndarray | None = None) -> np.ndarray:
        wanted = np.ones(self.shape, bool) if wanted is None else wanted
        return self.origin + self.spacing * np.argwhere(wanted)

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """Flat indices."""
        steps = np.rint((queries - self.origin) / self.spacing).astype(int)
        return np.ravel_multi_index(tuple(steps.T), self.shape, mode="clip")

    def around(self, queries: np.ndarray, steps: int) -> np.ndarray:
        """Which nodes are within so many steps, along each axis, of one nearest to a query."""
        marked = np.zeros(self.shape, bool)
        marked.put(self.nearest(queries), True)
        return ndimage.maximum_filter(marked, 2 * steps + 1)

    def at(self, values: np.ndarray, queries: np.ndarray) -> np.ndarray:
        steps = (queries - self.origin).T / self.spacing
        return ndimage.map_coordinates(values, steps, order=1, mode="nearest")


def refined(values: np.ndarray, stride: int, smooth: bool = False) -> np.ndarray:
    """A grid at `stride` times the resolution: trilinear, or by a quadratic B-spline."""
    for axis, count in enumerate(values.shape):
        apart = np.abs(np.arange(stride * (count - 1) + 1)[:, None] / stride - np.arange(count))
        weights = (1 - apart).clip(0)
        if smooth:
            weights = np.where(apart < 0.5, 0.75 - apart**2, (1.5 - apart).clip(0) ** 2 / 2)
        values = np.tensordot(weights.astype(np.float32), values.astype(np.float32), (1, axis))
        values = np.moveaxis(values, 0, axis)
    return np.ascontiguousarray(values)
