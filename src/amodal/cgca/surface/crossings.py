"""Where sensors' rays go through meshes, well before their own ends."""

from collections.abc import Sequence

import numba
import numpy as np

from amodal.estimate import Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.points import dot
from amodal.geometry.rays import march, ray_between, voxel_at
from amodal.geometry.vectors import plus_scaled, vector
from amodal.geometry.voxel_grid import group_cells

# All in metres.
STEP = 0.02  # along a ray, and between the ends of the rays that are followed
CLEARANCE = 0.06  # before its end, where a ray stops counting
REACH = 0.035  # round the position where it goes through
BEHIND = 0.025  # a ray that ends nearer than this to a vertex's plane only grazed it


class RaySteps:
    """The steps of rays that lie in a voxel with a vertex of any of the meshes."""

    def __init__(
        self, points: np.ndarray, sensors: np.ndarray, grid: Volume, meshes: Sequence[Mesh]
    ) -> None:
        self._grid, used = grid, group_cells(points, STEP).firsts
        ends, backs = points[used], sensors[used] - points[used]
        held = self.voxels_of(meshes)
        owners, self.left = _steps_in(self._in_voxels(ends), backs, held, grid.spacing)
        backs = backs[owners]
        self.backs = (backs / np.linalg.norm(backs, axis=1, keepdims=True)).astype(np.float32)
        self.positions = ends[owners].astype(np.float32) + self.left[:, None] * self.backs

    def voxels_of(self, meshes: Sequence[Mesh]) -> np.ndarray:
        held = np.zeros(self._grid.known.shape, bool)
        for mesh in meshes:
            held.flat[self.index_at(mesh.vertices)] = True
        return held

    def index_at(self, positions: np.ndarray) -> np.ndarray:
        cells = self._in_voxels(positions).astype(np.int32)
        return np.ravel_multi_index(tuple(cells.T), self._grid.known.shape, mode="clip")

    def _in_voxels(self, positions: np.ndarray) -> np.ndarray:
        return (positions - self._grid.origin) / self._grid.spacing + 0.5


class Crossings:
    """Only the steps in one mesh's own voxels count, so that no sample depends on the others."""

    def __init__(self, steps: RaySteps, mesh: Mesh) -> None:
        self._steps = steps
        self._own = np.flatnonzero(steps.voxels_of([mesh]).flat[steps.index_at(steps.positions)])
        self._near_own = PointGrid(steps.positions[self._own], REACH)

    def near(self, positions: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, ...]:
        """Which vertices have a ray going through their plane within reach.

        Then how far aside of each it goes through, and how far behind the plane it ends.
        """
        nearest = self._near_own.nearest(positions)
        close = np.flatnonzero(nearest >= 0)
        rows, normals = self._own[nearest[close]], normals[close]
        backs, offsets = self._steps.backs[rows], self._steps.positions[rows] - positions[close]
        slopes = dot(backs, normals)
        along = -dot(offsets, normals) / np.where(slopes == 0, 1, slopes)
        aside = np.linalg.norm(offsets + along[:, None] * backs, axis=1)
        beyond = self._steps.left[rows] + along
        behind = beyond * np.abs(slopes)
        through = (aside < REACH) & (beyond > CLEARANCE) & (behind > BEHIND)
        return close[through], aside[through], behind[through]


@numba.njit(cache=True, nogil=True)
def _steps_in(
    ends: np.ndarray, backs: np.ndarray, wanted: np.ndarray, voxel: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each step in a wanted voxel: its ray, and how far that has still to go.

    `ends` are in voxels, and `backs` lead from them to the sensors, in metres.
    """
    start, step = CLEARANCE / voxel, STEP / voxel
    owners, left = [], []
    for row in range(len(ends)):
        end = vector(ends, row)
        ray, length = ray_between(end, plus_scaled(end, vector(backs, row), 1 / voxel))
        for n in march(wanted.shape, ray, start, length - step, step):
            if wanted[voxel_at(ray, start + n * step)]:
                owners.append(row)
                left.append(CLEARANCE + n * STEP)
    return np.array(owners, np.int32), np.array(left, np.float32)
