"""Guessed surface joined to an input that may not change. Everything is levelled, in metres.

The patch's border is snapped to the input's boundary, and the slivers that are left between the
two are capped, as in Turk and Levoy's zippering (1994).
"""

import heapq
from collections import defaultdict

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.components import connected_components
from amodal.geometry.meshes.boundaries import boundary_edges
from amodal.geometry.meshes.bvh import BVH
from amodal.geometry.meshes.mesh import Mesh, drop_unused_vertices, mesh_normals, without_collapsed
from amodal.geometry.points import dot, edges
from amodal.geometry.voxel_grid import group_equal

LONGEST_LOOP = 14  # cells: a wider hole has guessed vertices of its own


def join(
    points: np.ndarray,
    faces: np.ndarray | None,
    patch: Mesh,
    border: np.ndarray,
    whole: Mesh,
    reach: float,
    cell: float,
) -> tuple[np.ndarray, np.ndarray]:
    """New vertices, and new faces that number those after the input's `points`.

    The patch was cut from `whole` at its `border` vertices, which snap to what is within `reach`.
    """
    count, vertices = len(points), np.vstack([points, patch.vertices])
    if faces is None:
        marks, owners = points, np.arange(count)
    else:
        labels, firsts = group_equal(points)  # files split vertices at seams, which are no boundary
        faces = without_collapsed(firsts[labels][faces])
        marks, owners = _along(points, *boundary_edges(faces), cell / 2)
        reach += cell
    gaps, mark = KDTree(marks).query(patch.vertices, distance_upper_bound=reach)
    snapped = border & np.isfinite(gaps)
    numbers = count + np.arange(len(border))
    numbers[snapped] = owners[mark[snapped]]
    added = without_collapsed(numbers[patch.faces])
    if faces is None:
        added = _without_clashes(added[:0], added)
    else:
        added = added[~_doubles(points, faces, patch, snapped, reach)[added].any(axis=1)]
        theirs = mesh_normals(points, faces)[1][numbers[snapped]]
        if dot(theirs, mesh_normals(patch.vertices, patch.faces)[1][snapped]).sum() < 0:
            added = added[:, ::-1]  # the input is wound inside out, and stays so
        added = _without_clashes(faces, added)
        loops = _gaps(vertices, count, faces, added, whole, cell)
        vertices, added = _capped(vertices, added, loops)
    added = np.array(added, np.int32, order="C")
    is_new = added >= count
    corners = added[is_new] - count
    used = drop_unused_vertices(corners, len(vertices) - count)
    added[is_new] = corners + count
    return vertices[count:][used].astype(np.float32), added


def _doubles(
    points: np.ndarray, faces: np.ndarray, patch: Mesh, snapped: np.ndarray, reach: float
) -> np.ndarray:
    """Which vertices are in loose pieces that only show where the method missed the input."""
    gaps = BVH(Mesh(points, faces, np.ones(len(points)))).distance(patch.vertices)
    pieces = connected_components(patch.faces, len(snapped))
    return np.r_[np.zeros(len(points), bool), ~np.isin(pieces, pieces[snapped | (gaps > reach)])]


def _along(
    points: np.ndarray, starts: np.ndarray, ends: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Positions all along some edges, each with the nearer end of its edge."""
    sides = points[ends] - points[starts]
    counts = np.ceil(np.linalg.norm(sides, axis=1) / step).astype(int)
    edge = np.repeat(np.arange(len(starts)), counts)
    share = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]) / counts[edge]
    positions = points[starts[edge]] + share[:, None] * sides[edge]
    return positions, np.where(share < 0.5, starts[edge], ends[edge])


def _without_clashes(fixed: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Without the added faces that repeat a directed edge, as snapping can fold one over."""
    starts, ends = edges(np.vstack([fixed, added]).astype(np.int64))
    is_first = np.zeros(len(starts), bool)
    is_first[np.unique(starts << 32 | ends, return_index=True)[1]] = True
    return added[is_first.reshape(-1, 3)[len(fixed) :].all(axis=1)]


def _gaps(
    vertices: np.ndarray, count: int, fixed: np.ndarray, added: np.ndarray, whole: Mesh, cell: float
) -> list[list[int]]:
    """The loops to cap: between the patch and the input, and the input's own smallest holes."""
    starts, ends = boundary_edges(np.vstack([fixed, added]))
    own = set(zip(*(side.tolist() for side in boundary_edges(fixed)), strict=True))
    lengths = np.linalg.norm(vertices[ends] - vertices[starts], axis=1)
    onward: dict[int, dict[int, float]] = defaultdict(dict)
    for start, end, length in zip(starts.tolist(), ends.tolist(), lengths.tolist(), strict=True):
        onward[start][end] = length

    def loop_from(edge: int) -> list[int]:
        return _shortest_loop(onward, int(starts[edge]), int(ends[edge]), LONGEST_LOOP * cell)

    def sides(loop: list[int]) -> list[tuple[int, int]]:
        return list(zip(loop, loop[1:] + loop[:1], strict=True))

    loops = []

    def take(loop: list[int]) -> None:
        loops.append(loop)
        for start, end in sides(loop):
            del onward[start][end]

    for edge in np.flatnonzero(np.minimum(starts, ends) < count).tolist():
        if (starts[edge], ends[edge]) not in own and not own.isdisjoint(
            sides(loop := loop_from(edge))
        ):
            take(loop)
    rims = connected_components(np.c_[starts, ends], len(vertices))[starts]
    normals, surface = mesh_normals(vertices, fixed)[1], BVH(whole)
    for edge in np.unique(rims, return_index=True)[1]:
        if (loop := loop_from(edge)) and max(loop) < count:
            middle = vertices[loop].mean(axis=0)
            spokes = vertices[loop] - middle
            # A hole's boundary runs clockwise, and a small piece's the other way.
            is_hole = dot(np.cross(spokes, np.roll(spokes, -1, axis=0)), normals[loop]).sum() < 0
            if is_hole and surface.distance(middle[None])[0] < cell / 2:
                take(loop)
    return loops


def _shortest_loop(
    onward: dict[int, dict[int, float]], start: int, end: int, longest: float
) -> list[int]:
    """Through an edge, by Dijkstra's search; empty if it would be much longer than the edge."""
    if end not in onward[start]:
        return []
    longest += 2 * onward[start][end]
    queue, before = [(0.0, end, start)], {}
    while queue and start not in before:
        length, vertex, previous = heapq.heappop(queue)
        if vertex not in before and length <= longest:
            before[vertex] = previous
            for other, step in onward[vertex].items():
                heapq.heappush(queue, (length + step, other, vertex))
    if start not in before:
        return []
    loop = [start]
    while loop[-1] != end:
        loop.append(before[loop[-1]])
    return loop[::-1]


def _capped(
    vertices: np.ndarray, faces: np.ndarray, loops: list[list[int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Each loop gets a fan about a new vertex at its middle."""
    fans = [
        np.c_[np.roll(loop, -1), loop, np.full(len(loop), number)]
        for number, loop in enumerate(loops, len(vertices))
    ]
    middles = [vertices[loop].mean(axis=0) for loop in loops]
    return np.vstack([vertices, *middles]), np.vstack([faces, *fans])
