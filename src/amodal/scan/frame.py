"""A scan as the methods see it, and the way back to its own frame."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Frame:
    """level = scale · rotation · (scan − origin). The rotation is proper: it never mirrors.

    If a scan's heights are in another unit than its x and y, the rotation's third column is
    stretched by the ratio of the two. Directions are true ones, which that leaves alone.
    """

    rotation: np.ndarray  # (3, 3); its rows are the levelled X, Y and Z in the scan's frame
    origin: np.ndarray  # (3,) in the scan's frame and units
    scale: float  # metres per unit of the scan

    @property
    def stretch(self) -> np.ndarray:
        """(3,) each of the scan's axes' unit over `scale`: ones, unless heights differ."""
        lengths = np.linalg.norm(self.rotation, axis=0)
        return np.where(np.isclose(lengths, 1, rtol=1e-9), 1, lengths)

    def to_level(self, points: np.ndarray) -> np.ndarray:
        return (np.asarray(points, np.float64) - self.origin) @ (self.scale * self.rotation.T)

    def to_scan(self, points: np.ndarray) -> np.ndarray:
        inverse = self.rotation / (self.scale * self.stretch**2)
        return np.asarray(points, np.float64) @ inverse + self.origin

    def directions_to_level(self, directions: np.ndarray) -> np.ndarray:
        return np.asarray(directions, np.float64) @ (self.rotation / self.stretch).T

    def directions_to_scan(self, directions: np.ndarray) -> np.ndarray:
        return np.asarray(directions, np.float64) @ (self.rotation / self.stretch)

    @property
    def matrix(self) -> np.ndarray:
        """4×4, from the scan's frame to the levelled one, for column vectors."""
        matrix = np.eye(4)
        matrix[:3, :3] = self.scale * self.rotation
        matrix[:3, 3] = -matrix[:3, :3] @ self.origin
        return matrix


@dataclass(frozen=True)
class Findings:
    """What was found in a scan and what was assumed. Lengths are in metres."""

    name: str
    format: str
    units: str  # "m", "mm" and so on, or a length such as "0.25 m"
    units_from: Literal["option", "file", "assumed"]
    up: tuple[float, ...]  # in the scan's frame
    up_from: Literal["option", "floor", "walls", "ground", "crs", "convention"]
    floor: float | None  # its levelled height, if one is in view; of open ground, the lowest
    extent: tuple[float, ...]  # along the levelled axes
    spacing: float  # the side of the square of surface that one point stands for
    points_read: int
    points_used: int
    non_finite: int
    duplicates: int
    strays: int  # outliers
    frames: int
    skipped_frames: int
    notes: tuple[str, ...]
    open_ground: bool = False  # the floor is no plane, but rough terrain

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, eq=False)
class Levelled:
    """Clean points in metres about the origin, with +Z up and walls along X and Y."""

    points: np.ndarray  # (n, 3) float64
    colors: np.ndarray | None  # (n, 3) uint8
    normals: np.ndarray | None  # (n, 3) unit vectors, NaN where unknown
    sensors: np.ndarray | None  # (n, 3), NaN where unknown
    frame: Frame
    findings: Findings
