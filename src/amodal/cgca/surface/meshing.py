"""From the decoder's vectors to a manifold mesh that faces free space.

The fine cells that the surface passes through are wrapped by marching cubes (Lorensen and Cline
1987), which gives a closed manifold that holds even the thinnest board or leg. The side of the wrap
that faces a solid is cut off, and the rest is projected onto the surface.
"""

import itertools

import numba
import numpy as np
import torch

from amodal.cgca.networks.autoencoder import Field
from amodal.cgca.surface.denoising import denoise
from amodal.cgca.surface.sides import Sampler, open_side
from amodal.geometry.meshes.boundaries import close_holes, make_manifold, smooth_boundary
from amodal.geometry.meshes.marching_cubes import case_table
from amodal.geometry.meshes.mesh import Mesh, drop_unused_vertices, mesh_normals

LARGEST_HOLE = 12.0  # square voxels: a smaller hole is a slip of the model's, not an opening
_BAND = 0.6  # fine cells: above a half, so that the cells this near a surface leave no gap in it
_FAR = 1.0  # fine cells: longer vectors are too rough to trust, where nearer ones exist
_SKIN = 0.03  # voxels that each side of a two-sided sheet stays off it, lest they cross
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
    vectors = vectors.reshape(len(cells), -1, 3)
    crossed = _crossed(cells, rows, centres, vectors, parts)
    crossings, faces = _march(crossed, *_cubes(crossed), case_table(3))
    owners, within, wrap, feet = _locate(crossings, crossed, rows, vectors, parts)
    corner = low.astype(np.float32)
    wrap += corner
    faces, two_sided = open_side(feet + corner, mesh_normals(wrap, faces)[1], faces, solid, seen)
    if not len(faces):
        return np.empty((0, 3), np.float32), faces

    used = np.flatnonzero(drop_unused_vertices(faces, len(wrap)))
    vertices = wrap.take(used, axis=0) + _decode(field, owners[used], within.take(used, axis=0))
    vertices, normals = denoise(vertices, faces)
    vertices += _SKIN * two_sided[used, None] * normals
    mesh = make_manifold(Mesh(vertices, faces, np.empty(len(vertices), np.float32)))
    mesh = smooth_boundary(close_holes(mesh, LARGEST_HOLE))
    return mesh.vertices, mesh.faces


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


def _cubes(crossed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the cubes that the wrap passes through, and their cases."""
    cases, (_, ny, nz) = (~crossed).view(np.uint8).ravel(), crossed.shape
    for stride, weight in ((ny * nz, 2), (nz, 4), (1, 16)):  # the grid's rim is never crossed
        cases = cases[:-stride] + cases[stride:] * np.uint8(weight)
    cubes = np.flatnonzero(cases + np.uint8(1) > 1)  # neither 0 nor 255
    return cubes, cases[cubes]


@numba.njit(cache=True, nogil=True)
def _march(
    crossed: np.ndarray, cubes: np.ndarray, cases: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's grid edge, as 4 × its lower cell + its axis, and triangles that face out."""
    _, ny, nz = crossed.shape
    offsets = np.empty(32, np.int64)
    for edge in range(32):
        offsets[edge] = 4 * ((edge >> 2 & 1) * ny * nz + (edge >> 3 & 1) * nz + (edge >> 4))
        offsets[edge] += edge & 3
    # Cubes come in order of x, so two slabs' edges are all that need to be remembered.
    size = 1
    while size < 4 * (ny * nz + nz + 2):
        size *= 2
    numbers, faces = np.zeros(size, np.int32), np.empty((5 * len(cubes), 3), np.int32)
    crossings, vertices, count = np.empty(3 * len(cubes) + 1, np.int64), 0, 0
    crossings[0] = -1
    for cube in range(len(cubes)):
        for row in range(5):
            if table[cases[cube], row, 0] < 0:
                break
            for corner in range(3):
                edge = 4 * cubes[cube] + offsets[table[cases[cube], row, corner]]
                if crossings[numbers[edge & size - 1]] != edge:
                    crossings[vertices], numbers[edge & size - 1] = edge, vertices
                    vertices += 1
                faces[count, 2 - corner] = numbers[edge & size - 1]
            count += 1
    return crossings[:vertices], faces[:count]


@numba.njit(cache=True, nogil=True)
def _locate(
    crossings: np.ndarray, crossed: np.ndarray, rows: np.ndarray, vectors: np.ndarray, parts: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each vertex's voxel, its position in that and in the grid, and its cell's surface point."""
    _, ny, nz = crossed.shape
    owners, fine = np.empty(len(crossings), np.int64), np.empty(3, np.int64)
    within = np.empty((len(crossings), 3), np.float32)
    wrap, feet = np.empty_like(within), np.empty_like(within)
    for vertex in range(len(crossings)):
        cell, along, step = crossings[vertex] >> 2, crossings[vertex] & 3, 0.5
        fine[0], fine[1], fine[2] = cell // (ny * nz), cell // nz % ny, cell % nz
        if not crossed[fine[0], fine[1], fine[2]]:
            fine[along], step = fine[along] + 1, -0.5
        owner = owners[vertex] = rows[fine[0] // parts, fine[1] // parts, fine[2] // parts]
        centre = (fine[0] % parts * parts + fine[1] % parts) * parts + fine[2] % parts
        for axis in range(3):
            position = fine[axis] + 0.5 + (step if axis == along else 0.0)
            wrap[vertex, axis] = position / parts
            within[vertex, axis] = position / parts - fine[axis] // parts
            feet[vertex, axis] = (fine[axis] + 0.5) / parts + vectors[owner, centre, axis]
    return owners, within, wrap, feet
