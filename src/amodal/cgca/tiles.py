"""Cutting a large scan into overlapping tiles, and joining their meshes again."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from amodal.result.editing import keep_faces
from amodal.result.estimate import Mesh

HALO = 24  # voxels; what lies farther off could still sway a network, but hardly does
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
        pairs = zip(self.core, self.whole, strict=True)
        return tuple(slice(core.start - all_.start, core.stop - all_.start) for core, all_ in pairs)


def cover(wanted: np.ndarray, longest: int, stride: int) -> Iterator[Tile]:
    """Tiles for a mask's true voxels, about `longest` at most, on multiples of `stride`."""
    halo = -(-HALO // stride) * stride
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


def within(places: np.ndarray, box: Box) -> np.ndarray:
    """Which places, in voxels, lie in a box."""
    inside = np.ones(len(places), bool)
    for column, side in zip(places.T, box, strict=True):
        inside &= (column >= side.start) & (column < side.stop)
    return inside


def join(meshes: Sequence[Mesh], tiles: Sequence[Tile]) -> Mesh:
    """One mesh from each tile's own, all in the whole scan's voxels."""
    if len(meshes) == 1:
        return meshes[0]
    parts, rims = [], []
    for mesh, tile in zip(meshes, tiles, strict=True):
        middles = mesh.vertices.take(mesh.faces.T, axis=0).mean(axis=0)
        # A plane on a tile's very side would be shared out by rounding, so the cut is set off.
        part = keep_faces(mesh, within(middles + np.float32(0.27), tile.core))
        parts.append(part)
        inland = tuple(slice(side.start + 2, side.stop - 2) for side in tile.core)
        rims.append(~within(part.vertices, inland))
    counts = [len(part.vertices) for part in parts]
    starts = np.cumsum([0, *counts[:-1]], dtype=np.int32)
    vertices = np.concatenate([part.vertices for part in parts])
    faces = np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=True)])
    joined = Mesh(vertices, faces, np.concatenate([part.confidence for part in parts]))
    return _weld(joined, np.flatnonzero(np.concatenate(rims)), starts)


def _weld(mesh: Mesh, rim: np.ndarray, starts: np.ndarray) -> Mesh:
    """Replace each rim vertex by its copy in an earlier tile, if there is one."""
    stand_in = np.arange(len(mesh.vertices), dtype=np.int32)
    for low, high in itertools.pairwise([*np.searchsorted(rim, starts[1:]), len(rim)]):
        earlier, own = rim[:low], rim[low:high]
        tree = KDTree(mesh.vertices[earlier], balanced_tree=False)
        gaps, nearest = tree.query(mesh.vertices[own], distance_upper_bound=_WELD)
        stand_in[own[gaps < _WELD]] = stand_in[earlier[nearest[gaps < _WELD]]]
    faces = stand_in[mesh.faces]
    a, b, c = faces.T
    return keep_faces(Mesh(mesh.vertices, faces, mesh.confidence), (a != b) & (b != c) & (c != a))
