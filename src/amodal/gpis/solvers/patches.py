"""Overlapping boxes that cover space, small where constraints crowd, and weights to blend them.

The weights are smoothsteps, scaled to sum to one: a partition of unity.
"""

from typing import NamedTuple

import numpy as np

from amodal.gpis.compiling import compiled
from amodal.gpis.solvers.cluster_tree import DEEPEST, Clusters, crowded, diagonal

OVERLAP = 0.2  # a patch fades out over this share of its side, on either side of each face
HALO = 0.08  # in diagonals: constraints this near to where a patch has weight count as its own


class PatchTree(NamedTuple):
    """A binary partition of a cube around the constraints. Its leaves are the patches."""

    box: np.ndarray  # (nodes, 2, 3)
    child: np.ndarray  # (nodes,) the first of two adjacent children, or 0 for a leaf
    axis: np.ndarray  # (nodes,) across which it is halved


class Shares(NamedTuple):
    """Each pair of a patch and a query that it reaches, in order of patch."""

    patch: np.ndarray
    query: np.ndarray
    weight: np.ndarray  # sums to one for each query


def patch_tree(tree: Clusters, dimensions: int, crowd: int) -> PatchTree:
    """A patch with more than `crowd` constraints of its own is halved."""
    low, high = tree.box[0]
    # Sides in the ratio 1 : 2^(1/d) : ... keep their shape when the longest is halved.
    half = 1.5 * (high - low).max() * 2 ** (np.arange(3) / dimensions)
    half[dimensions:] = 0
    boxes = [np.stack([low + high - 2 * half, low + high + 2 * half])[None] / 2]
    children, across, nodes = [], [], 1
    for depth in range(20 * dimensions + 1):
        level, axis = boxes[-1], dimensions - 1 - depth % dimensions
        split = np.zeros(len(level), bool)
        if depth < 20 * dimensions and half.any():
            _mark_crowded(tree, support(level), crowd, split)
        across.append(np.full(len(level), axis))
        children.append(np.where(split, nodes + 2 * (np.cumsum(split) - 1), 0))
        if not split.any():
            break
        halves = np.repeat(level[split], 2, axis=0)
        halves[0::2, 1, axis] = halves[1::2, 0, axis] = level[split, :, axis].mean(1)
        boxes.append(halves)
        nodes += len(halves)
    return PatchTree(np.concatenate(boxes), np.concatenate(children), np.concatenate(across))


def support(boxes: np.ndarray) -> np.ndarray:
    """The boxes (n, 2, 3) beyond which the weights of patches are zero."""
    return boxes + OVERLAP * (boxes - boxes[:, ::-1])


@compiled
def _mark_crowded(tree: Clusters, boxes: np.ndarray, crowd: int, marks: np.ndarray) -> None:
    for index in range(len(boxes)):
        marks[index] = crowded(tree, boxes, index, HALO * diagonal(boxes, index), crowd)


def share_out(patches: PatchTree, at: np.ndarray) -> Shares:
    """Which patches answer for each of `at` (3, m). The outermost reach to infinity."""
    inside, room = np.ascontiguousarray(np.clip(at.T, *patches.box[0])), 6 * at.shape[1]
    while True:
        shares = Shares(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
        if (count := _fill_shares(patches, inside, shares)) <= room:
            break
        room = count
    patch, query, weight = (column[:count] for column in shares)
    weight /= np.bincount(query, weight)[query]
    small = np.min_scalar_type(len(patches.child))  # numpy sorts 16 bits in linear time
    order = np.argsort(patch.astype(small), kind="stable")
    return Shares(patch[order], query[order], weight[order])


@compiled
def _fill_shares(patches: PatchTree, at: np.ndarray, shares: Shares) -> int:
    """Returns how many there are, which may be more than fit."""
    (box, child, across), (patch, queries, weights) = patches, shares
    stack, count = np.empty(DEEPEST, np.int64), 0
    for query in range(len(at)):
        stack[0], top = 0, 1
        while top:
            top -= 1
            node = stack[top]
            if child[node]:
                axis = across[node]
                for half in range(child[node], child[node] + 2):
                    low, high = box[half, 0, axis], box[half, 1, axis]
                    stack[top] = half
                    top += min(at[query, axis] - low, high - at[query, axis]) > OVERLAP * (
                        low - high
                    )
                continue
            weight = 1.0
            for axis in range(3):
                low, high = box[node, 0, axis], box[node, 1, axis]
                depth, band = (
                    min(at[query, axis] - low, high - at[query, axis]),
                    OVERLAP * (high - low),
                )
                if depth < band and band > 0:
                    rise = max(0.5 + depth / (2 * band), 0.0)
                    weight *= rise * rise * (3 - 2 * rise)
            if count < len(patch):
                patch[count], queries[count], weights[count] = node, query, weight
            count += 1
    return count
