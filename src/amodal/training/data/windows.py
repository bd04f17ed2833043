"""The boxes that are cut out of examples, mirrored and turned."""

from dataclasses import dataclass

import numpy as np

from amodal.training.data.examples import Example


@dataclass(frozen=True)
class Window:
    """A box of an example, mirrored in x and y as `mirrors` says, then x and y swapped or not."""

    corner: np.ndarray
    shape: np.ndarray  # before the swap
    mirrors: tuple[int, ...]
    swapped: bool

    @staticmethod
    def choose(example: Example, shape: tuple[int, ...], rng: np.random.Generator) -> "Window":
        swapped = bool(rng.integers(2))
        sides = np.array(shape)[[1, 0, 2] if swapped else [0, 1, 2]]
        on_furniture = rng.random() < 0.85
        centre = rng.choice(example.anchors if on_furniture else example.scan[0])
        corner = centre - sides // 2 + rng.integers(-4, 5, 3)
        # Slide the window back over the scene, so that little of it is spent on nothing.
        low, high = example.bounds
        slack = rng.integers(3, 10, 3)
        ends = np.sort([low - slack, high + slack - sides], axis=0)
        corner = np.clip(corner, *ends)
        return Window(corner, sides, tuple(np.flatnonzero(rng.integers(2, size=2))), swapped)

    @property
    def order(self) -> list[int]:
        return [1, 0, 2] if self.swapped else [0, 1, 2]

    def labels(self, whole: np.ndarray) -> np.ndarray:
        low = np.maximum(self.corner, 0)
        high = np.minimum(self.corner + self.shape, whole.shape)
        part = whole[tuple(map(slice, low, high))]
        padding = np.c_[low - self.corner, self.corner + self.shape - high]
        return np.flip(np.pad(part, padding, "edge"), self.mirrors).transpose(self.order)

    def voxels(self, cells: np.ndarray, octants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, cells = self._crop(cells, last=1)
        blocks = octants[rows].reshape(-1, 2, 2, 2, octants.shape[2])
        for axis in self.mirrors:
            blocks = np.flip(blocks, axis + 1)
            blocks[..., axis + 1] ^= 255
        if self.swapped:
            blocks = blocks.swapaxes(1, 2)[..., [0, 2, 1, *range(3, octants.shape[2])]]
        return cells.astype(np.int16), blocks.reshape(-1, *octants.shape[1:])

    def queries(self, queries: np.ndarray) -> np.ndarray:
        rows, positions = self._crop(queries[:, :3], last=0)
        vectors = queries[rows, 3:]
        vectors[:, self.mirrors] *= -1
        return np.hstack([positions, vectors[:, self.order], vectors[:, 3:]], dtype=np.float32)

    def _crop(self, positions: np.ndarray, last: int) -> tuple[np.ndarray, np.ndarray]:
        inside = np.ones(len(positions), bool)
        for axis, (low, side) in enumerate(
            zip(self.corner.tolist(), self.shape.tolist(), strict=True)
        ):
            inside &= (positions[:, axis] >= low) & (positions[:, axis] < low + side)
        rows = np.flatnonzero(inside)
        moved = positions[rows] - self.corner
        for axis in self.mirrors:
            moved[:, axis] = self.shape[axis] - last - moved[:, axis]
        return rows, moved[:, self.order]
