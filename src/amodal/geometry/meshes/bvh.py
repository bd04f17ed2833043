"""Exact distances to a mesh, by a linear bounding volume hierarchy (Lauterbach et al. 2009)."""

import numba
import numpy as np

from amodal._util.threads import in_parallel
from amodal.geometry.meshes.mesh import Mesh
from amodal.geometry.vectors import Vector, inner, to_triangle, vector

LEAF = 4  # triangles
BITS = 16  # of a Morton code, along each axis
BLOCK = 50_000  # queries that one thread takes


class BVH:
    """Triangles in Morton order under a binary heap of boxes: node n has 2n and 2n + 1 below it."""

    def __init__(self, mesh: Mesh) -> None:
        self._vertices = np.ascontiguousarray(mesh.vertices, np.float32)
        cells = (self._vertices - self._vertices.min(axis=0)) / (np.ptp(self._vertices) or 1)
        codes = _morton((cells * (2**BITS - 1)).astype(np.uint16))
        self._faces = mesh.faces[np.argsort(codes[mesh.faces[:, 0]])].astype(np.int32, copy=False)
        leaves = 1 << (len(self._faces) // LEAF).bit_length()
        self._boxes = _boxes(self._vertices, self._faces, leaves)

    def distance(self, points: np.ndarray) -> np.ndarray:
        """(n,) from each point to the closest point on the mesh."""

        def search(block: np.ndarray) -> np.ndarray:
            block = np.ascontiguousarray(block, np.float64)
            return _search(block, self._vertices, self._faces, self._boxes)

        return np.concatenate(in_parallel(search, np.array_split(points, 1 + len(points) // BLOCK)))


@numba.njit(cache=True, nogil=True)
def _morton(cells: np.ndarray) -> np.ndarray:
    codes = np.zeros(len(cells), np.int64)
    for row in range(len(cells)):
        for bit in range(BITS):
            for axis in range(3):
                codes[row] |= (np.int64(cells[row, axis]) >> bit & 1) << (3 * bit + axis)
    return codes


@numba.njit(cache=True, nogil=True)
def _boxes(vertices: np.ndarray, faces: np.ndarray, leaves: int) -> np.ndarray:
    """(nodes, 2, 3) lowest and highest corners. An empty box is infinitely far from everything."""
    boxes = np.empty((2 * leaves, 2, 3), np.float32)
    for node in range(2 * leaves - 1, 0, -1):
        for axis in range(3):
            low, high = np.inf, -np.inf
            if node < leaves:
                low = min(boxes[2 * node, 0, axis], boxes[2 * node + 1, 0, axis])
                high = max(boxes[2 * node, 1, axis], boxes[2 * node + 1, 1, axis])
            else:
                first = LEAF * (node - leaves)
                for face in range(first, min(first + LEAF, len(faces))):
                    for corner in range(3):
                        value = vertices[faces[face, corner], axis]
                        low, high = min(low, value), max(high, value)
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
    return boxes


@numba.njit(cache=True, nogil=True)
def _search(
    points: np.ndarray, vertices: np.ndarray, faces: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    """Each starts from the last one's triangle, since a mesh lists neighbours together."""
    distances, leaves, winner = np.empty(len(points)), len(boxes) // 2, 0
    nodes, gaps = np.empty(64, np.int64), np.empty(64)  # a stack, with squared distances
    for row in range(len(points)):
        point = vector(points, row)
        least = _to_face(point, vertices, faces, winner)
        nodes[0], gaps[0], depth = 1, 0, 1
        while depth:
            depth -= 1
            node = nodes[depth]
            if gaps[depth] >= least:
                continue
            if node < leaves:
                left, right = _to_box(point, boxes, 2 * node), _to_box(point, boxes, 2 * node + 1)
                nearer = 2 * node + (right < left)
                nodes[depth], gaps[depth] = nearer ^ 1, max(left, right)
                nodes[depth + 1], gaps[depth + 1] = nearer, min(left, right)
                depth += 2
                continue
            first = LEAF * (node - leaves)
            for face in range(first, min(first + LEAF, len(faces))):
                squared = _to_face(point, vertices, faces, face)
                if squared < least:
                    least, winner = squared, face
        distances[row] = np.sqrt(least)
    return distances


@numba.njit(cache=True)
def _to_box(point: Vector, boxes: np.ndarray, node: int) -> float:
    squared = 0.0
    for axis in range(3):
        below, above = boxes[node, 0, axis] - point[axis], point[axis] - boxes[node, 1, axis]
        squared += max(below, above, 0.0) ** 2
    return squared


@numba.njit(cache=True)
def _to_face(point: Vector, vertices: np.ndarray, faces: np.ndarray, face: int) -> float:
    """The squared distance."""
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    offset = to_triangle(point, vector(vertices, a), vector(vertices, b), vector(vertices, c))
    return inner(offset, offset)
