"""The surface that the completions guess at, and the positions that it can be seen from."""

from dataclasses import dataclass

import numba
import numpy as np

from amodal.estimate import Estimate
from amodal.geometry.meshes.mesh import Mesh, mesh_normals
from amodal.geometry.meshes.sampling import faces_by_area, interpolate, random_weights
from amodal.geometry.rays import march, ray_between, voxel_at
from amodal.geometry.vectors import inner, minus, plus_scaled, vector
from amodal.result.support import Support

MOST_COMPLETIONS = 8  # one bit each
PATCHES_PER_M2, FEWEST_PATCHES, MOST_PATCHES = 80, 2000, 12_000
SURPLUS = 4  # points drawn for each patch that is wanted, since most land on observed surface
MOST_VOXELS = 50_000_000
LIFT = 1.2  # voxels: a ray starts this far off its patch, clear of the patch's own voxels
GRAZING = 0.15  # a sensor gets few returns below this cosine to the normal


@dataclass(frozen=True)
class Hidden:
    """Patches of unobserved surface, each from one completion, and what hides them."""

    positions: np.ndarray  # (n, 3) float32
    normals: np.ndarray  # (n, 3) float32
    owners: np.ndarray  # (n,) uint8, with the bit of the patch's completion set
    area: float  # square metres that each stands for, as a mean over the completions
    blocked: np.ndarray  # (x, y, z) uint8, a bit for each completion that fills the voxel
    corner: np.ndarray
    voxel: float

    @classmethod
    def of(cls, estimate: Estimate, support: Support, rng: np.random.Generator) -> "Hidden":
        meshes = (estimate.best, *estimate.samples)[:MOST_COMPLETIONS]
        volume = estimate.volume
        extent = volume.spacing * np.array(volume.known.shape)
        voxel = max(volume.spacing, estimate.cell, (extent.prod() / MOST_VOXELS) ** (1 / 3))
        corner = volume.origin - volume.spacing / 2
        blocked = np.zeros(np.ceil(extent / voxel - 1e-6).astype(int), np.uint8)
        areas = []
        for number, mesh in enumerate(meshes):
            corners = ((mesh.vertices - corner) / voxel).astype(np.float32)
            areas.append(np.cumsum(_fill(blocked, corners, mesh.faces, 1 << number)) * voxel**2)
        total = sum(running[-1] for running in areas)
        count = int(np.clip(PATCHES_PER_M2 * total / len(meshes), FEWEST_PATCHES, MOST_PATCHES))
        area = total / (SURPLUS * count)
        drawn = [_scatter(mesh, a, area, rng) for mesh, a in zip(meshes, areas, strict=True)]
        positions, facing = (np.concatenate(part) for part in zip(*drawn, strict=True))
        owners = np.repeat(1 << np.arange(len(meshes)), [len(spots) for spots, _ in drawn])
        unseen = np.flatnonzero(~support.sees(positions))
        kept = np.sort(rng.permutation(unseen)[:count])
        area *= len(unseen) / max(len(kept), 1) / len(meshes)
        return cls(
            positions[kept],
            facing[kept],
            owners[kept].astype(np.uint8),
            area,
            blocked,
            corner,
            voxel,
        )

    def seen_from(self, eyes: np.ndarray, near: float, far: float) -> np.ndarray:
        """(eyes, patches) bool, for a sensor that sees all round between these distances."""
        positions, eyes = (
            ((p - self.corner) / self.voxel).astype(np.float32) for p in (self.positions, eyes)
        )
        return _visible(
            eyes,
            positions,
            self.normals,
            self.owners,
            self.blocked,
            near / self.voxel,
            far / self.voxel,
        )


def _scatter(
    mesh: Mesh, running_area: np.ndarray, area: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A point and its normal for each `area` of the mesh."""
    faces = mesh.faces[faces_by_area(running_area, area)]
    weights = random_weights(len(faces), rng).astype(np.float32)
    return interpolate(mesh.vertices, faces, weights), mesh_normals(mesh.vertices, faces)[0]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _fill(blocked: np.ndarray, corners: np.ndarray, faces: np.ndarray, bit: int) -> np.ndarray:
    """Set the bit in the voxels that triangles pass through, and return the triangles' areas."""
    nx, ny, nz = blocked.shape
    areas = np.empty(len(faces))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = corners[a, 0], corners[a, 1], corners[a, 2]
        ux, uy, uz = corners[b, 0] - x, corners[b, 1] - y, corners[b, 2] - z
        vx, vy, vz = corners[c, 0] - x, corners[c, 1] - y, corners[c, 2] - z
        cross = (uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2
        areas[face] = np.sqrt(cross) / 2
        parts = (
            int(1.2 * np.sqrt(max(ux * ux + uy * uy + uz * uz, vx * vx + vy * vy + vz * vz))) + 1
        )
        for m in range(parts):
            for n in range(parts - m):
                s, t = (m + 1 / 3) / parts, (n + 1 / 3) / parts
                i, j, k = x + s * ux + t * vx, y + s * uy + t * vy, z + s * uz + t * vz
                if 0 <= i < nx and 0 <= j < ny and 0 <= k < nz:
                    blocked[int(i), int(j), int(k)] |= bit
    return areas


@numba.njit(cache=True, nogil=True, fastmath=True)
def _visible(
    eyes: np.ndarray,
    positions: np.ndarray,
    normals: np.ndarray,
    owners: np.ndarray,
    blocked: np.ndarray,
    near: float,
    far: float,
) -> np.ndarray:
    """Rays run from the patch to the eye, since what hides a patch is mostly next to it."""
    seen = np.zeros((len(eyes), len(positions)), np.bool_)
    for patch in range(len(positions)):
        point, normal = vector(positions, patch), vector(normals, patch)
        for eye in range(len(eyes)):
            offset = minus(vector(eyes, eye), point)
            distance, height = np.sqrt(inner(offset, offset)), inner(offset, normal)
            if not near <= distance <= far or abs(height) <= GRAZING * distance:
                continue
            lift = LIFT if height > 0 else -LIFT  # a thin part is one sheet, seen from both sides
            ray, length = ray_between(plus_scaled(point, normal, lift), vector(eyes, eye))
            step = length / (int(distance / 0.9) + 1)
            for n in march(blocked.shape, ray, 0.0, length - step / 2, step):
                if blocked[voxel_at(ray, n * step)] & owners[patch]:
                    break
            else:
                seen[eye, patch] = True
    return seen
