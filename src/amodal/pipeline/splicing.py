"""Replacing some upright columns of an estimate by those of another on the same voxels."""

from dataclasses import dataclass, replace

import numba
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh, keep_faces, without_collapsed
from amodal.geometry.points import bounds_of


@dataclass(frozen=True, eq=False)
class Columns:
    """A value for each column of a floor plan. Those on its border go on for ever."""

    values: np.ndarray  # (x, y)
    corner: np.ndarray  # (2,) of column [0, 0], in metres
    side: float

    @classmethod
    def distances_from(cls, points: np.ndarray, voxel: float, width: int, most: int) -> "Columns":
        """In voxels, for columns that are `width` voxels wide. The border is beyond `most`."""
        side, border = width * voxel, most // width + 1
        low, high = np.floor(bounds_of(points)[:, :2] / side).astype(int) + np.c_[[-border, border]]
        empty = np.ones(high - low + 1, bool)
        empty[tuple((np.floor(points[:, :2] / side).astype(int) - low).T)] = False
        distances = width * ndimage.distance_transform_edt(empty)
        return cls(distances.astype(np.float32), low * side, side)

    def at(self, points: np.ndarray, to_level: np.ndarray | None = None) -> np.ndarray:
        """`to_level` is a 4×4 matrix, for points in another frame."""
        matrix = (np.eye(4) if to_level is None else to_level)[:2].copy()
        matrix[:, 3] -= self.corner
        return self.values.take(_columns_of(points, matrix / self.side, *self.values.shape))

    def judged_by(self, volume: Volume) -> np.ndarray:
        """(x, y): which columns a volume knows anything of."""
        first = (self.corner + self.side / 2 - volume.origin[:2]) / volume.spacing
        steps, known = np.eye(2) * self.side / volume.spacing, volume.known.any(axis=2)
        return ndimage.affine_transform(known, steps, first, self.values.shape, order=0)


@numba.njit(cache=True, nogil=True)
def _columns_of(points: np.ndarray, matrix: np.ndarray, length: int, width: int) -> np.ndarray:
    found = np.empty(len(points), np.int64)
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        u = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3]
        v = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3]
        found[row] = int(min(max(u, 0), length - 1)) * width + int(min(max(v, 0), width - 1))
    return found


def spliced(old: Estimate, new: Estimate, taken: Columns) -> Estimate:
    """`new` in the columns that are true, and `old` in the others."""
    cell = max(old.cell, new.cell)
    pairs = zip((old.best, *old.samples), (new.best, *new.samples), strict=True)
    best, *samples = (_spliced_mesh(*pair, taken, cell) for pair in pairs)
    volume = _spliced_volume(old.volume, new.volume, taken)
    return replace(new, best=best, samples=tuple(samples), volume=volume, cell=cell)


def _spliced_mesh(old: Mesh, new: Mesh, taken: Columns, cell: float) -> Mesh:
    """Faces across the seam come from `new`, with their outer corners welded to `old`'s."""
    old_inside, new_inside = taken.at(old.vertices), taken.at(new.vertices)
    dropped, added = _touching(old.faces, old_inside), new.faces[_touching(new.faces, new_inside)]
    old_seam, new_seam = np.unique(old.faces[dropped]), np.unique(added)
    old_seam, new_seam = old_seam[~old_inside[old_seam]], new_seam[~new_inside[new_seam]]
    tree = KDTree(old.vertices[old_seam])
    gaps, nearest = tree.query(new.vertices[new_seam], distance_upper_bound=cell)
    numbers = len(old.vertices) + np.arange(len(new.vertices), dtype=np.int32)
    numbers[new_seam[gaps < cell]] = old_seam[nearest[gaps < cell]]
    added = without_collapsed(numbers[added])
    both = Mesh(
        np.concatenate([old.vertices, new.vertices]),
        np.concatenate([old.faces, added]),
        np.concatenate([old.confidence, new.confidence]),
    )
    return keep_faces(both, np.r_[~dropped, np.ones(len(added), bool)])


def _touching(faces: np.ndarray, inside: np.ndarray) -> np.ndarray:
    a, b, c = inside[faces].T
    return a | b | c


def _spliced_volume(old: Volume, new: Volume, taken: Columns) -> Volume:
    offset = np.rint((new.origin - old.origin) / old.spacing).astype(int)
    low = np.minimum(offset, 0)
    shape = tuple(np.maximum(old.known.shape, offset + new.known.shape) - low)
    origin = old.origin + low * old.spacing
    nodes = origin + old.spacing * np.indices((*shape[:2], 1)).reshape(3, -1).T
    columns = taken.at(np.ascontiguousarray(nodes)).reshape(shape[:2])
    old_box = tuple(map(slice, -low, old.known.shape - low))
    new_box = tuple(map(slice, offset - low, offset - low + new.known.shape))

    def field(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        values = np.zeros(shape, before.dtype)
        values[old_box] = before
        values[columns] = 0
        np.copyto(values[new_box], after, where=columns[new_box[:2]][..., None])
        return values

    surface, inside = field(old.surface, new.surface), field(old.inside, new.inside)
    return replace(
        old, origin=origin, surface=surface, inside=inside, known=field(old.known, new.known)
    )
