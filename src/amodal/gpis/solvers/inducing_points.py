"""A few stand-in observations for each cluster of constraints.

A summary keeps the points of a cluster that say most about the space around it, and folds the
other points into their values and noise by generalised least squares. So it averages noise as
the whole cluster does, and it keeps the slope across a surface as well as the position.
"""

import heapq
from typing import NamedTuple

import numpy as np

from amodal.gpis.compiling import compiled
from amodal.gpis.kernels import JITTER, Form, fill_row
from amodal.gpis.solvers.cluster_tree import Clusters, cluster, diagonal, gap

KEPT = 6  # enough for a value, a slope and some of the bending


class Summaries(NamedTuple):
    """Items are the constraints in tree order, then `KEPT` stand-ins for each inner node."""

    tree: Clusters
    items: np.ndarray  # (nodes, 2) start and stop of each node's items
    points: np.ndarray  # (items, 3)
    noise: np.ndarray  # (items, KEPT) covariance with itself and the next items of its node
    mix: np.ndarray  # (stand-ins, 2 KEPT) weights on the items of the node's children
    loss: np.ndarray  # (nodes,) signal that the node's items miss, in units of the noise


def summarise(
    form: Form, points: np.ndarray, noise_variance: np.ndarray, dimensions: int
) -> Summaries:
    tree = cluster(points, KEPT)
    count, inner = points.shape[1], tree.child > 0
    stand_ins = KEPT * int(inner.sum())
    items = tree.span.copy()
    items[inner] = np.arange(count, count + stand_ins, KEPT)[:, None] + [0, KEPT]
    summaries = Summaries(
        tree,
        items,
        np.empty((count + stand_ins, 3)),
        np.zeros((count + stand_ins, KEPT)),
        np.zeros((stand_ins, 2 * KEPT)),
        np.zeros(len(items)),
    )
    summaries.points[:count] = points.T[tree.order]
    summaries.noise[:count, 0] = noise_variance[tree.order]
    _summarise(form, summaries, dimensions)
    return summaries


@compiled
def _summarise(form: Form, summaries: Summaries, dimensions: int) -> None:
    tree, most = summaries.tree, 2 * KEPT
    inputs, ranked = np.empty(most, np.int64), np.empty(most, np.int64)
    places = np.zeros((3, most + 6))
    prior, weights = np.empty((most, most + 6)), np.empty((most, most))
    noise, joint = np.empty((most, most)), np.empty((most, most))
    for node in range(len(tree.child) - 1, -1, -1):
        child = tree.child[node]
        if child == 0:
            continue
        count = _children_items(summaries, node, inputs)
        width = count + 2 * dimensions
        for axis in range(3):
            for i in range(count):
                places[axis, i] = summaries.points[inputs[i], axis]
            # Probes around the cluster stand for the places that will use its summary.
            places[axis, count:] = (tree.box[node, 0, axis] + tree.box[node, 1, axis]) / 2
            if axis < dimensions:
                places[axis, count + 2 * axis] += 1.5 * diagonal(tree.box, node)
                places[axis, count + 2 * axis + 1] -= 1.5 * diagonal(tree.box, node)
        noise[:] = weights[:] = 0.0
        for i in range(count):
            fill_row(form, places[0, i], places[1, i], places[2, i], places, prior[i])
            prior[i, i] += JITTER * form.variance
            weights[i, i], ranked[i] = 1.0, i
            for j in range(min(KEPT, count - i)):
                noise[i, i + j] = noise[i + j, i] = summaries.noise[inputs[i], j]

        _choose(prior, noise, weights, ranked[:count], width, JITTER * form.variance)
        loss = _fold(prior, noise, weights, ranked[:count], joint)

        summaries.loss[node] = loss + summaries.loss[child] + summaries.loss[child + 1]
        for rank in range(KEPT):
            item, i = summaries.items[node, 0] + rank, ranked[rank]
            for axis in range(3):
                summaries.points[item, axis] = places[axis, i]
            for later in range(rank, KEPT):
                summaries.noise[item, later - rank] = joint[i, ranked[later]]
            for j in range(count):
                summaries.mix[item - len(tree.order), j] = weights[i, j]


@compiled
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
                explained += prior[i, probe] ** 2
            explained /= prior[i, i] + noise[i, i] / 2
            if explained > most:
                best, most = candidate, explained
        ranked[rank], ranked[best] = ranked[best], ranked[rank]
        _eliminate(prior, weights, ranked[rank], ranked[rank + 1 :], width)
        for i in ranked[rank + 1 :]:
            prior[i, i] = max(prior[i, i], jitter)


@compiled
def _fold(
    prior: np.ndarray, noise: np.ndarray, weights: np.ndarray, ranked: np.ndarray, joint: np.ndarray
) -> float:
    """Take out of the chosen items what the contrasts reveal of their noise; return the loss."""
    count, loss = len(ranked), 0.0
    for i in ranked[:KEPT]:
        weights[i, :] = 0.0
        weights[i, i] = 1.0
    for i in range(count):
        joint[i, :] = 0.0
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


@compiled
def _eliminate(
    matrix: np.ndarray, weights: np.ndarray, pivot: int, rows: np.ndarray, width: int
) -> None:
    for i in rows:
        factor = matrix[i, pivot] / matrix[pivot, pivot]
        for j in range(width):
            matrix[i, j] -= factor * matrix[pivot, j]
        for j in range(weights.shape[1]):
            weights[i, j] -= factor * weights[pivot, j]


@compiled
def _children_items(summaries: Summaries, node: int, found: np.ndarray) -> int:
    count = 0
    for child in range(summaries.tree.child[node], summaries.tree.child[node] + 2):
        for item in range(summaries.items[child, 0], summaries.items[child, 1]):
            found[count] = item
            count += 1
    return count


@compiled
def item_values(summaries: Summaries, values: np.ndarray) -> np.ndarray:
    """The values (sets, items) of all items, from those of the constraints (sets, n)."""
    order, inputs = summaries.tree.order, np.empty(2 * KEPT, np.int64)
    result = np.zeros((len(values), len(summaries.points)))
    for row in range(len(values)):
        for item in range(len(order)):
            result[row, item] = values[row, order[item]]
        for node in range(len(summaries.items) - 1, -1, -1):
            if summaries.tree.child[node] == 0:
                continue
            count = _children_items(summaries, node, inputs)
            for item in range(summaries.items[node, 0], summaries.items[node, 1]):
                for j in range(count):
                    result[row, item] += (
                        summaries.mix[item - len(order), j] * result[row, inputs[j]]
                    )
    return result


@compiled
def view_from(summaries: Summaries, boxes: np.ndarray, found: np.ndarray) -> None:
    """Fill `found` with items that count each constraint once, finest near `boxes` (m, 2, 3).

    Places left over are set to -1.
    """
    tree, items = summaries.tree, summaries.items
    blur = 0.15 * diagonal(boxes, 0) + 1e-6 * diagonal(tree.box, 0) + 1e-100
    heap, used, written = [(0.0, 0)], items[0, 1] - items[0, 0], 0
    while heap:
        _, node = heapq.heappop(heap)
        child = tree.child[node]
        more = -KEPT
        for part in range(child, child + 2):
            more += items[part, 1] - items[part, 0]
        if child == 0 or used + more > len(found):
            for item in range(items[node, 0], items[node, 1]):
                found[written] = item
                written += 1
            continue
        used += more
        for part in range(child, child + 2):
            distance = gap(tree.box, part, boxes, 0)
            for index in range(1, len(boxes)):
                distance = min(distance, gap(tree.box, part, boxes, index))
            urgency = diagonal(tree.box, part) / (distance + blur) ** 2.6
            if distance == 0:
                urgency *= 1e3
            heapq.heappush(heap, (-urgency * min(summaries.loss[part], 1.0) ** 0.5, part))
    found[written:] = -1
