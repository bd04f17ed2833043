"""Far points that belong to no surface.

Distance only makes a point a suspect. Its own neighbours decide, so that a sparse room is not lost
beside one densely scanned object.
"""

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.components import connected_components
from amodal.scan.preprocess.passes import centroid, distances

GAP = 6.0  # a few points this many times farther out than all the others are outliers
FEW = 0.02  # of all points
FARTHEST = 1e4  # times farther out than the others: no neighbours save a point there
FAR = 2.5  # root-mean-square radii: nearer points are never outliers
REACH = 0.15  # of a point's distance: a scanner's points spread in step with range
NEIGHBOURS = 5  # neighbours within reach that make a surface
PATCH, FLAT = 10, 0.12  # so do this many at any distance, if this thin for their width
CLUSTER = 16  # far points: a smaller group on its own is noise that happens to lie together


def find_outliers(points: np.ndarray) -> np.ndarray:
    """Which of some distinct points are outliers. Their pose and scale change nothing."""
    radii = distances(points, centroid(points))
    if radii.max() <= FAR * _rms(radii) < np.inf:
        return np.zeros(len(points), bool)
    outliers = _beyond_a_gap(points)
    near = points.compress(~outliers, 0)
    # Outliers shift the centre and the radius that they are judged by, so judge again without them.
    isolated = _isolated(near, near)
    if isolated.any():
        isolated = _isolated(near, near.compress(~isolated, 0))
    outliers[~outliers] = isolated
    return outliers


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _beyond_a_gap(points: np.ndarray) -> np.ndarray:
    """The few points beyond a wide gap, but for surfaces that are wider than they are far."""
    radii = distances(points, np.median(points[:: len(points) // 2000 + 1], axis=0))
    inner = len(points) - 1 - int(np.ceil(FEW * len(points)))
    outer = np.sort(np.partition(radii, inner)[inner:])
    (gaps,) = np.nonzero(outer[1:] > GAP * outer[:-1])
    edge = outer[gaps[0]] if len(gaps) else np.inf
    beyond = radii > edge
    (rows,) = np.nonzero(beyond & (radii < FARTHEST * edge))
    if len(rows) >= CLUSTER:
        kept, groups = _surfaces(points[rows], radii[rows], np.arange(len(rows)))
        for group in np.flatnonzero(np.bincount(groups, kept) >= CLUSTER):
            members = rows[groups == group]
            width = 4 * _rms(distances(points[members], centroid(points[members])))
            beyond[members] = width < radii[members].min()
    return beyond


def _isolated(points: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    centre = centroid(trusted)
    radii, limit = distances(points, centre), FAR * _rms(distances(trusted, centre))
    isolated = radii > limit
    if not isolated.any():
        return isolated
    (outer,) = np.nonzero(radii > limit * (1 - REACH))
    kept, groups = _surfaces(points[outer], radii[outer], np.flatnonzero(isolated[outer]))
    worth = np.where(isolated[outer], kept, CLUSTER)  # a link to a nearer point saves a group
    isolated[outer] &= ~kept | (np.bincount(groups, worth)[groups] < CLUSTER)
    return isolated


def _surfaces(
    points: np.ndarray, radii: np.ndarray, suspects: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which points lie on a surface, as all but the suspects do, and each one's linked group."""
    tree, kept = KDTree(points, balanced_tree=False), np.ones(len(points), bool)
    gaps, nearest = tree.query(points[suspects], NEIGHBOURS + 1)
    kept[suspects] = close = gaps[:, -1] <= REACH * radii[suspects]
    starts, ends = np.repeat(suspects[close], NEIGHBOURS + 1), nearest[close].ravel()
    if len(points) > PATCH and len(sparse := suspects[~close]):
        gaps, patches = tree.query(points[sparse], PATCH)
        around = points[patches]
        long, wide, thin = np.linalg.svdvals(around - around.mean(axis=1, keepdims=True)).T
        spread = gaps[:, PATCH // 2 - 1] < 0.9 * gaps[:, -1]  # or two points and a clump are flat
        patches = patches[(thin < FLAT * wide) & (wide > long / 3) & spread]
        kept[patches] = True  # which saves the edges where two flat surfaces meet
        starts, ends = np.r_[starts, patches[:, 0].repeat(PATCH)], np.r_[ends, patches.ravel()]
    return kept, connected_components(np.c_[starts, ends], len(points))
