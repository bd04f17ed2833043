"""Cutting a large scan into overlapping tiles, and joining their meshes again."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from amodal.result.editing import keep_faces
from amodal.result.estimate import Mesh

# Voxels round a tile's core. What lies farther off could still sway a network, but hardly does.
HALO = 24
PLANNED_HALO = 16  # for a chain that reads a plan, which has done the looking across gaps
_WELD = 0.1  # voxels between two tiles' copies of one vertex, at most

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

    def halves(self, stride: int) -> tuple["Tile", ...]:
        """Cut across the core's longest side. There are none once they would be mostly halo."""
        halo, lengths = _rounded(HALO, stride), [side.stop - side.start for side in self.core]
        axis = int(np.argmax(lengths))
        if lengths[axis] <= 2 * halo:
            return ()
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
    for side in wanted.shape:
        count = 1 if side <= longest else -(-side // (longest - 2 * HALO))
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


def _rounded(halo: int, stride: int) -> int:
    return -(-halo // stride) * stride


def within(places: np.ndarray, box: Box) -> np.ndarray:
    """Which places, in voxels, lie in a box."""
    inside = np.ones(len(places), bool)
    for column, side in zip(places.T, box, strict=True):
        inside &= (column >= side.start) & (column < side.stop)
    return inside


def cut(mesh: Mesh, tile: Tile) -> Mesh:
    """The faces that a tile answers for."""
    if tile.alone:
        return mesh
    middles = mesh.vertices.take(mesh.faces.T, axis=0).mean(axis=0)
    # A plane on a tile's very side would be shared out by rounding, so the cut is set off.
    return keep_faces(mesh, within(middles + np.float32(0.27), tile.core))


def join(parts: Sequence[Mesh], tiles: Sequence[Tile]) -> Mesh:
    """One mesh from what was cut from each tile, all in the whole scan's voxels.

    It goes part by part, since every copy of a building's mesh takes hundreds of megabytes.
    """
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    stand_in, used = _weld(parts, tiles, starts), np.zeros(starts[-1], bool)
    faces, count = np.empty((sum(len(part.faces) for part in parts), 3), np.int32), 0
    for part, start in zip(parts, starts, strict=False):
        a, b, c = (welded := stand_in[start:].take(part.faces)).T
        welded = welded.compress((a != b) & (b != c) & (c != a), axis=0)
        used[welded] = True
        faces[count : count + len(welded)] = welded
        count += len(welded)
    renumbered = np.cumsum(used, dtype=np.int32) - 1
    for block in np.array_split(faces[:count], len(parts)):
        block[:] = renumbered.take(block)
    kept = list(zip(parts, np.split(used, starts[1:-1]), strict=True))
    vertices = np.concatenate([part.vertices.compress(own, axis=0) for part, own in kept])
    return Mesh(vertices, faces[:count], np.concatenate([p.confidence[own] for p, own in kept]))


def _weld(parts: Sequence[Mesh], tiles: Sequence[Tile], starts: np.ndarray) -> np.ndarray:
    """For each of all the vertices, its copy in the earliest tile that has one."""
    rims = [
        np.flatnonzero(~within(part.vertices, tile.inland))
        for part, tile in zip(parts, tiles, strict=True)
    ]
    places = np.concatenate([part.vertices[rim] for part, rim in zip(parts, rims, strict=True)])
    owners = np.repeat(np.arange(len(parts)), [len(rim) for rim in rims])
    pairs = KDTree(places, balanced_tree=False).query_pairs(_WELD, output_type="ndarray")
    earlier, later = pairs[owners[pairs[:, 0]] != owners[pairs[:, 1]]].T
    order = np.lexsort((earlier, np.linalg.norm(places[earlier] - places[later], axis=1)))
    merged, nearest = np.unique(later[order], return_index=True)
    copies = np.arange(len(places))
    copies[merged] = earlier[order[nearest]]
    while (copies != copies[copies]).any():  # at a corner, a copy has a copy of its own
        copies = copies[copies]
    numbers = np.concatenate(rims) + starts[owners]
    stand_in = np.arange(starts[-1], dtype=np.int32)
    stand_in[numbers] = numbers[copies]
    return stand_in
