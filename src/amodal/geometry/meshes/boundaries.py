"""A mesh's boundary: finding it, making it manifold, closing its small holes and smoothing it.

One quick pass finds the vertices on it, and all else works on the few faces round those.
"""

from dataclasses import replace

import numba
import numpy as np

from amodal.geometry.components import connected_components
from amodal.geometry.meshes.mesh import Mesh, drop_unused_vertices, mesh_normals
from amodal.geometry.points import edges
from amodal.geometry.voxel_grid import group_means

_LONGEST_HOLE = 400  # edges: closing one takes the square of this
_ROUNDS = 6  # of smoothing, which straighten steps about three edges long


def boundary_edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and end of each edge that no face runs back along."""
    on_boundary = _unbalanced(faces, int(faces.max(initial=-1)) + 1)
    starts, ends = edges(faces[faces_at(faces, on_boundary)])
    lone = (_twins(starts, ends) < 0) & on_boundary[starts] & on_boundary[ends]
    return starts[lone], ends[lone]


def faces_at(faces: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The rows of the faces that have a marked vertex."""
    corners = marked.take(faces)
    return np.flatnonzero(corners[:, 0] | corners[:, 1] | corners[:, 2])


def make_manifold(mesh: Mesh, suspects: np.ndarray | None = None) -> Mesh:
    """Give each fan of faces round a vertex its own copy of it (Guéziec et al. 2001).

    That mends a manifold mesh that has lost faces. If vertices were also merged, `suspects` masks
    them, and the faces that then run the same way along one edge are left out.
    """
    marked = _unbalanced(mesh.faces, len(mesh.vertices))
    if suspects is not None:
        rows = faces_at(mesh.faces, suspects)
        _, edge, uses = np.unique(_keys(*edges(mesh.faces[rows])), False, True, True)
        faces = np.delete(mesh.faces, rows[np.flatnonzero(uses[edge] > 1) // 3], axis=0)
        mesh, marked = replace(mesh, faces=faces), suspects | _unbalanced(faces, len(marked))
    rows = faces_at(mesh.faces, marked)
    corners, ends = edges(mesh.faces[rows])
    twins = _twins(corners, ends)
    paired = np.flatnonzero(twins >= 0)
    fans = connected_components(np.c_[paired, _following(twins[paired])], len(corners))
    owners = corners[np.unique(fans, return_index=True)[1]]
    extra = marked[owners]
    extra[np.unique(owners, return_index=True)[1]] = False
    numbers = np.where(extra, len(marked) + np.cumsum(extra) - 1, owners)
    faces, copied = mesh.faces.copy(), owners[extra]
    faces[rows] = numbers[fans].reshape(-1, 3)
    sources = np.r_[: len(marked), copied][drop_unused_vertices(faces, len(marked) + len(copied))]
    return Mesh(mesh.vertices.take(sources, axis=0), faces, mesh.confidence[sources])


def close_holes(mesh: Mesh, largest: float) -> Mesh:
    """Close each hole of a manifold mesh that triangles of this area in all can span."""
    starts, ends = boundary_edges(mesh.faces)
    if not len(starts):
        return mesh
    following = np.full(len(mesh.vertices), -1, np.int32)
    following[ends] = starts  # a patch runs against its hole's edges
    around = mesh.faces[faces_at(mesh.faces, following >= 0)]
    taken = np.sort(np.r_[_keys(*edges(around)), _keys(*edges(around)[::-1])])
    normals = mesh_normals(mesh.vertices, around)[1]
    patches = _clip_ears(mesh.vertices, normals, starts, following, taken, largest)
    return replace(mesh, faces=np.r_[mesh.faces, patches])


def smooth_boundary(mesh: Mesh) -> Mesh:
    """Smooth the boundary along itself. The vertices beside it give way."""
    starts, ends = boundary_edges(mesh.faces)
    vertices, on_boundary = mesh.vertices.copy(), np.zeros(len(mesh.vertices), bool)
    on_boundary[starts] = True
    laplacian_smooth(vertices, starts, ends, on_boundary, _ROUNDS)
    beside = np.zeros_like(on_boundary)
    beside[mesh.faces[faces_at(mesh.faces, on_boundary)]] = True
    beside &= ~on_boundary
    laplacian_smooth(vertices, *edges(mesh.faces[faces_at(mesh.faces, beside)]), beside, 2)
    return replace(mesh, vertices=vertices)


def laplacian_smooth(
    vertices: np.ndarray, starts: np.ndarray, ends: np.ndarray, free: np.ndarray, rounds: int
) -> None:
    """Move the free vertices, in place, halfway to their neighbours' mean in each round."""
    starts, ends = np.r_[starts, ends], np.r_[ends, starts]
    neighbours = ends[free[starts]]
    moved, owners = np.unique(starts[free[starts]], return_inverse=True)
    for _ in range(rounds):
        means = group_means(vertices[neighbours], owners, len(moved))
        vertices[moved] = (vertices[moved] + means) / 2


def _keys(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return starts.astype(np.int64) << 32 | ends


def _following(corners: np.ndarray) -> np.ndarray:
    """The next corner of the same face, when corners are counted through all faces."""
    return corners + np.where(corners % 3 == 2, -2, 1)


def _twins(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """For each edge, the one that runs back along it, or -1."""
    keys, wanted = _keys(starts, ends), _keys(ends, starts)
    order = np.argsort(keys)
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)


@numba.njit(cache=True, nogil=True)
def _unbalanced(faces: np.ndarray, count: int) -> np.ndarray:
    """Which vertices have edges out to other vertices than they have edges in from."""
    balance = np.zeros(count, np.int64)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        p, q, r = _scrambled(a), _scrambled(b), _scrambled(c)
        balance[a] += q - r
        balance[b] += r - p
        balance[c] += p - q
    return balance != 0


@numba.njit(cache=True, inline="always")
def _scrambled(vertex: int) -> np.int64:
    """Sums of these do not cancel by chance, as those of nearby indices would."""
    product = np.int64(vertex) * 0x2545F4914F6CDD1D
    return (product ^ (product >> 29)) * 0x2545F4914F6CDD1D


@numba.njit(cache=True, nogil=True)
def _clip_ears(
    vertices: np.ndarray,
    normals: np.ndarray,
    starts: np.ndarray,
    following: np.ndarray,
    taken: np.ndarray,
    largest: float,
) -> np.ndarray:
    """Triangles over the small loops, shortest diagonal first. `following` is used up."""
    patches, count = np.empty((len(starts), 3), np.int32), 0
    loop = np.empty(len(starts), np.int32)
    costs, areas = np.empty(len(starts)), np.empty(len(starts))
    for vertex in starts:
        size = 0
        while following[vertex] >= 0:
            loop[size], costs[size] = vertex, -1.0
            vertex = following[vertex]
            following[loop[size]] = -1
            size += 1
        first, area = count, 0.0
        while 3 <= size <= _LONGEST_HOLE and area <= largest:
            best = 0
            for at in range(size):
                if costs[at] < 0:
                    a, b, c = loop[(at - 1) % size], loop[at], loop[(at + 1) % size]
                    costs[at], areas[at] = _ear(vertices, normals, a, b, c)
                    if size > 3 and _holds(taken, np.int64(a) << 32 | c):
                        costs[at] = np.inf  # a third face on that edge
                best = at if costs[at] < costs[best] else best
            area += areas[best] if costs[best] < np.inf else np.inf
            for corner in range(3):
                patches[count, corner] = loop[(best + corner - 1) % size]
            costs[(best - 1) % size] = costs[(best + 1) % size] = -1.0
            count, size = count + 1, size - 1
            for at in range(best, size):
                loop[at], costs[at], areas[at] = loop[at + 1], costs[at + 1], areas[at + 1]
        if area > largest:
            count = first
    return patches[:count]


@numba.njit(cache=True, nogil=True)
def _ear(vertices: np.ndarray, normals: np.ndarray, a: int, b: int, c: int) -> tuple[float, float]:
    """A triangle's cost and area. One that folds back over the mesh comes last."""
    diagonal = square = facing = 0.0
    for axis in range(3):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        part = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
        part -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
        square += part * part
        facing += part * normals[b, axis]
        diagonal += (vertices[c, axis] - vertices[a, axis]) ** 2
    doubled = np.sqrt(square)
    return diagonal * (1.0 if facing > -0.5 * doubled else 100.0), doubled / 2


@numba.njit(cache=True, nogil=True)
def _holds(ordered: np.ndarray, key: int) -> bool:
    low, high = 0, len(ordered) - 1
    while low < high:  # numba's `searchsorted` takes seconds to compile
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < key else (low, middle)
    return ordered[low] == key
