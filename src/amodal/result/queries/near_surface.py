"""Which queries are near the surface of any completion, however unlikely the volume finds it."""

from collections.abc import Sequence

import numpy as np

from amodal._util.threads import in_parallel
from amodal.geometry.meshes.mesh import Mesh, keep_faces, split_long_edges
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.points import dot
from amodal.geometry.voxel_grid import group_cells


class SurfacePoints:
    """Each completion as points, which is far quicker to ask than its triangles."""

    def __init__(self, meshes: Sequence[Mesh], tolerance: float, cell: float) -> None:
        self._tolerance, self._reach = tolerance, max(tolerance, 1.5 * cell)
        self.points, self._confidences, self._grids = zip(
            *in_parallel(self._as_points, meshes), strict=True
        )

    def near(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether any has surface by each position, and their mean confidence that it is there."""
        near, total = np.zeros(len(queries), bool), np.zeros(len(queries))
        for points, confidence, grid in zip(
            self.points, self._confidences, self._grids, strict=True
        ):
            rows = grid.nearest(queries)
            (found,) = np.nonzero(rows >= 0)
            gaps = np.linalg.norm(points[rows[found]] - queries[found], axis=1)
            near[found] = True
            total[found] += confidence[rows[found]] * (gaps <= self._tolerance)
        return near, total / len(self.points)

    def _as_points(self, mesh: Mesh) -> tuple[np.ndarray, np.ndarray, PointGrid]:
        a, b, c = (mesh.vertices.take(corner, axis=0) for corner in mesh.faces.T)
        longest = np.maximum.reduce([dot(side, side) for side in (b - a, c - b, a - c)])
        points, confidence = mesh.vertices, mesh.confidence
        if (coarse := longest > (1.5 * self._reach) ** 2).any():
            extra = split_long_edges(keep_faces(mesh, coarse), 1.5 * self._reach)
            points = np.concatenate([points, extra.vertices])
            confidence = np.concatenate([confidence, extra.confidence])
        kept = group_cells(points, self._reach / 3).firsts
        return points[kept], confidence[kept], PointGrid(points[kept], self._reach)
