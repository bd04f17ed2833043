"""Triangles that join what a sensor saw apart: across a depth jump, or to a missing pixel.

They come of meshing a depth image pixel by pixel. Modelled meshes have long triangles too, so a
mesh must first show that it is such an image: from one viewpoint, its faces all look equally large.
"""

from dataclasses import replace

import numpy as np

from amodal.geometry.components import connected_components
from amodal.geometry.points import dot, edges
from amodal.geometry.voxel_grid import group_equal
from amodal.scan.scan import Scan, select

FEWEST_FACES = 200
FEWEST_HOLES = 3  # joined to the origin, which show missing pixels wherever the sensor was
SAMPLE = 20_000  # faces that are examined to tell what a mesh is
STRETCHED = 2.5  # times as long as the faces beside it
STEEP, EDGE_ON = 2.5, 20.0  # a face's depth over its width, from the sensor: 68° and 87°
LEAST_JUMP = 0.02  # of the range; smaller steps are noise, or a sensor's depth resolution
AT_THE_SENSOR = 0.05  # of the median range
EVEN = 2.5  # the most that pixels differ in angle, across a wide lens


def remove_bridges(mesh: Scan) -> Scan:
    """The mesh without them, and with their count among its notes."""
    if mesh.faces is None or len(mesh.faces) < FEWEST_FACES:
        return mesh
    labels, firsts = group_equal(mesh.points)  # some formats repeat a vertex for each face
    with np.errstate(all="ignore"):
        bridges = _find_bridges(mesh.points[firsts], labels[mesh.faces])
    if not bridges.any():
        return mesh
    faces, kept = mesh.faces[~bridges], np.ones(len(mesh.points), bool)
    kept[mesh.faces[bridges]] = False
    kept[faces] = True
    note = (
        f"{bridges.sum():,} triangles that bridge depth jumps or reach to the origin were removed."
    )
    return replace(
        mesh,
        points=mesh.points[kept],
        colors=select(mesh.colors, kept),
        normals=select(mesh.normals, kept),
        sensors=select(mesh.sensors, kept),
        faces=(np.cumsum(kept) - 1)[faces],
        source=mesh.source.noting(note),
    )


def _find_bridges(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    lengths, finest = _longest_sides(points, faces), np.full(len(points), np.inf)
    for corner in faces.T:
        np.minimum.at(finest, corner, np.where(lengths > 0, lengths, np.inf))
    stretched = lengths > STRETCHED * _least(finest[faces])
    at_origin = dot(points, points) == 0
    to_origin = at_origin[faces].any(axis=1)
    none = np.zeros(len(faces), bool)
    if not stretched.any() or np.count_nonzero(~to_origin) < FEWEST_FACES:
        return none
    # The origin stands for missing pixels only if it is far from the surface that it is joined to.
    if not to_origin.any() or stretched[to_origin & (lengths > 0)].mean() < 0.5:
        to_origin = none
    boundary, rest = _boundary(faces[to_origin], at_origin), _some(faces[~to_origin])
    if _is_smooth(points, boundary):  # a modelled cone or disc
        return none
    sensors = [np.zeros(3)]
    # A height field's cliffs are real walls, though they lean as if towards a viewpoint.
    if not _is_height_field(points[rest]):
        sensors.append(_meeting_point(points, faces[stretched & ~to_origin]))
    for sensor in sensors:
        if _is_depth_image(points[rest] - sensor):
            found = to_origin | _across_jumps(points - sensor, faces, stretched)
            return found if found.any() and not _is_closed(faces) else none
    holes = np.unique(connected_components(boundary[:, :2], len(points))[boundary[:, 0]])
    return to_origin if len(holes) >= FEWEST_HOLES else none


def _meeting_point(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The point that the faces' longest sides point to. Sides that miss it count for less."""
    corners = points[_some(faces)]
    sides = np.roll(corners, -1, axis=1) - corners
    longest = np.arange(len(sides)), np.linalg.norm(sides, axis=2).argmax(axis=1)
    starts, lengths = corners[longest], np.linalg.norm(sides[longest], axis=1)
    along = sides[longest] / lengths[:, None]
    across = np.eye(3) - along[:, :, None] * along[:, None]
    weights = lengths**2
    for _ in range(8):
        weighted = weights[:, None, None] * across
        if not len(weights) or not np.isfinite(weighted).all():
            return np.zeros(3)
        point = np.linalg.pinv(weighted.sum(axis=0)) @ np.einsum("nij,nj->i", weighted, starts)
        misses = np.linalg.norm(np.cross(point - starts, along), axis=1)
        weights = lengths**2 / (1 + (misses / (np.median(misses) + 1e-9 * lengths)) ** 2)
    return point


def _is_depth_image(corners: np.ndarray) -> bool:
    """Whether, from the origin, the faces are small and even, and none is a sliver."""
    ranges = np.linalg.norm(corners, axis=2)
    apart = _least(ranges) > AT_THE_SENSOR * np.median(ranges)
    if apart.sum() < FEWEST_FACES:
        return False
    rays = corners[apart] / ranges[apart, :, None]
    angles = _longest_sides(rays.reshape(-1, 3), np.arange(rays.size // 3).reshape(-1, 3))
    small, middle, large = np.quantile(angles, [0.05, 0.5, 0.99])
    # Twice the solid angle. A face of half a pixel has 0.5 of its diagonal's square.
    areas = np.abs(dot(rays[:, 0], np.cross(rays[:, 1], rays[:, 2]))) / angles**2
    width = np.linalg.norm(np.ptp(rays[:, 0], axis=0))
    return bool(
        large < EVEN * small and np.mean(areas > 0.2) > 0.97 and width > max(8 * middle, 0.1)
    )


def _across_jumps(points: np.ndarray, faces: np.ndarray, stretched: np.ndarray) -> np.ndarray:
    """A floor seen at a grazing angle is steep too, but its faces are like those beside them."""
    ranges = np.linalg.norm(points, axis=1)
    nearest, farthest = _least(ranges[faces]), -_least(-ranges[faces])
    widths = nearest * _longest_sides(points / ranges[:, None], faces) / np.sqrt(2)
    least = np.maximum(np.where(stretched, STEEP, EDGE_ON) * widths, LEAST_JUMP * nearest)
    is_deep = farthest - nearest > least
    return is_deep | (nearest < AT_THE_SENSOR * np.median(farthest[nearest > 0]))


def _boundary(fan: np.ndarray, is_hub: np.ndarray) -> np.ndarray:
    """The (n, 2) sides of the faces round a vertex that do not touch it."""
    sides = np.column_stack(edges(fan))
    return sides[~is_hub[sides].any(axis=1)]


def _is_smooth(points: np.ndarray, boundary: np.ndarray) -> bool:
    """Whether it has neither ends nor corners, as the outline of some pixels would."""
    along = points[boundary[:, 1]] - points[boundary[:, 0]]
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    ends, pulls = boundary.T.ravel(), np.concatenate([along, -along])
    bends = np.linalg.norm([np.bincount(ends, pull) for pull in pulls.T], axis=0)
    return bool(len(boundary) and bends.max() < 0.5)


def _is_height_field(corners: np.ndarray) -> bool:
    """Whether the faces all cover the same area, seen along some axis."""
    shadows = np.abs(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    least, most = np.quantile(shadows, [0.01, 0.99], axis=0)
    return bool((least > 0.95 * most).any())


def _is_closed(faces: np.ndarray) -> bool:
    starts, ends = edges(faces.astype(np.int64))
    sides = np.minimum(starts, ends) << 32 | np.maximum(starts, ends)
    return bool((np.unique(sides, return_counts=True)[1] == 2).all())


def _longest_sides(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    squares = np.zeros(len(faces))
    for corner in range(3):
        sides = points.take(faces[:, corner], 0) - points.take(faces[:, corner - 1], 0)
        np.maximum(squares, dot(sides, sides), out=squares)
    return np.sqrt(squares)


def _least(values: np.ndarray) -> np.ndarray:
    """Of each row of three. numpy is slow along short rows."""
    return np.minimum(np.minimum(values[:, 0], values[:, 1]), values[:, 2])


def _some(faces: np.ndarray) -> np.ndarray:
    return faces[:: len(faces) // SAMPLE + 1]
