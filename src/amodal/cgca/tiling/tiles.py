"""Cutting a large scan into overlapping tiles."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

# Voxels round a tile's core. What lies farther off could still sway a network, but hardly does.
HALO = 24
PLANNED_HALO = 12  # for a chain that reads a plan, which has done the looking across gaps
_WORTH_A_CUT = 0.95  # the share of a tile's voxels that its two parts may read
_STOREY = 80  # voxels of height

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Tile:
    core: Box  # what the tile answers for
    whole: Box  # what it reads

    @property
    def corner(self) -> np.ndarray:
        return np.array([side.start for side in self.whole], np.float32)

    @property
    def inner(self) -> Box:
        """The core, counted from the corner."""
        return self.inside(self).core

    @property
    def inland(self) -> Box:
        """The core without its rim, where other tiles' meshes end."""
        return tuple(slice(side.start + 2, side.stop - 2) for side in self.core)

    def inside(self, outer: "Tile") -> "Tile":
        """This tile, counted from another's corner."""

        def shifted(box: Box) -> Box:
            pairs = zip(box, outer.whole, strict=True)
            return tuple(slice(own.start - by.start, own.stop - by.start) for own, by in pairs)

        return Tile(shifted(self.core), shifted(self.whole))

    @property
    def alone(self) -> bool:
        """It shares nothing with another tile."""
        return self.core == self.whole

    def halves(self, stride: int, halo: int) -> tuple["Tile", ...]:
        """Cut across the core's longest side. There are none once they would be mostly halo."""
        lengths = [side.stop - side.start for side in self.core]
        axis = int(np.argmax(lengths))
        if lengths[axis] <= 2 * _rounded(HALO, stride):
            return ()
        halo = _rounded(min(halo, lengths[axis] // 4), stride)  # or a half would be no smaller
        core, whole = self.core[axis], self.whole[axis]
        middle = core.start + lengths[axis] // (2 * stride) * stride

        def narrowed(box: Box, start: int, stop: int) -> Box:
            return (*box[:axis], slice(start, stop), *box[axis + 1 :])

        return tuple(
            Tile(
                narrowed(self.core, low, high),
                narrowed(self.whole, max(low - halo, whole.start), min(high + halo, whole.stop)),
            )
            for low, high in [(core.start, middle), (middle, core.stop)]
        )


def cover(wanted: np.ndarray, longest: int, stride: int, halo: int = HALO) -> Iterator[Tile]:
    """Tiles for a mask's true voxels, about `longest` at most, on multiples of `stride`."""
    halo = _rounded(halo, stride)
    spans = []
    for side, count in zip(wanted.shape, _counts(wanted.shape, longest, halo), strict=True):
        cuts = [side // stride * index // count * stride for index in range(count + 1)]
        spans.append(list(itertools.starmap(slice, itertools.pairwise(cuts))))
    for box in itertools.product(*spans):
        if not wanted[box].any():
            continue
        core, whole = [], []
        for axis, span in enumerate(box):
            used = np.flatnonzero(wanted[box].any(tuple({0, 1, 2} - {axis}))) + span.start
            low, high = int(used[0]) // stride * stride, (int(used[-1]) // stride + 1) * stride
            core.append(slice(low, high))
            whole.append(slice(max(low - halo, 0), min(high + halo, wanted.shape[axis])))
        yield Tile(tuple(core), tuple(whole))


def cover_tightly(wanted: np.ndarray, stride: int) -> list[Tile]:
    """Tiles for a mask that fills little of its box, with halos of one stride.

    As in a k-d tree, a tile is cut in two wherever that saves the most, for as long as that pays.
    """
    x, y, z = (side // stride for side in wanted.shape)
    blocks = np.argwhere(wanted.reshape(x, stride, y, stride, z, stride).any(axis=(1, 3, 5)))
    lowest, highest = blocks.min(axis=0), blocks.max(axis=0) + 1

    def read(part: np.ndarray) -> np.ndarray:
        return np.clip([part.min(axis=0) - 1, part.max(axis=0) + 2], lowest, highest)

    def cost(*parts: np.ndarray) -> int:
        return sum(int(np.diff(read(part), axis=0).prod()) for part in parts)

    def box(low: np.ndarray, high: np.ndarray) -> Box:
        return tuple(map(slice, (stride * low).tolist(), (stride * high).tolist()))

    def tiles(part: np.ndarray) -> list[Tile]:
        cuts = ((part[own < at], part[own >= at]) for own in part.T for at in np.unique(own)[1:])
        halves = min(cuts, key=lambda halves: cost(*halves), default=(part,))
        if cost(*halves) < _WORTH_A_CUT * cost(part):
            return [tile for half in halves for tile in tiles(half)]
        return [Tile(box(part.min(axis=0), part.max(axis=0) + 1), box(*read(part)))]

    return tiles(blocks)


def _counts(shape: tuple[int, ...], longest: int, halo: int) -> list[int]:
    """Tiles along each axis. Those of a tall scan hold no more voxels than those of one storey."""
    sides = np.array(shape)
    counts = np.where(sides <= longest, 1, -(-sides // (longest - 2 * halo)))
    while np.prod(sides / counts + halo * np.minimum(counts - 1, 2)) > longest**2 * _STOREY:
        if (sides / counts).max() <= 2 * halo:
            break
        counts[np.argmax(sides / counts)] += 1
    return counts.tolist()


def _rounded(halo: int, stride: int) -> int:
    return -(-halo // stride) * stride


def in_box(positions: np.ndarray, box: Box) -> np.ndarray:
    """Which positions, in voxels, lie in a box."""
    inside = np.ones(len(positions), bool)
    for column, side in zip(positions.T, box, strict=True):
        inside &= (column >= side.start) & (column < side.stop)
    return inside
