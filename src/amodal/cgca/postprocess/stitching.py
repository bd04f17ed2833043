"""Join a fine surface to a learned mesh, in place of whatever it contradicts.

A contradicted vertex is merged into the fine surface's boundary. So the faces between such vertices
vanish, and those that also have a sound corner become the seam.
"""

import numpy as np

from amodal.cgca.postprocess.mls import planes_at
from amodal.cgca.postprocess.rods import Rods
from amodal.cgca.postprocess.visibility import RayLookup
from amodal.geometry.boundaries import boundary_edges, laplacian_smooth
from amodal.geometry.components import connected_components
from amodal.geometry.mesh import Mesh, keep_vertices, mesh_normals, without_collapsed
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.points import dot, edges
from amodal.scan import Levelled

# Metres from the fine surface, within which a learned vertex:
REPLACED = 0.03  # may be the same surface
RELAXED = 0.04  # gives way, if it is a guess
WEB = 0.05  # is a web between rods, if it is a guess beside one
JUDGED = 0.06  # goes, if the sensor saw through it
FAR_BEHIND = 0.15  # metres past a vertex: a ray that ends here met some other surface
ROD_END = 0.012  # metres: the step at which a rod's end is told from its middle
HEMMED = 0.45  # of a vertex's neighbours
GUESSED = 1.5  # steps from the nearest point, beyond which a vertex is a guess


class Stitcher:
    def __init__(self, fine: Mesh, step: float, scan: Levelled, rods: Rods) -> None:
        self._fine, self._step, self._points = fine, step, scan.points
        self._normals = mesh_normals(fine.vertices, fine.faces)[1]
        # The seam lies one edge in from the boundary, whose notches would otherwise stay open.
        outline, (starts, ends) = boundary_edges(fine.faces)[0], edges(fine.faces)
        self._boundary = np.setdiff1d(ends[np.isin(starts, outline)], outline)
        self._near_fine = PointGrid(fine.vertices, JUDGED)
        self._near_boundary = PointGrid(fine.vertices[self._boundary], REPLACED)
        self._near_rods = PointGrid(rods.centres, WEB)
        # Off a rod's end, the learned surface is its continuation. The last entry is for no rod.
        axes = rods.centres / ROD_END
        middles = planes_at(axes, axes).centres
        self._midway = np.r_[np.linalg.norm(middles - axes, axis=1) < 0.45, False]
        self._near_points = PointGrid(scan.points, JUDGED)
        self._sight = None if scan.sensors is None else RayLookup(scan.points, scan.sensors)

    def onto(self, mesh: Mesh) -> Mesh:
        fine, count = self._fine, len(mesh.vertices)
        nearest = self._near_fine.nearest(mesh.vertices)
        touched = (nearest >= 0)[mesh.faces.T].any(axis=0)
        faces, close = mesh.faces[touched], np.flatnonzero(nearest >= 0)
        positions, nearest = mesh.vertices[close], nearest[close]

        rows = self._near_points.nearest(positions)
        guessed = np.linalg.norm(positions - self._points[rows], axis=1) > GUESSED * self._step
        gaps = np.linalg.norm(positions - fine.vertices[nearest], axis=1)
        webs = (guessed | (gaps < 2 * self._step)) & self._midway[
            self._near_rods.nearest(positions)
        ]
        normals = mesh_normals(mesh.vertices, faces)[1][close]
        merged = webs | self._covered(positions, normals, nearest)
        empty = guessed & self._seen_through(positions, rows)
        merged |= _shreds(faces, close[merged | empty], close[guessed], count)[close]

        on_boundary = np.where(webs, -1, self._near_boundary.nearest(positions))
        nearest[on_boundary >= 0] = self._boundary[on_boundary[on_boundary >= 0]]
        merged |= empty & (on_boundary >= 0)
        number = np.arange(count, dtype=np.int32)
        number[close[empty]] = -1  # too far from a boundary for a seam, so its faces go
        number[close[merged]] = count + nearest[merged]
        faces = without_collapsed(number[faces])
        least = faces.min(axis=1)
        faces = faces[(least >= 0) & (least < count)]

        vertices = np.r_[mesh.vertices, fine.vertices]
        free, held = np.zeros(len(vertices), bool), np.ones(len(vertices), bool)
        free[close], held[close] = guessed & (gaps < RELAXED), ~guessed
        laplacian_smooth(vertices, *edges(faces), free, rounds=8)
        component = connected_components(faces, len(vertices))
        attached = (
            np.bincount(component, held)[component] > 0
        )  # the rest are crumbs of what was cut away

        faces = np.r_[mesh.faces[~touched], faces, fine.faces + count]
        confidence = np.r_[mesh.confidence, fine.confidence]
        return keep_vertices(Mesh(vertices, faces, confidence), attached)

    def _covered(
        self, positions: np.ndarray, normals: np.ndarray, nearest: np.ndarray
    ) -> np.ndarray:
        """Whether each vertex lies over or under the fine surface, and is not the far side."""
        offsets, own = positions - self._fine.vertices[nearest], self._normals[nearest]
        heights, squares = dot(offsets, own), dot(offsets, offsets)
        over = squares - heights**2 < np.maximum(self._step, 0.6 * np.abs(heights)) ** 2
        far_side = (heights < -self._step) & (dot(normals, own) < 0.3)
        return (squares < REPLACED**2) & over & ~far_side

    def _seen_through(self, positions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A vertex just before a ray's end stands for it, unless the fine surface does."""
        if self._sight is None:
            return np.zeros(len(positions), bool)
        ends, beyond = self._sight.past(positions, rows, self._step)
        ends = self._points[ends]
        gaps = np.linalg.norm(self._fine.vertices[self._near_fine.nearest(ends)] - ends, axis=1)
        return beyond > np.where(gaps < self._step, 2 * self._step, FAR_BEHIND)


def _shreds(faces: np.ndarray, wrong: np.ndarray, guessed: np.ndarray, count: int) -> np.ndarray:
    """Which guessed vertices are so hemmed in by wrong ones that they would be left as spikes."""
    starts, ends = edges(faces)
    gone, shreds = np.zeros((2, count), bool)
    gone[wrong] = True
    enough = HEMMED * np.bincount(starts, minlength=count)[guessed]
    for _ in range(4):
        shreds[guessed] = np.bincount(starts, (gone | shreds)[ends], count)[guessed] > enough
    return shreds & ~gone
