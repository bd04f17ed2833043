"""Cutting a large scan into overlapping tiles, and joining their meshes again."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numba
import numpy as np
from scipy.spatial import KDTree

from amodal.result.estimate import Mesh

# Voxels round a tile's core. What lies farther off could still sway a network, but hardly does.
HALO = 24
PLANNED_HALO = 12  # for a chain that reads a plan, which has done the looking across gaps
_STOREY = 80  # voxels of height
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
    # A plane on a tile's very side would be shared out by rounding, so the cut is set off.
    box = np.array([(side.start, side.stop) for side in tile.core]) - 0.27
    used, faces = _faces_in(mesh.vertices, mesh.faces, box)
    return Mesh(mesh.vertices.compress(used, axis=0), faces, mesh.confidence[used])


@numba.njit(cache=True, nogil=True)
def _faces_in(
    vertices: np.ndarray, faces: np.ndarray, box: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices of the faces whose middles lie in a (3, 2) box, and those faces, renumbered."""
    used, kept, count = np.zeros(len(vertices), np.bool_), np.empty_like(faces), 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        inside = True
        for axis in range(3):
            middle = (vertices[a, axis] + vertices[b, axis] + vertices[c, axis]) / 3
            inside &= box[axis, 0] <= middle < box[axis, 1]
        if inside:
            used[a] = used[b] = used[c] = True
            kept[count, 0], kept[count, 1], kept[count, 2] = a, b, c
            count += 1
    numbers = np.cumsum(used) - 1
    for face in range(count):
        for corner in range(3):
            kept[face, corner] = numbers[kept[face, corner]]
    return used, kept[:count]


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
