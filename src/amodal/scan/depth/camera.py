"""Depth frames, and their points."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.depth.calibration import parse_intrinsics
from amodal.scan.depth.flying_pixels import find_flying_pixels, flying_pixels_note
from amodal.scan.depth.intrinsics import Intrinsics, same_shape, size_of
from amodal.scan.options import parse_numbers, to_numpy
from amodal.scan.preprocess.passes import transform
from amodal.scan.scan import Y_UP, Z_UP, Scan, Source

SATURATED = 65535  # some cameras write this for no reading


@dataclass(frozen=True, eq=False)
class DepthFrame:
    depth: np.ndarray  # (h, w), along the optical axis, NaN for no reading
    intrinsics: Intrinsics  # for this size
    pose: np.ndarray  # from the camera (x right, y down, z forward) to the world
    colors: np.ndarray | None = None  # (h, w, 3)
    confidence: np.ndarray | None = None  # (h, w): ARKit's 0 (low), 1 or 2
    flying: int = 0  # pixels removed
    unsure: int = 0

    @staticmethod
    def of(image: np.ndarray, camera: Intrinsics, scale: float, pose: np.ndarray) -> "DepthFrame":
        """From an image in the camera's own depth units, `scale` to the metre."""
        if image.size > limits.MAX_DEPTH_PIXELS:
            raise InputError(
                f"the image has {image.size:,} pixels; the limit is {limits.MAX_DEPTH_PIXELS:,}"
            )
        (scale,) = parse_numbers(scale, 1, "depth_scale must be the depth units in a metre")
        if scale <= 0 or (scale < 1 and image.dtype.kind != "f"):
            raise InputError(
                f"depth_scale is the depth units in a metre (1000 for millimetres), not {scale:g}"
            )
        depth = image.astype(np.float64)
        depth[~np.isfinite(depth) | (depth <= 0) | (depth == SATURATED)] = np.nan
        return DepthFrame(depth / scale, camera.fitted(size_of(image)), pose)

    def cleaned(self) -> "DepthFrame":
        """Without its flying pixels and its readings of low confidence."""
        flying = find_flying_pixels(self.intrinsics.unproject(self.depth))
        depth, unsure = np.where(flying, np.nan, self.depth), 0
        if self.confidence is not None:
            low = (self.confidence == 0) & np.isfinite(depth)
            depth[low], unsure = np.nan, int(low.sum())
        return replace(self, depth=depth, flying=int(flying.sum()), unsure=unsure)

    def coloured(self, image: np.ndarray, lens: Intrinsics | None = None) -> "DepthFrame":
        """From an image of any size with the same viewpoint, and by default the same view."""
        size, lens = size_of(image), lens or self.intrinsics
        lens = lens.resized(lens.size or (size if lens.suits(size) else lens.likely_size()), size)
        height, width = self.depth.shape
        rows = lens.project(self.intrinsics.unproject(np.ones((height, 1))))[0].astype(int)
        columns = lens.project(self.intrinsics.unproject(np.ones((1, width))))[1].astype(int)
        colors = image.take(rows.ravel(), 0, mode="clip").take(columns.ravel(), 1, mode="clip")
        return replace(self, colors=colors)

    def cloud(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The readings as points in the world, and their colours."""
        read = np.flatnonzero(np.isfinite(self.depth))

        def readings(image: np.ndarray) -> np.ndarray:
            return image.reshape(self.depth.size, -1).take(read, 0)

        points = readings(self.intrinsics.unproject(self.depth))
        rotation, position = self.pose[:3, :3].copy(), self.pose[:3, 3]
        world = -np.linalg.solve(rotation, position)  # its origin, in the camera's frame
        points = transform(points, world, rotation)
        return points, None if self.colors is None else readings(self.colors)

    def scan(self, source: Source) -> Scan:
        if self.flying:
            source = source.noting(flying_pixels_note(self.flying))
        return Scan(*self.cloud(), sensors=self.pose[:3, 3], source=source)


def is_pose(matrix: np.ndarray) -> bool:
    """Whether a 4×4 matrix is a rigid motion of column vectors."""
    rotation = matrix[:3, :3]
    return bool(
        np.isfinite(matrix).all()
        and np.abs(rotation @ rotation.T - np.eye(3)).max() < 0.02
        and np.linalg.det(rotation) > 0
        and np.abs(matrix[3] - (0, 0, 0, 1)).max() < 1e-3
    )


def posed_source(poses: np.ndarray, source: Source) -> Source:
    """Add the likely up direction: the world's Z or Y if the cameras stand upright in it."""
    right, down, forward = poses[:, :3, :3].transpose(2, 0, 1)
    for axis in (Z_UP, Y_UP):
        if np.median(np.abs(right @ axis)) < 0.2 and np.median(down @ axis) < -0.2:
            return replace(source, up=axis)
    middle = len(poses) // 2
    return replace(
        source, up=tuple((0 - down[middle]).tolist()), forward=tuple(forward[middle].tolist())
    )


def from_depth(
    depth: Any, intrinsics: Any, pose: Any, depth_scale: float | None, colors: Any
) -> Scan:
    """See `Scan.from_depth`."""
    camera, depth = parse_intrinsics(intrinsics), to_numpy(depth)
    depth = depth.squeeze() if depth.ndim > 2 else depth
    if depth.ndim != 2 or not depth.size or depth.dtype.kind not in "fiu":
        raise InputError(f"depth must be numbers of shape (h, w), not {depth.dtype} {depth.shape}")
    matrix = np.eye(4) if pose is None else _parse_pose(pose)
    source = Source("depth image", "depth", units=1.0, frames=1)
    are_floats = depth.dtype.kind == "f"
    stated = None if are_floats and camera.scale_is_for_integers else camera.depth_scale
    scale = stated if depth_scale is None else depth_scale
    if scale is None and are_floats:
        scale, source = 1.0, replace(source, units=None)
    elif scale is None:
        scale, source = 1000.0, source.noting("No depth scale was given: millimetres are assumed.")
    frame = DepthFrame.of(depth, camera, scale, matrix).cleaned()
    if np.isnan(frame.depth).all():
        raise InputError("the depth image has no readings: every pixel is zero or undefined")
    if colors is not None:
        frame = frame.coloured(_parse_colors(colors, depth))
    if camera.size is not None and camera.size != size_of(depth):
        width, height = camera.size
        source = source.noting(f"The intrinsics were scaled from {width:g} × {height:g} pixels.")
    return frame.scan(posed_source(matrix[None], source))


def _parse_colors(given: Any, depth: np.ndarray) -> np.ndarray:
    colors = to_numpy(given)
    if colors.ndim != 3 or not same_shape(size_of(colors), size_of(depth)):
        raise InputError(
            f"colors must have the shape {(*depth.shape, 3)}, or its proportions, "
            f"not {colors.shape}"
        )
    return colors


def _parse_pose(pose: Any) -> np.ndarray:
    wanted = "pose must be a finite 4×4 rigid motion from camera to world"
    values = parse_numbers(pose, -1, wanted)
    values = np.append(values, (0, 0, 0, 1)) if len(values) == 12 else values
    if len(values) != 16 or not is_pose(values.reshape(4, 4)):
        raise InputError(f"{wanted}, with its translation in the last column")
    return values.reshape(4, 4)
