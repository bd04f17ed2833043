"""Pictures of meshes and points with +Z up, drawn without a graphics card."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from amodal.geometry.meshes import rasteriser
from amodal.geometry.meshes.mesh import mesh_normals
from amodal.geometry.points import direction
from amodal.result.surface import SEEN_COLOR

MARGIN = 0.04  # of the picture's size, on each side
OCCLUSION_RADIUS = 0.06  # of the picture's shorter side


@dataclass(frozen=True)
class Camera:
    """An orthographic view. Share one among pictures that are to be compared."""

    axes: np.ndarray
    """Rows: the picture's right, its down, and the line of sight."""
    centre: np.ndarray
    """The point in the middle of the picture, along those axes."""
    zoom: float
    """Pixels to a unit of length."""
    size: tuple[int, int]
    """Width and height in pixels."""

    @classmethod
    def framing(
        cls,
        points: np.ndarray,
        azimuth: float = -60.0,
        elevation: float = 35.0,
        size: tuple[int, int] = (800, 600),
    ) -> "Camera":
        """The view that just holds the points, from `azimuth` degrees round from +X towards +Y."""
        turn, rise = np.radians([azimuth, elevation])
        sight = -direction(turn, rise)
        right = np.array([-np.sin(turn), np.cos(turn), 0])
        axes = np.array([right, np.cross(sight, right), sight])
        seen = axes @ points.T
        low, high = seen.min(axis=1), seen.max(axis=1)
        pixel = max(((high - low)[:2] / size).max(), 1e-12) / (1 - 2 * MARGIN)
        return cls(axes, (low + high) / 2, 1 / pixel, size)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Column, row and depth in pixels, with the picture's top left corner at zero."""
        shift = np.array([*self.size, 0]) / 2 - self.zoom * self.centre
        return points @ (self.zoom * self.axes.T) + shift


def render(
    vertices: np.ndarray,
    faces: np.ndarray,
    colors: ArrayLike = SEEN_COLOR,
    camera: Camera | None = None,
) -> Image.Image:
    """A shaded picture of a mesh on white. `colors` is one RGB from 0 to 255, or one a vertex.

    >>> render(vertices, faces, camera=Camera.framing(vertices, azimuth=30)).save("mesh.png")
    """
    return render_each(vertices, faces, [colors], camera or Camera.framing(vertices))[0]


def render_each(
    vertices: np.ndarray, faces: np.ndarray, colorings: Sequence[ArrayLike], camera: Camera
) -> list[Image.Image]:
    """One picture for each colouring of a mesh, which is drawn and lit only once."""
    points = (2 * camera.project(vertices) - 0.5).astype(np.float32, order="C")  # 2 × 2 a pixel
    faces = np.array(faces, np.int32, order="C")
    if faces.size and not 0 <= faces.min() <= faces.max() < len(points):
        raise IndexError("faces name vertices that do not exist")
    width, height = 2 * camera.size[0], 2 * camera.size[1]
    depth, owner, weights = rasteriser.rasterise(points, faces, height, width)
    taps = rasteriser.occlusion_taps(OCCLUSION_RADIUS * min(width, height))
    normals, reach = mesh_normals(points, faces), float(np.abs(taps).max())
    light = rasteriser.shade(depth, owner, weights, faces, *normals, taps, reach)
    per_vertex = (np.broadcast_to(c, points.shape).astype(np.uint8, order="C") for c in colorings)
    return [Image.fromarray(rasteriser.paint(owner, weights, light, faces, c)) for c in per_vertex]


def render_points(
    points: np.ndarray,
    normals: np.ndarray,
    radius: float | np.ndarray,
    colors: ArrayLike = SEEN_COLOR,
    camera: Camera | None = None,
) -> Image.Image:
    """Points drawn as squares across their unit normals; `radius` is one length, or one a point."""
    along = np.cross(normals, np.array([0.13, 0.21, 1], np.float32))  # few normals lie along this
    along *= (radius / np.maximum(np.linalg.norm(along, axis=1), 1e-9))[:, None]
    across = np.cross(normals, along)
    corners = np.concatenate([points + along, points + across, points - along, points - across])
    halves = len(points) * np.array([[0, 1, 2], [0, 2, 3]], np.int32)
    faces = (np.arange(len(points), dtype=np.int32)[:, None, None] + halves).reshape(-1, 3)
    return render(corners, faces, np.tile(np.broadcast_to(colors, points.shape), (4, 1)), camera)
