"""A binary tree over the constraints."""

import math
from typing import NamedTuple

import numpy as np

from amodal.gpis.compiling import compiled, internal

DEEPEST = 256  # bounds the stacks that walk trees


class Clusters(NamedTuple):
    """Node 0 is the root, and children come after their parents."""

    order: np.ndarray  # (n,) the constraints, so that those of each node lie together
    span: np.ndarray  # (nodes, 2) start and stop in `order`
    child: np.ndarray  # (nodes,) the first of two adjacent children, or 0 for a leaf
    box: np.ndarray  # (nodes, 2, 3) tight bounds


def cluster_tree(points: np.ndarray, leaf: int) -> Clusters:
    """Halve the box around `points` (3, n) until no part holds more than `leaf` of them."""
    count = points.shape[1]
    order, span = np.arange(count), np.empty((2 * count, 2), np.int64)
    child, depth = np.zeros((2, 2 * count), np.int64)
    span[0], box = (0, count), np.empty((2 * count, 2, 3))
    nodes = _split(points, leaf, Clusters(order, span, child, box), depth)
    return Clusters(order, span[:nodes].copy(), child[:nodes].copy(), box[:nodes].copy())


@compiled
def _split(points: np.ndarray, leaf: int, tree: Clusters, depth: np.ndarray) -> int:
    order, span, child, box = tree
    node, nodes = 0, 1
    while node < nodes:
        start, stop = span[node, 0], span[node, 1]
        widest, width = 0, -1.0
        for axis in range(3):
            low = high = points[axis, order[start]]
            for i in range(start, stop):
                low, high = min(low, points[axis, order[i]]), max(high, points[axis, order[i]])
            box[node, 0, axis], box[node, 1, axis] = low, high
            if high - low > width:
                widest, width = axis, high - low
        if stop - start > leaf:
            plane, middle = box[node, 0, widest] + width / 2, start
            for i in range(start, stop):
                if points[widest, order[i]] < plane:
                    order[i], order[middle] = order[middle], order[i]
                    middle += 1
            if not start < middle < stop or depth[node] > DEEPEST // 2:  # repeated points
                middle = (start + stop) // 2
            span[nodes, 0], span[nodes, 1] = start, middle
            span[nodes + 1, 0], span[nodes + 1, 1] = middle, stop
            child[node], depth[nodes], depth[nodes + 1] = nodes, depth[node] + 1, depth[node] + 1
            nodes += 2
        node += 1
    return nodes


@internal
def gap(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    """The distance between the boxes a[i] and b[j]."""
    squared = 0.0
    for axis in range(3):
        apart = max(max(a[i, 0, axis] - b[j, 1, axis], b[j, 0, axis] - a[i, 1, axis]), 0.0)
        squared += apart * apart
    return math.sqrt(squared)


@internal
def diagonal(box: np.ndarray, i: int) -> float:
    squared = 0.0
    for axis in range(3):
        side = box[i, 1, axis] - box[i, 0, axis]
        squared += side * side
    return math.sqrt(squared)


@internal
def crowded(tree: Clusters, boxes: np.ndarray, index: int, reach: float, most: int) -> bool:
    """Whether the leaves within `reach` of boxes[index] hold more than `most` constraints."""
    stack, top, found = np.empty(DEEPEST, np.int64), 1, 0
    stack[0] = 0
    while top and found <= most:
        top -= 1
        node = stack[top]
        distance = gap(tree.box, node, boxes, index)
        if distance > reach:
            continue
        if tree.child[node] == 0 or distance + diagonal(tree.box, node) <= reach:
            found += tree.span[node, 1] - tree.span[node, 0]
        else:
            stack[top], stack[top + 1] = tree.child[node], tree.child[node] + 1
            top += 2
    return found > most
