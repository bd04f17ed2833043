"""Inducing points (Quiñonero-Candela and Rasmussen 2005) for each cluster of constraints.

They are the points of a cluster that say most about the space around it. The other points are
folded into their values and noise by generalised least squares. So they average noise as the
whole cluster does, and keep the slope across a surface as well as the position.

An item is a constraint or an inducing point. A view is a set of items that counts each constraint
once.
"""

from typing import NamedTuple

import numpy as np

from amodal.gpis.compiling import compiled, internal
from amodal.gpis.kernels import JITTER, Compiled, Form, fill_row
from amodal.gpis.solvers.cluster_tree import Clusters, cluster_tree, diagonal, gap
from amodal.gpis.solvers.exact import ExactSolver

KEPT = 6  # enough for a value, a slope and some of the bending


class InducingPoints(NamedTuple):
    """Items are the constraints in tree order, then `KEPT` inducing points for each inner node."""

    tree: Clusters
    items: np.ndarray  # (nodes, 2) start and stop of each node's items
    points: np.ndarray  # (items, 3)
    noise: np.ndarray  # (items, KEPT) covariance with itself and the next items of its node
    mix: np.ndarray  # (inducing points, 2 KEPT) weights on the items of the node's children
    loss: np.ndarray  # (nodes,) signal that the node's items miss, in units of the noise


def inducing_points(
    form: Form, points: np.ndarray, noise_variance: np.ndarray, dimensions: int
) -> InducingPoints:
    tree = cluster_tree(points, KEPT)
    count, inner = points.shape[1], tree.child > 0
    added = KEPT * int(inner.sum())
    items = tree.span.copy()
    items[inner] = np.arange(count, count + added, KEPT)[:, None] + [0, KEPT]
    inducing = InducingPoints(
        tree,
        items,
        np.empty((count + added, 3)),
        np.zeros((count + added, KEPT)),
        np.zeros((added, 2 * KEPT)),
        np.zeros(len(items)),
    )
    inducing.points[:count] = points.T[tree.order]
    inducing.noise[:count, 0] = noise_variance[tree.order]
    _reduce_clusters(form.compiled(), JITTER * form.variance, inducing, dimensions)
    return inducing


@compiled
def _reduce_clusters(
    kernel: Compiled, jitter: float, inducing: InducingPoints, dimensions: int
) -> None:
    tree, most = inducing.tree, 2 * KEPT
    inputs, ranked = np.empty(most, np.int64), np.empty(most, np.int64)
    positions = np.empty((3, most + 6))
    prior, weights = np.empty((most, most + 6)), np.empty((most, most))
    noise, joint = np.empty((most, most)), np.empty((most, most))
    for node in range(len(tree.child) - 1, -1, -1):
        child = tree.child[node]
        if child == 0:
            continue
        count = _children_items(inducing, node, inputs)
        width = count + 2 * dimensions
        for axis in range(3):
            for i in range(count):
                positions[axis, i] = inducing.points[inputs[i], axis]
            # Probes around the cluster stand for the query points that will use it.
            for i in range(count, most + 6):
                positions[axis, i] = (tree.box[node, 0, axis] + tree.box[node, 1, axis]) / 2
            if axis < dimensions:
                positions[axis, count + 2 * axis] += 1.5 * diagonal(tree.box, node)
                positions[axis, count + 2 * axis + 1] -= 1.5 * diagonal(tree.box, node)
        for i in range(most):
            for j in range(most):
                noise[i, j] = weights[i, j] = 0.0
        for i in range(count):
            fill_row(kernel, positions[0, i], positions[1, i], positions[2, i], positions, prior[i])
            prior[i, i] += jitter
            weights[i, i], ranked[i] = 1.0, i
            for j in range(min(KEPT, count - i)):
                noise[i, i + j] = noise[i + j, i] = inducing.noise[inputs[i], j]

        _choose(prior, noise, weights, ranked[:count], width, jitter)
        loss = _fold(prior, noise, weights, ranked[:count], joint)

        inducing.loss[node] = loss + inducing.loss[child] + inducing.loss[child + 1]
        for rank in range(KEPT):
            item, i = inducing.items[node, 0] + rank, ranked[rank]
            for axis in range(3):
                inducing.points[item, axis] = positions[axis, i]
            for later in range(rank, KEPT):
                inducing.noise[item, later - rank] = joint[i, ranked[later]]
            for j in range(count):
                inducing.mix[item - len(tree.order), j] = weights[i, j]


@internal
def _choose(
    prior: np.ndarray,
    noise: np.ndarray,
    weights: np.ndarray,
    ranked: np.ndarray,
    width: int,
    jitter: float,
) -> None:
    """Rank first the items that best predict the probes, and condition the others on them.

    Each other item's row of `weights` becomes a contrast: itself, less what the chosen predict.
    """
    count = len(ranked)
    for rank in range(KEPT):
        best, most = rank, -1.0
        for candidate in range(rank, count):
            i, explained = ranked[candidate], 0.0
            for probe in range(count, width):
                explained += prior[i, probe] * prior[i, probe]
            explained /= prior[i, i] + noise[i, i] / 2
            if explained > most:
                best, most = candidate, explained
        ranked[rank], ranked[best] = ranked[best], ranked[rank]
        _eliminate(prior, weights, ranked[rank], ranked[rank + 1 :], width)
        for i in ranked[rank + 1 :]:
            prior[i, i] = max(prior[i, i], jitter)


@internal
def _fold(
    prior: np.ndarray, noise: np.ndarray, weights: np.ndarray, ranked: np.ndarray, joint: np.ndarray
) -> float:
    """Take out of the chosen items what the contrasts reveal of their noise; return the loss."""
    count, loss = len(ranked), 0.0
    for i in ranked[:KEPT]:
        for j in range(count):
            weights[i, j] = i == j
    for i in range(count):
        for j in range(count):
            joint[i, j] = 0.0
        for k in range(count):
            shared = 0.0
            for j in range(count):
                shared += weights[i, j] * noise[k, j]
            for j in range(count):
                joint[i, j] += shared * weights[j, k]
    for i in ranked[KEPT:]:
        loss += prior[i, i] / max(joint[i, i], 1e-6 * prior[i, i])
        for j in ranked[KEPT:]:
            joint[i, j] += prior[i, j]
    for rank in range(count - 1, KEPT - 1, -1):
        _eliminate(joint, weights, ranked[rank], ranked[:rank], count)
    return loss


@internal
def _eliminate(
    matrix: np.ndarray, weights: np.ndarray, pivot: int, rows: np.ndarray, width: int
) -> None:
    for i in rows:
        factor = matrix[i, pivot] / matrix[pivot, pivot]
        for j in range(width):
            matrix[i, j] -= factor * matrix[pivot, j]
        for j in range(weights.shape[1]):
            weights[i, j] -= factor * weights[pivot, j]


@internal
def _children_items(inducing: InducingPoints, node: int, found: np.ndarray) -> int:
    count = 0
    for child in range(inducing.tree.child[node], inducing.tree.child[node] + 2):
        for item in range(inducing.items[child, 0], inducing.items[child, 1]):
            found[count] = item
            count += 1
    return count


def item_values(inducing: InducingPoints, values: np.ndarray) -> np.ndarray:
    """The values (sets, items) of all items, from those of the constraints (sets, n)."""
    result = np.zeros((len(values), len(inducing.points)))
    result[:, : values.shape[1]] = values[:, inducing.tree.order]
    for row in result:
        _mix_upwards(inducing, row, np.empty(2 * KEPT, np.int64))
    return result


@compiled
def _mix_upwards(inducing: InducingPoints, values: np.ndarray, inputs: np.ndarray) -> None:
    for node in range(len(inducing.items) - 1, -1, -1):
        if inducing.tree.child[node] == 0:
            continue
        count = _children_items(inducing, node, inputs)
        for item in range(inducing.items[node, 0], inducing.items[node, 1]):
            for j in range(count):
                values[item] += inducing.mix[item - len(inducing.tree.order), j] * values[inputs[j]]


def process_around(
    form: Form, inducing: InducingPoints, boxes: np.ndarray, most: int
) -> tuple[np.ndarray, ExactSolver]:
    """A view of at most so many items, finest near `boxes` (m, 2, 3), and the process on them."""
    items, nodes, urgencies = np.empty(most, np.int32), np.empty(most, np.int64), np.empty(most)
    items = items[: _fill_view(inducing, boxes, nodes, urgencies, items)]
    return items, ExactSolver(form, inducing.points[items].T.copy(), inducing.noise[items])


@compiled
def _fill_view(
    inducing: InducingPoints,
    boxes: np.ndarray,
    nodes: np.ndarray,
    urgencies: np.ndarray,
    found: np.ndarray,
) -> int:
    """Open the most urgent of the waiting `nodes` while `found` has room; return how many items."""
    tree, items = inducing.tree, inducing.items
    waiting, used, written = 1, items[0, 1] - items[0, 0], 0
    blur = 0.15 * diagonal(boxes, 0) + 1e-6 * diagonal(tree.box, 0) + 1e-100
    nodes[0] = 0
    while waiting:
        best = 0
        for slot in range(1, waiting):
            best = slot if urgencies[slot] > urgencies[best] else best
        node, waiting = nodes[best], waiting - 1
        nodes[best], urgencies[best] = nodes[waiting], urgencies[waiting]
        child = tree.child[node]
        more = -KEPT
        for part in range(child, child + 2 * (child > 0)):
            more += items[part, 1] - items[part, 0]
        if child == 0 or used + more > len(found):
            for item in range(items[node, 0], items[node, 1]):
                found[written] = item
                written += 1
            continue
        used += more
        for part in range(child, child + 2):
            distance = np.inf
            for index in range(len(boxes)):
                distance = min(distance, gap(tree.box, part, boxes, index))
            urgency = diagonal(tree.box, part) / (distance + blur) ** 2.6
            if distance == 0:
                urgency *= 1e3
            nodes[waiting], urgencies[waiting] = (
                part,
                urgency * min(inducing.loss[part], 1.0) ** 0.5,
            )
            waiting += 1
    return written
