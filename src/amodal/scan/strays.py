"""Far points that belong to no surface."""

import numpy as np

from amodal.scan.passes import centroid, distances

GAP = 6.0  # a few points this many times farther out than all the others are strays, however dense
FEW = 0.02  # of all points
FAR = 2.5  # root-mean-square radii: nearer points are never strays
REACH = 0.15  # of a point's distance: a scanner's points spread in step with range
COMPANY = 5  # neighbours within reach that make a surface
ISLAND = 16  # far points: a smaller group on its own is noise that happens to lie together


def find_strays(points: np.ndarray) -> np.ndarray:
    """Which of some distinct points are strays. Turning, moving or scaling them changes nothing."""
    radii = distances(points, centroid(points))
    if radii.max() <= FAR * _rms(radii) < np.inf:
        return np.zeros(len(points), bool)
    strays = _beyond_gap(points)
    near = points.compress(~strays, 0)
    # Strays shift the centre and the radius that they are judged by, so judge again without them.
    lonely = _lonely(near, near)
    strays[~strays] = _lonely(near, near.compress(~lonely, 0)) if lonely.any() else lonely
    return strays


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _beyond_gap(points: np.ndarray) -> np.ndarray:
    radii = distances(points, np.median(points[:: len(points) // 2000 + 1], axis=0))
    inner = len(points) - 1 - int(np.ceil(FEW * len(points)))
    outer = np.sort(np.partition(radii, inner)[inner:])
    (gaps,) = np.nonzero(outer[1:] > GAP * outer[:-1])
    return radii > (outer[gaps[0]] if len(gaps) else np.inf)


def _lonely(points: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    centre = centroid(trusted)
    radii, limit = distances(points, centre), FAR * _rms(distances(trusted, centre))
    lonely = radii > limit
    if not lonely.any():
        return lonely
    from scipy.spatial import KDTree

    from amodal.scan.geometry import pieces

    (outer,) = np.nonzero(radii > limit * (1 - REACH))
    (far,) = np.nonzero(lonely[outer])
    gaps, nearest = KDTree(points[outer], balanced_tree=False).query(points[lonely], COMPANY + 1)
    kept = np.ones(len(outer), bool)
    kept[far] = gaps[:, -1] <= REACH * radii[lonely]
    starts, ends = np.repeat(far[kept[far]], COMPANY + 1), nearest[kept[far]].ravel()
    groups = pieces(starts, ends, len(outer))
    worth = np.where(lonely[outer], kept, ISLAND)  # a link to a nearer point saves a group
    lonely[outer] &= ~kept | (np.bincount(groups, worth)[groups] < ISLAND)
    return lonely
