"""Simulated scans: holes cut from a surface, and laser range finders."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from amodal.scenes.motion import transform_points
from amodal.scenes.pieces import DENSITY, Piece, directions
from amodal.scenes.raster import cast


@dataclass(frozen=True)
class Returns:
    points: np.ndarray
    """(m, 3) float32."""
    faces: np.ndarray
    """(m,), the triangle that each came from."""
    sensors: np.ndarray | None = None
    """(m, 3) float32."""

    def only(self, indices: np.ndarray) -> "Returns":
        sensors = None if self.sensors is None else self.sensors.take(indices, axis=0)
        return Returns(self.points.take(indices, axis=0), self.faces.take(indices), sensors)

    def where(self, mask: np.ndarray) -> "Returns":
        return self.only(np.flatnonzero(mask))

    def moved(self, matrix: np.ndarray) -> "Returns":
        sensors = None if self.sensors is None else transform_points(self.sensors, matrix)
        return Returns(transform_points(self.points, matrix), self.faces, sensors)


def merge_returns(scans: Sequence[Returns]) -> Returns:
    sensors = [scan.sensors for scan in scans if scan.sensors is not None]
    return Returns(
        np.concatenate([scan.points for scan in scans]),
        np.concatenate([scan.faces for scan in scans]),
        np.concatenate(sensors) if sensors else None,
    )


def along_rays(eye: np.ndarray, rays: np.ndarray, reach: np.ndarray, faces: np.ndarray) -> Returns:
    """The returns of the rays whose `reach` is finite."""
    hit = np.flatnonzero(np.isfinite(reach))
    sensors = np.tile(eye.astype(np.float32), (len(hit), 1))
    offsets = rays.take(hit, axis=0) * reach.take(hit)[:, None]
    return Returns((sensors + offsets).astype(np.float32, copy=False), faces.take(hit), sensors)


def scatter(piece: Piece, density: float, noise: float, rng: np.random.Generator) -> Returns:
    """Points from all over a piece, backs and undersides too, with noise in every direction."""
    total = len(piece.faces)
    count = min(total, round(total * density / DENSITY))
    chosen = piece.only(rng.choice(total, count, replace=False, shuffle=False))
    offsets = noise * rng.standard_normal((count, 3), np.float32)
    return Returns(chosen.points + offsets, chosen.faces)


def cut_holes(
    scan: Returns, radius: float, keep: float, balls: int, rng: np.random.Generator
) -> Returns:
    """Cut out balls about random points, skipping any that would leave under the share `keep`."""
    alive = np.ones(len(scan.points), bool)
    if len(alive):
        centres = rng.integers(len(alive), size=balls)
        _cut(np.ascontiguousarray(scan.points.T), centres, float(radius), keep * len(alive), alive)
    return scan.where(alive)


@numba.njit(cache=True)
def _cut(
    xyz: np.ndarray, centres: np.ndarray, radius: float, fewest: float, alive: np.ndarray
) -> None:
    for ball in range(len(centres)):
        x, y, z = xyz[0, centres[ball]], xyz[1, centres[ball]], xyz[2, centres[ball]]
        for cutting in range(2):  # count what would be left, then cut
            left = 0
            for i in range(len(alive)):
                dx, dy, dz = xyz[0, i] - x, xyz[1, i] - y, xyz[2, i] - z
                stays = alive[i] & (dx * dx + dy * dy + dz * dz > radius * radius)
                left += stays
                if cutting:
                    alive[i] = stays
            if left < fewest:
                break


def range_find(
    triangles: np.ndarray, eye: np.ndarray, rays: np.ndarray, noise: float, rng: np.random.Generator
) -> Returns:
    """What a laser sees along unit rays, with noise in range."""
    reach, faces = cast(triangles, eye, rays)
    reach += noise * rng.standard_normal(len(reach), np.float32)
    return along_rays(eye, rays, reach, faces)


def sweep_rays(
    count: int, field: tuple[float, float], lines: float | None, rng: np.random.Generator
) -> np.ndarray:
    """About `count` unit rays all round, between two elevations in radians.

    They are random if `lines` is None. Otherwise they lie on a grid of angles whose step in
    elevation is `lines` times its step in bearing.
    """
    low, high = field
    if lines is None:
        elevation = np.arcsin(rng.uniform(np.sin(low), np.sin(high), count).astype(np.float32))
        return directions(elevation, rng.uniform(0, 2 * np.pi, count))
    rows = max(1, round(np.sqrt(count * (high - low) / (2 * np.pi * lines))))
    columns = count // rows
    elevation = low + (high - low) * (np.arange(rows) + rng.random()) / rows
    bearing = 2 * np.pi * (np.arange(columns) + rng.random()) / columns
    return directions(np.repeat(elevation, columns), np.tile(bearing, rows))


def rays_at(
    bounds: np.ndarray, eye: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Unit rays towards random spots in and just about a box."""
    rays = (bounds[0] - 0.1 - eye + rng.random((count, 3)) * (bounds[1] - bounds[0] + 0.2)).T
    return (rays / np.sqrt(rays[0] ** 2 + rays[1] ** 2 + rays[2] ** 2)).T.astype(np.float32, "C")
