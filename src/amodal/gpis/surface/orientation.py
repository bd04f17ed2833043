"""Which way each normal faces: by the sensor, by the file's normals, or by the shape alone."""

import numpy as np
from scipy import sparse

from amodal.geometry.components import connected_components
from amodal.geometry.points import dot
from amodal.gpis.surface.sites import sums

SMOOTH = 0.8  # agreement between neighbours on one smooth component
GRAZING = 0.2  # below this cosine, the sensor may be on either side of an estimated plane
DECISIVE = 0.5  # the margin by which a component's given normals must agree to be believed


def orient(
    points: np.ndarray,
    normals: np.ndarray,
    nearest: np.ndarray,
    flatness: np.ndarray,
    to_sensor: np.ndarray,
    given: np.ndarray,
) -> np.ndarray:
    """Unit `normals` (n, 3), flipped to face free space.

    `nearest` (n, k) lists neighbours, and `flatness` (n,) says from 0 to 1 how far each normal can
    be trusted. `to_sensor` and `given` (n, 3) are unit vectors, and zero where unknown.
    """
    count = len(points)
    first, second = np.repeat(np.arange(count), nearest.shape[1]), nearest.ravel()
    votes = _agreement(points, normals, first, second) * flatness[first] * flatness[second]

    seen = dot(normals, to_sensor)
    anchors = np.where(np.abs(seen) > GRAZING, 1e3 * seen, seen)
    if given.any():
        smooth = np.abs(votes) > SMOOTH
        component, signs = _agree(count, first[smooth], second[smooth], votes[smooth])
        claims = signs * dot(normals, given)
        margin = np.bincount(component, claims) / np.bincount(component, np.abs(claims)).clip(1e-9)
        anchors += 10 * signs * np.where(np.abs(margin) > DECISIVE, margin, 0)[component]

    # One more node stands for the truth, and whatever is known is a vote on agreeing with it.
    first, second = np.r_[first, np.arange(count)], np.r_[second, np.full(count, count)]
    component, signs = _agree(count + 1, first, second, np.r_[votes, anchors])
    normals = normals * (signs[:-1] * signs[-1])[:, None]
    settled, component = (
        component[:-1] == component[-1],
        np.unique(component[:-1], return_inverse=True)[1],
    )
    return normals * _open_sides(points, normals, component, settled)[:, None]


def _agreement(
    points: np.ndarray, normals: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """+1 where two normals fit one circular arc as they are, and -1 where one must flip."""
    chord = points[second] - points[first]
    length = np.linalg.norm(chord, axis=1)
    chord /= length.clip(1e-300)[:, None]
    a, b = normals[first], normals[second]
    rise_a, rise_b = dot(a, chord), dot(b, chord)
    along = 1 - np.maximum(rise_a**2, rise_b**2)  # stacked points say little
    near = np.minimum(1, 3 * np.median(length) / length.clip(1e-300))
    return (dot(a, b) - 2 * rise_a * rise_b) * along * near


def _agree(
    count: int, first: np.ndarray, second: np.ndarray, votes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Components, and signs that agree within each.

    In each round every component joins the neighbour with which its summed votes are clearest, so a
    wrong edge is outvoted, where in a spanning tree it would flip all that lies behind it. The
    component with the last node waits to be joined, since that node may be the truth.
    """
    component, signs = np.arange(count), np.ones(count)
    links = sparse.csr_array((votes, (first, second)), shape=(count, count))
    links = links + links.T
    while True:
        links = links - sparse.diags_array(links.diagonal())
        links.eliminate_zeros()
        if not links.nnz:
            return component, signs
        rows = np.repeat(np.arange(count), np.diff(links.indptr))
        strength, best = np.abs(links.data), np.zeros(count)
        np.maximum.at(best, rows, strength)
        chosen = np.flatnonzero((strength == best[rows]) & (rows != component[-1]))
        chosen = chosen[np.diff(rows[chosen], prepend=-1) > 0]
        # Node i + count is component i turned over.
        start, end = rows[chosen], links.indices[chosen] + count * (links.data[chosen] < 0)
        ends = np.r_[start, start + count], np.r_[end, (end + count) % (2 * count)]
        upright, turned = connected_components(np.column_stack(ends), 2 * count).reshape(2, count)
        joined = np.unique(np.minimum(upright, turned), return_inverse=True)[1]
        flips = np.where(upright <= turned, 1.0, -1.0)
        merge = sparse.csr_array((flips, (np.arange(count), joined)))
        links, count = (merge.T @ links @ merge).tocsr(), merge.shape[1]
        component, signs = joined[component], signs * flips[component]


def _open_sides(
    points: np.ndarray, normals: np.ndarray, component: np.ndarray, settled: np.ndarray
) -> np.ndarray:
    """Signs for the components that nothing known has settled."""
    sizes = np.bincount(component)
    offsets = points - (sums(component, points) / sizes[:, None])[component]
    radii = np.bincount(component, np.linalg.norm(offsets, axis=1)).clip(1e-300)
    bulge = np.bincount(component, dot(offsets, normals)) / radii
    facing = sums(component, normals) / sizes[:, None]
    signs = np.ones(len(points))
    if not settled.any():
        main = sizes.argmax()
        settled = component == main
        if _is_room(points[settled], normals[settled]):
            signs[settled] = -np.sign(bulge[main]) or 1
        else:  # things are convex on the whole, and seen from above
            signs[settled] = np.sign(bulge[main] + 2 * facing[main, 2]) or 1
    if settled.all():
        return signs
    known = normals[settled] * signs[settled, None]
    towards = _viewpoint(points[settled], known) - points
    towards /= np.linalg.norm(towards, axis=1, keepdims=True).clip(1e-300)
    seen = np.bincount(component, dot(normals, towards)) / sizes
    closed = np.linalg.norm(facing, axis=1) < 0.25
    signs[~settled] = np.where(np.where(closed, bulge, seen) < 0, -1, 1)[component[~settled]]
    return signs


def _is_room(points: np.ndarray, normals: np.ndarray) -> bool:
    """Whether a shape is big enough to stand in, and has a floor."""
    size = np.ptp(points, axis=0)
    floor = (points[:, 2] < points[:, 2].min() + 0.1 * size[2]) & (np.abs(normals[:, 2]) > 0.98)
    return bool((size > [2.2, 2.2, 1.8]).all() and floor.mean() > 0.05)


def _viewpoint(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """A position that most of the oriented points face."""
    step = max(1, len(points) // 1000)
    points, normals = points[::step], normals[::step]
    size = np.linalg.norm(np.ptp(points, axis=0))
    rng = np.random.default_rng(0)
    positions = points.mean(0) + size * rng.normal(size=(600, 3)) * rng.uniform(0.05, 1, (600, 1))
    rays = positions[:, None] - points
    cosines = np.einsum("pnk,nk->pn", rays, normals) / np.linalg.norm(rays, axis=2).clip(1e-300)
    return positions[np.tanh(4 * cosines).sum(1).argmax()]
