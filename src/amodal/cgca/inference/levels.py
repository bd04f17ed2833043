"""Coarse to fine: a coarse level's sure guesses stand in for scan points at a finer level."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from amodal.cgca.inference.conditioning import Observation
from amodal.estimate import Estimate, PointTest
from amodal.geometry.meshes.mesh import Mesh, face_areas, keep_vertices
from amodal.geometry.meshes.sampling import even_weights, faces_by_area, interpolate
from amodal.geometry.neighbours import PointGrid

_SURE = 0.6  # the least confidence of a guess that is handed down
_DENSITY = 2.0  # points for each face of a fine voxel
_CLEAR = 1.2  # coarse voxels from the scan, within which the fine level does better alone
_CLEAR_TO_MEET = 0.5  # the same, where it has to meet the coarse surface


@dataclass(frozen=True)
class Guesses:
    points: np.ndarray
    confidence: np.ndarray

    @staticmethod
    def of(coarse: Estimate, fine: Observation, replaced: PointTest | None = None) -> "Guesses":
        """Outside what the fine level has `replaced`, it gets even the unsure guesses."""
        mesh, voxel = coarse.best, coarse.volume.spacing
        if fine.focus:
            mesh = keep_vertices(mesh, fine.focus(mesh.vertices))
        handed = mesh.confidence > _SURE
        handed &= ~PointGrid(fine.points, _CLEAR * voxel).reaches(mesh.vertices)
        if replaced:
            unseen = ~PointGrid(fine.points, _CLEAR_TO_MEET * voxel).reaches(mesh.vertices)
            handed |= unseen & ~replaced(mesh.vertices)
        faces = mesh.faces[handed[mesh.faces].all(1)]
        areas = np.cumsum(face_areas(mesh.vertices, faces))
        faces = faces[faces_by_area(areas, fine.voxel**2 / _DENSITY)] if len(faces) else faces
        points = interpolate(mesh.vertices, faces, even_weights(np.arange(len(faces))))
        return Guesses(points, mesh.confidence[faces].min(1))

    def added_to(self, scan: Observation) -> Observation:
        sensors = scan.sensors
        if sensors is not None:
            sensors = np.vstack([sensors, np.full(self.points.shape, np.nan)])
        return replace(scan, points=np.vstack([scan.points, self.points]), sensors=sensors)

    def limit_confidence(self, fine: Estimate) -> Estimate:
        """The fine level takes the guesses for measurements, so it is too sure of them."""
        volume = fine.volume
        most = np.ones(volume.surface.shape, np.float32)
        nodes = np.rint((self.points - volume.origin) / volume.spacing).astype(int)
        np.minimum.at(most, tuple(nodes.clip(0, np.subtract(most.shape, 1)).T), self.confidence)
        most = ndimage.minimum_filter(most, 3)

        def limited(mesh: Mesh) -> Mesh:
            return replace(
                mesh, confidence=np.minimum(mesh.confidence, volume.at(most, mesh.vertices))
            )

        return replace(
            fine,
            best=limited(fine.best),
            samples=tuple(map(limited, fine.samples)),
            volume=replace(volume, surface=np.minimum(volume.surface, most, dtype=np.float16)),
        )
