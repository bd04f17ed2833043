"""Overlapping boxes that cover space, small where constraints crowd, and weights to blend them.

The weights are smoothsteps, scaled to sum to one: a partition of unity.
"""

from typing import NamedTuple

import numpy as np

from amodal.gpis.compiling import compiled
from amodal.gpis.solvers.cluster_tree import DEEPEST, Clusters, crowded, diagonal

OVERLAP = 0.2  # a patch fades out over this share of its side, on either side of each face
HALO = 0.08  # in diagonals: constraints this near to where a patch has weight count as its own
CROWD = 240  # a patch with more constraints of its own is halved


class PatchTree(NamedTuple):
    """A binary partition of a cube around the constraints. Its leaves are the patches."""

    box: np.ndarray  # (nodes, 2, 3)
    child: np.ndarray  # (nodes,) the first of two adjacent children, or 0 for a leaf


class Shares(NamedTuple):
    """Each pair of a patch and a query that it reaches, in order of patch."""

    patch: np.ndarray
    query: np.ndarray
    weight: np.ndarray  # sums to one for each query


def patch_tree(tree: Clusters, dimensions: int) -> PatchTree:
    low, high = tree.box[0]
    # Sides in the ratio 1 : 2^(1/d) : ... keep their shape when the longest is halved.
    half = 1.5 * (high - low).max() * 2 ** (np.arange(3) / dimensions)
    half[dimensions:] = 0
    boxes = [np.stack([low + high - 2 * half, low + high + 2 * half])[None] / 2]
    children, nodes = [], 1
    for depth in range(20 * dimensions + 1):
        level, axis = boxes[-1], dimensions - 1 - depth % dimensions
        split = _crowded(tree, support(level)) & (depth < 20 * dimensions) & half.any()
        children.append(np.where(split, nodes + 2 * (np.cumsum(split) - 1), 0))
        if not split.any():
            break
        halves = np.repeat(level[split], 2, axis=0)
        halves[0::2, 1, axis] = halves[1::2, 0, axis] = level[split, :, axis].mean(1)
        boxes.append(halves)
        nodes += len(halves)
    return PatchTree(np.concatenate(boxes), np.concatenate(children))


def support(boxes: np.ndarray) -> np.ndarray:
    """The boxes (n, 2, 3) beyond which the weights of patches are zero."""
    return boxes + OVERLAP * (boxes - boxes[:, ::-1])


@compiled
def _crowded(tree: Clusters, boxes: np.ndarray) -> np.ndarray:
    result = np.empty(len(boxes), np.bool_)
    for index in range(len(boxes)):
        result[index] = crowded(tree, boxes, index, HALO * diagonal(boxes, index), CROWD)
    return result


def share_out(patches: PatchTree, at: np.ndarray) -> Shares:
    """Which patches answer for each of `at` (3, m). The outermost reach to infinity."""
    inside = np.ascontiguousarray(np.clip(at.T, *patches.box[0]))
    patch, query, weight = _reached(patches, inside)
    weight /= np.bincount(query, weight)[query]
    order = np.argsort(patch, kind="stable")
    return Shares(patch[order], query[order], weight[order])


@compiled
def _reached(patches: PatchTree, at: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    found, queries, weights = [0][:0], [0][:0], [0.0][:0]
    stack = np.empty(DEEPEST, np.int64)
    for query in range(len(at)):
        stack[0], top = 0, 1
        while top:
            top -= 1
            node, weight = stack[top], 1.0
            for axis in range(3):
                low, high = patches.box[node, 0, axis], patches.box[node, 1, axis]
                depth = min(at[query, axis] - low, high - at[query, axis])
                band = OVERLAP * (high - low)
                if depth < band and band > 0:
                    rise = max(0.5 + depth / (2 * band), 0.0)
                    weight *= rise * rise * (3 - 2 * rise)
            if weight > 0 and patches.child[node]:
                stack[top], stack[top + 1] = patches.child[node], patches.child[node] + 1
                top += 2
            elif weight > 0:
                found.append(node)
                queries.append(query)
                weights.append(weight)
    return np.array(found), np.array(queries), np.array(weights)
