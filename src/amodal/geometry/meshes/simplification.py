"""Simplification within an error, by half-edge collapse (Kobbelt, Campagna and Seidel 1998).

Each removed vertex stays attached to the face that now stands for it, and a collapse is made only
if every such vertex is still within its error. So the bound is on the largest error and holds for
attributes too, which a quadric's does not. The vertices that remain have not moved.
"""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from amodal.geometry.meshes.mesh import drop_unused_vertices
from amodal.geometry.vectors import Vector, inner, minus, plus_scaled, to_triangle, vector

MOST_FACES = 24  # about one vertex
TRIES = 3  # neighbours that a vertex may try to collapse into, the likeliest first
LEAST_COSINE = 0.7  # of the angle that a face may turn by
THINNEST = 0.04  # a new face's height over its longest side, unless it was thinner before
NONE = 2**32 - 1  # indices are unsigned, which spares numba its test for negative ones

# Nothing is allocated in these loops, so they need not count references to their arrays.
_FLAGS: dict[str, Any] = {"cache": True, "fastmath": True, "error_model": "numpy", "_nrt": False}
compiled, inlined = numba.njit(nogil=True, **_FLAGS), numba.njit(forceinline=True, **_FLAGS)


def simplify(
    vertices: np.ndarray,
    faces: np.ndarray,
    errors: np.ndarray,
    attributes: Sequence[np.ndarray],
    slack: Sequence[np.ndarray | float],
    longest: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Which vertices remain, and the faces over those. The topology does not change.

    errors: (n,) how far each vertex may lie from the new surface, and from the new boundary if it
        is on the old one. A vertex with a negative error stays.
    attributes: each (n,) values that are interpolated over faces.
    slack: for each of those, how far what is interpolated at a vertex may be from its own value.
        Half of its largest step to a neighbour is added, so a sharp border may move by that much.
    longest: no longer edge is made.
    """
    corners = np.zeros(
        (len(faces), 4), np.uint32
    )  # padded, since a shift is quicker than a division
    corners[:, :3] = faces
    rows = np.zeros((len(vertices), 4 + 2 * len(attributes)), np.float32)
    for number, column in enumerate([*vertices.T, errors, *attributes]):
        rows[:, number] = column
    _half_steps(rows, corners)
    for number, allowed in enumerate(slack, 4 + len(attributes)):
        rows[:, number] += allowed
    count = len(rows)
    lists = (np.full(size, NONE, np.uint32) for size in (count, corners.size, len(faces), count))
    _collapse_all(
        rows,
        corners.reshape(-1),
        tuple(lists),
        np.zeros(count, np.float32),
        np.zeros((3, count), np.int32),
        (np.empty((3, MOST_FACES + 1), np.uint32), np.empty((MOST_FACES + 1, 10))),
        np.empty((count, 2), np.uint32),
        float(longest),
    )
    faces = corners.compress(corners[:, 0] != NONE, axis=0)[:, :3].astype(np.int32, order="C")
    return drop_unused_vertices(faces, count), faces


@compiled
def _half_steps(rows: np.ndarray, faces: np.ndarray) -> None:
    """A row is a position, its error, its attributes and then their slack, which this sets."""
    channels = (rows.shape[1] - 4) // 2
    for face in range(len(faces)):
        for corner in range(3):
            a, b = faces[face, corner], faces[face, (corner + 1) % 3]
            for column in range(4, 4 + channels):
                half = abs(rows[a, column] - rows[b, column]) / 2
                rows[a, column + channels] = max(rows[a, column + channels], half)


# Linked lists: each vertex's corners, and each face's removed vertices.
Lists = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@compiled
def _collapse_all(
    rows: np.ndarray,
    corners: np.ndarray,
    lists: Lists,
    drift: np.ndarray,
    stamps: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    moves: np.ndarray,
    longest: float,
) -> None:
    """Sweeps in the mesh's own order, which keeps to the cache as a priority queue would not.

    A vertex that has taken in another waits for the next sweep, so the mesh coarsens evenly.
    `drift` bounds the distance from the old boundary of the boundary edge that leaves each vertex.
    """
    first_corner, next_corner, _, _ = lists
    due, resting, marks = stamps[0], stamps[1], stamps[2]
    fan, ring, befores, table = scratch[0][0], scratch[0][1], scratch[0][2], scratch[1]
    for corner in range(len(corners)):
        if corner & 3 != 3:
            owner = corners[corner]
            next_corner[corner], first_corner[owner] = first_corner[owner], corner
    sweep, collapses, mark = 0, len(rows), np.int64(0)  # a literal would compile `_links` twice
    while collapses > len(rows) // 2000:
        sweep, collapses = sweep + 1, 0
        for vertex in range(len(rows)):
            if due[vertex] < sweep - 1 or resting[vertex] == sweep or rows[vertex, 3] < 0:
                continue
            size = _gather(vertex, corners, first_corner, next_corner, fan, ring, befores)
            if size < 2:
                continue
            is_open = ring[size] != ring[0]
            normal = _rank(rows, vertex, ring, size, table)
            for _ in range(TRIES):
                slot = 0
                for other in range(size + is_open):
                    slot = other if table[other, 9] < table[slot, 9] else slot
                if table[slot, 9] >= 1e30:
                    break
                table[slot, 9], target, strayed = 1e30, ring[slot], 0.0
                if is_open:
                    start, end = vector(rows, ring[size]), vector(rows, ring[0])
                    off = to_triangle(vector(rows, vertex), start, end, end)
                    strayed = max(drift[vertex], drift[ring[size]]) + np.sqrt(inner(off, off))
                    if strayed > rows[vertex, 3]:
                        break
                if not _shape(rows, vertex, target, ring, size, normal, longest, table):
                    continue
                moved = _attach(rows, vertex, target, fan, ring, size, lists, table, moves)
                mark += 1
                if moved and _links(target, ring, size, corners, lists, marks, mark):
                    _collapse(vertex, target, fan, ring, size, corners, lists, moves[:moved])
                    if is_open:
                        drift[ring[size]] = strayed
                    for other in range(size + 1):
                        due[ring[other]] = sweep
                    resting[target], due[vertex] = sweep, -1
                    collapses += 1
                    break


@inlined
def _neighbours(corners: np.ndarray, corner: int) -> tuple[int, int]:
    """The vertices after and before a corner, in its face."""
    base, place = corner & ~3, corner & 3
    after, before = 0 if place == 2 else place + 1, 2 if place == 0 else place - 1
    return corners[np.uint32(base + after)], corners[np.uint32(base + before)]


@inlined
def _gather(
    vertex: int,
    corners: np.ndarray,
    first_corner: np.ndarray,
    next_corner: np.ndarray,
    fan: np.ndarray,
    ring: np.ndarray,
    befores: np.ndarray,
) -> int:
    """Put a vertex's corners in turn, so that fan[i] is in the face (vertex, ring[i], ring[i + 1]).

    Returns their number, or 0 unless they make one disc or half of one.
    """
    size, corner = 0, first_corner[vertex]
    while corner != NONE:
        if corners[corner] != NONE:
            if size == MOST_FACES:
                return 0
            ring[size], befores[size] = _neighbours(corners, corner)
            fan[size], size = corner, size + 1
        corner = next_corner[corner]
    found = 0
    for slot in range(size):  # on a boundary, begin with the face that follows no other
        follows = 0
        for other in range(size):
            follows += befores[other] == ring[slot]
        if follows > 1 or ring[slot] == vertex:
            return 0
        found = found if follows else slot
    for slot in range(size):
        if found == size:
            return 0
        fan[slot], fan[found] = fan[found], fan[slot]
        ring[slot], ring[found] = ring[found], ring[slot]
        befores[slot], befores[found] = befores[found], befores[slot]
        found = size
        for other in range(slot + 1, size):
            found = other if ring[other] == befores[slot] else found
    ring[size] = befores[max(size - 1, 0)]
    return size if size > 2 or ring[size] != ring[0] else 0


@inlined
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _rank(rows: np.ndarray, vertex: int, ring: np.ndarray, size: int, table: np.ndarray) -> Vector:
    """Put a cost for each neighbour in the table's last column, and return the vertex's normal.

    The cost is the volume that the faces would sweep, with a little for the edge's length.
    """
    here, normal, area = vector(rows, vertex), (0.0, 0.0, 0.0), 0.0
    for slot in range(size):
        a, b = minus(vector(rows, ring[slot]), here), minus(vector(rows, ring[slot + 1]), here)
        table[slot, 0], table[slot, 1], table[slot, 2] = of_face = _cross(a, b)
        normal, area = plus_scaled(normal, of_face, 1.0), area + inner(of_face, of_face)
    for slot in range(size + 1):
        edge = minus(vector(rows, ring[slot]), here)
        cost = 0.002 * area * inner(edge, edge)
        for face in range(size):
            cost += inner(edge, vector(table, face)) ** 2
        is_allowed = ring[size] == ring[0] or slot == 0 or slot == size
        table[slot, 9] = cost if is_allowed else 1e30
    return normal


@inlined
def _shape(
    rows: np.ndarray,
    vertex: int,
    target: int,
    ring: np.ndarray,
    size: int,
    normal: Vector,
    longest: float,
    table: np.ndarray,
) -> bool:
    """Whether the new faces are sound. Each gets its two barycentric gradients in the table."""
    tip = vector(rows, target)
    for slot in range(size):
        if ring[slot] == target or ring[slot + 1] == target:
            continue
        a, b = minus(vector(rows, ring[slot]), tip), minus(vector(rows, ring[slot + 1]), tip)
        new, old, side = _cross(a, b), vector(table, slot), minus(a, b)
        squared, reach = inner(new, new), max(inner(a, a), inner(b, b))
        if reach > longest**2 or squared <= 1e-12 * reach**2:
            return False
        thinnest = (THINNEST * max(reach, inner(side, side))) ** 2
        if squared < thinnest and (squared < inner(old, old) or 16 * squared < thinnest):
            return False
        if not (_agree(new, old) or _agree(new, normal)):
            return False
        along_a, along_b = _cross(b, new), _cross(new, a)
        for axis in range(3):
            table[slot, 3 + axis] = along_a[axis] / squared
            table[slot, 6 + axis] = along_b[axis] / squared
    return True


@inlined
def _agree(a: Vector, b: Vector) -> bool:
    product = inner(a, b)
    return product * abs(product) > LEAST_COSINE**2 * inner(a, a) * inner(b, b)


@inlined
def _attach(
    rows: np.ndarray,
    vertex: int,
    target: int,
    fan: np.ndarray,
    ring: np.ndarray,
    size: int,
    lists: Lists,
    table: np.ndarray,
    moves: np.ndarray,
) -> int:
    """List a new face for the vertex and for each point of its faces, and count them.

    Returns 0 as soon as one would be beyond its error.
    """
    _, _, first_point, next_point = lists
    count, slot = 0, np.int64(0)
    for source in range(size + 1):  # the vertex comes first, as the likeliest to fail
        point = first_point[fan[source - 1] >> 2] if source else vertex
        while point != NONE:
            slot = _place(rows, point, target, ring, size, table, slot)
            if slot == NONE:
                return 0
            moves[count, 0], moves[count, 1] = point, fan[slot] >> 2
            point, count = next_point[point], count + 1
    return count


@inlined
def _place(
    rows: np.ndarray,
    point: int,
    target: int,
    ring: np.ndarray,
    size: int,
    table: np.ndarray,
    trial: int,
) -> int:
    """The new face that a point lies over, searching from `trial`; or NONE if it is too far off."""
    tip, channels = vector(rows, target), (rows.shape[1] - 4) // 2
    offset = minus(vector(rows, point), tip)
    outside, s, t, slot = 1e30, 0.0, 0.0, trial
    for _ in range(size):
        if ring[trial] != target and ring[trial + 1] != target:
            u = inner(offset, (table[trial, 3], table[trial, 4], table[trial, 5]))
            v = inner(offset, (table[trial, 6], table[trial, 7], table[trial, 8]))
            beyond = max(-u, -v, u + v - 1)
            if beyond < outside:
                outside, s, t, slot = beyond, u, v, trial
                if outside <= 1e-4:
                    break
        trial = trial + 1 if trial + 1 < size else 0
    a, b = ring[slot], ring[slot + 1]
    gap = plus_scaled(offset, minus(vector(rows, a), tip), -s)
    gap = plus_scaled(gap, minus(vector(rows, b), tip), -t)
    if outside > 1e-4:  # beside the face, as beyond a crease
        gap = to_triangle(vector(rows, point), tip, vector(rows, a), vector(rows, b))
    if inner(gap, gap) > rows[point, 3] ** 2:
        return NONE
    for column in range(4, 4 + channels):
        value = (1 - s - t) * rows[target, column] + s * rows[a, column] + t * rows[b, column]
        if abs(value - rows[point, column]) > rows[point, column + channels]:
            return NONE
    return slot


@inlined
def _links(
    target: int,
    ring: np.ndarray,
    size: int,
    corners: np.ndarray,
    lists: Lists,
    marks: np.ndarray,
    mark: int,
) -> bool:
    """The link condition (Dey et al. 1999): the edge's ends share only its faces' third corners."""
    first_corner, next_corner, _, _ = lists
    faces, corner = 0, first_corner[target]
    while corner != NONE:
        if corners[corner] != NONE:
            after, before = _neighbours(corners, corner)
            marks[after], marks[before], faces = mark, mark, faces + 1
        corner = next_corner[corner]
    is_open, shared = ring[size] != ring[0], 0
    for slot in range(size + is_open):
        shared += marks[ring[slot]] == mark
    is_tetrahedron = not is_open and size == 3 and faces == 3
    return shared == 2 - is_open and not is_tetrahedron and faces + size - 4 <= MOST_FACES


@inlined
def _collapse(
    vertex: int,
    target: int,
    fan: np.ndarray,
    ring: np.ndarray,
    size: int,
    corners: np.ndarray,
    lists: Lists,
    moves: np.ndarray,
) -> None:
    """The corners of dead faces stay in their vertices' lists, marked as NONE."""
    first_corner, next_corner, first_point, next_point = lists
    for slot in range(size):
        corner, face = fan[slot], fan[slot] >> 2
        first_point[face] = NONE
        if ring[slot] == target or ring[slot + 1] == target:
            corners[4 * face] = corners[4 * face + 1] = corners[4 * face + 2] = NONE
        else:
            corners[corner] = target
            next_corner[corner], first_corner[target] = first_corner[target], corner
    first_corner[vertex] = NONE
    for move in range(len(moves)):
        point, face = moves[move, 0], moves[move, 1]
        next_point[point], first_point[face] = first_point[face], point
