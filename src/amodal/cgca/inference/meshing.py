"""From the decoder's vectors to a mesh with one sheet for each surface.

The fine cells that the surface passes through are wrapped in their outer faces, and the wrap is
pulled onto the surface. That keeps thin boards and legs, which marching cubes would miss. Where
the two sides of the wrap land on each other, the one that faces free space is kept.
"""

import itertools

import numba
import numpy as np
import torch

from amodal.cgca.inference.sheets import Sampler, tidy
from amodal.cgca.networks.autoencoder import Field

_BAND = 0.6  # fine cells: above a half, so that the cells this near a surface leave no gap in it
_FAR = 1.0  # fine cells: longer vectors are too rough to trust, where nearer ones exist
_CHUNK = 16_384  # queries decoded at once, which stay in cache


def extract(
    field: Field, parts: int, solid: Sampler, seen: Sampler
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices, in voxels, and triangles, with each voxel cut into `parts`³ fine cells.

    `solid` gives the probability that points are inside something, and `seen` whether the scan is
    near them. Components that the scan is nowhere near are left out.
    """
    cells = field.levels[0].grid.cells.cpu().numpy()
    if not len(cells):
        return np.empty((0, 3), np.float32), np.empty((0, 3), np.int32)
    low = cells.min(0) - 1
    cells = (cells - low).astype(np.int32)
    rows = np.full(cells.max(0) + 2, -1, np.int32)
    rows[tuple(cells.T)] = np.arange(len(cells))

    centres = (np.array(list(itertools.product(range(parts), repeat=3)), np.float32) + 0.5) / parts
    owners = np.arange(len(cells)).repeat(len(centres))
    vectors = _decode(field, owners, np.tile(centres, (len(cells), 1)))
    crossed = _crossed(cells, rows, centres, vectors.reshape(len(cells), -1, 3), parts)
    quads, owners, within = _wrap(cells, crossed, parts)
    corners = (cells + low).astype(np.float32).take(owners, axis=0) + within
    return tidy(corners + _decode(field, owners, within), quads, solid, seen)


def _decode(field: Field, rows: np.ndarray, within: np.ndarray) -> np.ndarray:
    device = field.levels[0].features.device
    size = _CHUNK if device.type == "cpu" else 64 * _CHUNK
    chunks = (torch.from_numpy(array).to(device).split(size) for array in (rows, within))
    return torch.cat([field(*chunk) for chunk in zip(*chunks, strict=True)]).cpu().numpy()


@numba.njit(cache=True, nogil=True)
def _crossed(
    cells: np.ndarray, rows: np.ndarray, centres: np.ndarray, vectors: np.ndarray, parts: int
) -> np.ndarray:
    """The fine cells near the surface, and those that their vectors land in."""
    nx, ny, nz = rows.shape
    crossed = np.zeros((nx * parts, ny * parts, nz * parts), np.bool_)
    fine = np.empty(3, np.int64)
    for row in range(len(cells)):
        for centre in range(len(centres)):
            vector = vectors[row, centre]
            length = parts * np.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2)
            if length < _BAND:
                for axis in range(3):
                    fine[axis] = int((cells[row, axis] + centres[centre, axis]) * parts)
                crossed[fine[0], fine[1], fine[2]] = True
            for axis in range(3):
                landing = min(max(centres[centre, axis] + vector[axis], -0.99), 1.99)
                fine[axis] = int((cells[row, axis] + landing) * parts)
            if rows[fine[0] // parts, fine[1] // parts, fine[2] // parts] < 0:
                for axis in range(3):  # the field is known only in occupied voxels
                    first = cells[row, axis] * parts
                    fine[axis] = min(max(fine[axis], first), first + parts - 1)
            elif length > _FAR:
                continue
            crossed[fine[0], fine[1], fine[2]] = True
    return crossed


# For each side of a cell: the step to its neighbour, then its corners, anticlockwise from outside.
_SIDES = np.array(
    [
        [(-1, 0, 0), (0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0)],
        [(1, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0, 1)],
        [(0, -1, 0), (0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)],
        [(0, 1, 0), (0, 1, 0), (0, 1, 1), (1, 1, 1), (1, 1, 0)],
        [(0, 0, -1), (0, 0, 0), (0, 1, 0), (1, 1, 0), (1, 0, 0)],
        [(0, 0, 1), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)],
    ]
)


@numba.njit(cache=True, nogil=True)
def _wrap(
    cells: np.ndarray, crossed: np.ndarray, parts: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outer faces of the crossed cells, and for each corner a voxel and its place in it."""
    # One more than each corner's index. Cells come in order of x, so one slab at a time will do.
    numbers = np.zeros((parts + 1, *crossed.shape[1:]), np.int32)
    quads = np.empty((6 * len(cells) * parts**3, 4), np.int32)
    owners = np.empty(len(cells) * (parts + 1) ** 3, np.int64)
    within = np.empty((len(owners), 3), np.float32)
    faces = corners = 0
    for row in range(len(cells)):
        x, y, z = cells[row, 0] * parts, cells[row, 1] * parts, cells[row, 2] * parts
        if row and cells[row, 0] != cells[row - 1, 0]:
            _move_on(numbers.reshape(parts + 1, -1), cells[row, 0] == cells[row - 1, 0] + 1)
        for i, j, k in np.ndindex(parts, parts, parts):
            if not crossed[x + i, y + j, z + k]:
                continue
            for side in range(6):
                step = _SIDES[side, 0]
                if crossed[x + i + step[0], y + j + step[1], z + k + step[2]]:
                    continue
                for corner in range(4):
                    step = _SIDES[side, 1 + corner]
                    a, b, c = i + step[0], j + step[1], k + step[2]
                    if not numbers[a, y + b, z + c]:
                        owners[corners] = row
                        within[corners, 0], within[corners, 1] = a / parts, b / parts
                        within[corners, 2] = c / parts  # whole rows take seconds to compile
                        corners += 1
                        numbers[a, y + b, z + c] = corners
                    quads[faces, corner] = numbers[a, y + b, z + c] - 1
                faces += 1
    return quads[:faces], owners[:corners], within[:corners]


@numba.njit(cache=True)
def _move_on(slab: np.ndarray, touching: bool) -> None:
    """Empty the slab's layers, but for the last, which is the first of a slab that touches it."""
    for place in range(slab.shape[1]):
        slab[0, place] = slab[-1, place] if touching else 0
    slab[1:] = 0
