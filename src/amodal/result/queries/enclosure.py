"""Where a method may be believed when it says that unseen space is empty.

That depends on the scan's shape alone. A method fills in between what was measured far better than
it tells what lies beyond: a third of a chair can look like a whole stool.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from amodal.estimate import Volume
from amodal.geometry.voxel_grid import group_cells
from amodal.scan import Levelled

SMALLEST_ROOM = 6.0  # m² of the scan's plan
STANDING_ROOM = np.array([0.6, 0.6, 1.6])  # metres
SEAL = 2  # nodes: gaps up to twice this wide do not open a closed space


def is_room(scan: Levelled) -> bool:
    """Or any other site with a floor, as opposed to a lone object or a table's top."""
    x, y, _ = scan.findings.extent
    return scan.findings.floor is not None and x * y >= SMALLEST_ROOM


def surrounded(scan: Levelled, grid: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The nodes within the scan's convex hull, and those beyond it that can be judged.

    For a room that is all the rest. For an object it is what lies in front of its measured sides.
    """
    hull = _hull(scan.points, grid)
    if is_room(scan):
        return hull, ~hull
    return hull, _before_measured_sides(hull, nodes_at(grid, scan.points))


def open_and_shut(
    solid: np.ndarray, seen: np.ndarray, grid: Volume, all_rays: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes connected to free space at their own height, and those enclosed, as in a car.

    Those in solids and crevices are neither.

    Each level is flood-filled alone, since nobody scans an underside. Free space is what rays
    crossed. Unless `all_rays` are known, it is also the grid's sides and any standing room.
    """
    clear = ~ndimage.maximum_filter(solid, 2 * SEAL + 1)
    outside = seen.copy()
    if not all_rays:
        size = 2 * (STANDING_ROOM / grid.spacing / 2).astype(int) + 1
        standing = ndimage.minimum_filter(clear, size, mode="constant", cval=True)
        outside |= ndimage.maximum_filter1d(standing, size[2], axis=2)
        outside[[0, -1]] = outside[:, [0, -1]] = True
    shut = np.zeros(solid.shape, bool)
    for level in range(solid.shape[2]):
        if level and not outside[..., level].any():  # above the highest ray, use the level below
            outside[..., level] = clear[..., level - 1] & ~shut[..., level - 1]
        spaces, count = ndimage.label(clear[..., level])
        closed = np.bincount(spaces[outside[..., level]], minlength=count + 1) == 0
        closed[0] = False
        shut[..., level] = closed[spaces]
    opened, shut = (ndimage.maximum_filter(part, 2 * SEAL + 1) for part in (clear & ~shut, shut))
    return opened, shut & ~opened


def nodes_at(grid: Volume, *groups: np.ndarray) -> np.ndarray:
    """A mask of the nodes nearest to some points."""
    mask = np.zeros(grid.known.shape, bool)
    for points in groups:
        nodes = np.rint((points - grid.origin) / grid.spacing)
        mask[tuple(nodes[((nodes >= 0) & (nodes < mask.shape)).all(axis=1)].astype(int).T)] = True
    return mask


def _hull(points: np.ndarray, grid: Volume) -> np.ndarray:
    corners = (points[group_cells(points, grid.spacing).firsts] - grid.origin) / grid.spacing
    x, y, z = np.ix_(*map(np.arange, grid.known.shape))
    low, high = np.array(-np.inf), np.array(np.inf)  # of each column
    # A tetrahedron about each corner keeps a flat scan's hull from having no volume.
    spread = (corners[:, None] + (np.eye(4, 3) - 0.25) / 2).reshape(-1, 3)
    for a, b, c, d in ConvexHull(spread, qhull_options="QJ").equations:
        height = -(a * x + b * y + d) / (c or 1e-12)
        if c >= 0:
            high = np.minimum(high, height)
        else:
            low = np.maximum(low, height)
    return (z >= low) & (z <= high)


def _before_measured_sides(hull: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """The nodes much nearer to a point than to an open side, where a missing part would join."""
    if ndimage.distance_transform_edt(hull).max() <= 2 * SEAL:  # too thin to tell where it is open
        return np.zeros(hull.shape, bool)
    gaps = ndimage.distance_transform_edt(~measured)
    opening = hull & ~ndimage.binary_erosion(hull) & (gaps > 1.5)
    if not opening.any():
        return ~hull
    return ~hull & (ndimage.distance_transform_edt(~opening) > 1.5 * gaps + 2 * SEAL)
