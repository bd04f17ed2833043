"""Triangles with evenly spread points on the part that can be seen from outside."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numba
import numpy as np

from amodal.geometry.meshes.sampling import faces_by_area
from amodal.geometry.points import bounds_of, direction
from amodal.scenes.motion import transform_points
from amodal.scenes.raster import cast

DENSITY = 3200  # points a square metre
GOLDEN = (math.sqrt(5) - 1) / 2
WHOLE_WEIGHT = 65535
VIEWS = 28  # directions from which a piece is looked at
FEWEST_VIEWS = 2  # how many of them must see a point: one could be through a crack


@dataclass(frozen=True)
class Piece:
    """Points are held as weights of their triangle's corners, so they follow any deformation."""

    triangles: np.ndarray
    """(t, 3, 3) float32."""
    faces: np.ndarray
    """(n,) int32, each point's triangle."""
    weights: np.ndarray
    """(n, 2) uint16, the second and third corners' shares of WHOLE_WEIGHT."""

    @property
    def points(self) -> np.ndarray:
        points = np.empty((len(self.faces), 3), np.float32)
        _locate(self.triangles, self.faces, self.weights, points)
        return points

    @property
    def bounds(self) -> np.ndarray:
        return bounds_of(self.triangles)

    def moved(self, matrix: np.ndarray) -> "Piece":
        return replace(self, triangles=transform_points(self.triangles, matrix))

    def only(self, indices: np.ndarray) -> "Piece":
        """The same triangles with some of the points."""
        return Piece(self.triangles, self.faces.take(indices), self.weights.take(indices, axis=0))

    def subsampled(self, share: float) -> "Piece":
        """With an evenly spread share of the points."""
        if share >= 1:
            return self
        return self.only(np.arange(0, len(self.faces) - 0.5, 1 / share).astype(int))


def concatenate(pieces: Sequence[Piece]) -> Piece:
    firsts = np.cumsum([0] + [len(piece.triangles) for piece in pieces[:-1]]).tolist()
    return Piece(
        triangles_of(*pieces),
        np.concatenate([piece.faces + first for piece, first in zip(pieces, firsts, strict=True)]),
        np.concatenate([piece.weights for piece in pieces]),
    )


def triangles_of(*pieces: Piece) -> np.ndarray:
    return np.concatenate([piece.triangles for piece in pieces])


def areas(triangles: np.ndarray) -> np.ndarray:
    sides = triangles[:, 1:].astype(float) - triangles[:, :1]
    return np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2


def sample_surface(
    triangles: np.ndarray, rng: np.random.Generator, density: float = DENSITY
) -> Piece:
    """Spread that many points a square metre over all the triangles."""
    triangles = np.array(triangles, np.float32, order="C")
    faces = faces_by_area(np.cumsum(areas(triangles)), 1 / density, rng.random())
    counts = np.bincount(faces, minlength=len(triangles))
    opposite = triangles[:, [1, 2, 0]] - triangles[:, [2, 0, 1]]
    apexes = (opposite**2).sum(axis=2).argmin(axis=1)
    weights = np.empty((len(faces), 2), np.uint16)
    _spread(counts, apexes, rng.random((len(counts), 2)), weights)
    return Piece(triangles, faces, weights)


def exterior(triangles: np.ndarray, rng: np.random.Generator) -> Piece:
    """Sample the triangles, and drop the points that are buried among them."""
    piece = sample_surface(triangles, rng)
    points, (low, high) = piece.points, piece.bounds
    distance = 10 * np.linalg.norm(high - low)
    index = np.arange(VIEWS) * 11 % VIEWS  # far apart in turn, so most points are settled early
    eyes = (low + high) / 2 + distance * directions(
        np.arcsin(1 - (2 * index + 1) / VIEWS), 2 * np.pi * (GOLDEN * index + rng.random())
    )
    sightings = np.zeros(len(points), np.int8)
    for eye in eyes.astype(np.float32):
        unsettled = np.flatnonzero(sightings < FEWEST_VIEWS)
        reach, _ = cast(piece.triangles, eye, points.take(unsettled, axis=0) - eye)
        sightings[unsettled] += reach > 1 - 1e-3 / distance
    return piece.only(np.flatnonzero(sightings >= FEWEST_VIEWS))


def directions(elevation: np.ndarray, bearing: np.ndarray) -> np.ndarray:
    """Unit vectors, (n, 3) float32."""
    return direction(bearing.astype(np.float32), elevation.astype(np.float32))


@numba.njit(cache=True, error_model="numpy")
def _spread(counts: np.ndarray, apexes: np.ndarray, shifts: np.ndarray, out: np.ndarray) -> None:
    """A Fibonacci lattice on each triangle, fanned out from its sharpest corner."""
    n = 0
    for t in range(len(counts)):
        for i in range(counts[t]):
            outward = math.sqrt((i + shifts[t, 0]) / counts[t])
            sideways = shifts[t, 1] + i * GOLDEN
            sideways -= int(sideways)
            a, b, c = 1 - outward, outward * (1 - sideways), outward * sideways
            if apexes[t] == 1:
                b, c = a, b
            elif apexes[t] == 2:
                b, c = c, a
            out[n, 0], out[n, 1] = int(b * WHOLE_WEIGHT), int(c * WHOLE_WEIGHT)
            n += 1


@numba.njit(cache=True)
def _locate(triangles: np.ndarray, faces: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    unit = np.float32(1 / WHOLE_WEIGHT)
    for i in range(len(faces)):
        t, b, c = np.uint32(faces[i]), weights[i, 0] * unit, weights[i, 1] * unit
        for k in range(3):
            a = triangles[t, 0, k]
            out[i, k] = a + b * (triangles[t, 1, k] - a) + c * (triangles[t, 2, k] - a)
