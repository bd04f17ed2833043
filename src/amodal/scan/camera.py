"""Pinhole cameras, and the points of their depth images."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.options import parse_numbers, to_numpy
from amodal.scan.scan import Y_UP, Z_UP, Scan, Source

WANTED = "intrinsics must be fx,fy,cx,cy, a 3×3 matrix, or a JSON or text file of them"
SATURATED = 65535  # some cameras write this for no reading


@dataclass(frozen=True)
class Intrinsics:
    fx: float
    fy: float
    cx: float
    cy: float
    size: tuple[float, float] | None = None  # width and height, where stated
    depth_scale: float | None = None  # depth units per metre, where stated


def parse_intrinsics(given: Any) -> Intrinsics:
    if isinstance(given, Intrinsics):
        return given
    is_name = isinstance(given, str) and not re.fullmatch(r"[-+\d\s.,e]*", given)
    if is_name or isinstance(given, os.PathLike):
        return _from_file(Path(given))
    if isinstance(given, Mapping):
        return _from_mapping(given)
    given = getattr(given, "intrinsic_matrix", given)  # Open3D
    values = parse_numbers(given, -1, WANTED)
    if len(values) in (9, 16):
        matrix = values.reshape(3, 3) if len(values) == 9 else values.reshape(4, 4)
        matrix = matrix.T if matrix[2, 0] else matrix  # Open3D and ARKit list columns first
        values = matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
    if len(values) != 4 or not (values[:2] > 0).all():
        raise InputError(f"{WANTED}, with positive focal lengths, not {given!r:.100}")
    return Intrinsics(*values.tolist())


def _from_file(path: Path) -> Intrinsics:
    try:
        text = path.read_text("utf-8-sig", "replace")
        is_json = text.lstrip().startswith(("{", "["))
        return parse_intrinsics(json.loads(text) if is_json else text.replace(",", " ").split())
    except OSError as error:
        raise InputError(f"{WANTED}; {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {str(error)[:300]}") from None


def _from_mapping(given: Mapping[str, Any]) -> Intrinsics:
    centre = ("ppx", "ppy") if "ppx" in given else ("cx", "cy")  # RealSense's names
    matrices = [given[key] for key in ("intrinsic_matrix", "K", "intrinsics") if key in given]
    if not matrices and (absent := [key for key in ("fx", "fy", *centre) if key not in given]):
        raise InputError(f"the intrinsics lack {', '.join(absent)}")
    values = matrices[0] if matrices else [given[key] for key in ("fx", "fy", *centre)]
    size = None
    if "width" in given and "height" in given:
        wanted = "the intrinsics' width and height must be numbers"
        size = tuple(parse_numbers([given["width"], given["height"]], 2, wanted).tolist())
    scale = given.get("depth_units_per_metre", given.get("depth_scale"))
    return replace(parse_intrinsics(values), size=size, depth_scale=scale)


def is_pose(matrix: np.ndarray) -> bool:
    """Whether a 4×4 matrix is a rigid motion of column vectors."""
    rotation = matrix[:3, :3]
    return bool(
        np.isfinite(matrix).all()
        and np.abs(rotation @ rotation.T - np.eye(3)).max() < 0.02
        and np.linalg.det(rotation) > 0
        and np.abs(matrix[3] - (0, 0, 0, 1)).max() < 1e-3
    )


def unproject(
    depth: np.ndarray, camera: Intrinsics, scale: float
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Points in the camera's frame, in metres, and the rows and columns that they come from."""
    height, width = depth.shape
    if depth.size > limits.MAX_DEPTH_PIXELS:
        raise InputError(
            f"the image has {depth.size:,} pixels; the limit is {limits.MAX_DEPTH_PIXELS:,}"
        )
    if camera.size not in (None, (width, height)) or camera.cx > width or camera.cy > height:
        raise InputError(
            f"the intrinsics (centre {camera.cx:g}, {camera.cy:g}) are for another size of image "
            f"than {width} × {height}; give those of the depth image"
        )
    (scale,) = parse_numbers(scale, 1, "depth_scale must be the depth units in a metre")
    if scale <= 0 or (scale < 1 and depth.dtype.kind != "f"):
        raise InputError(
            f"depth_scale is the depth units in a metre (1000 for millimetres), not {scale:g}"
        )
    rows, columns = np.nonzero(np.isfinite(depth) & (depth > 0) & (depth != SATURATED))
    z = depth[rows, columns].astype(np.float64) / scale
    x, y = (columns - camera.cx) * z / camera.fx, (rows - camera.cy) * z / camera.fy
    return np.column_stack([x, y, z]), (rows, columns)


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
    if depth.ndim != 2 or depth.dtype.kind not in "fiu":
        raise InputError(f"depth must be numbers of shape (h, w), not {depth.dtype} {depth.shape}")
    matrix = np.eye(4) if pose is None else _parse_pose(pose)
    source = Source("depth image", "depth", units=1.0, frames=1)
    scale = camera.depth_scale if depth_scale is None else depth_scale
    if scale is None and depth.dtype.kind == "f":
        scale, source = 1.0, replace(source, units=None)
    elif scale is None:
        scale, source = 1000.0, source.noting("No depth scale was given: millimetres are assumed.")
    points, pixels = unproject(depth, camera, scale)
    if not len(points):
        raise InputError("the depth image has no readings: every pixel is zero or undefined")
    if colors is not None:
        colors = to_numpy(colors)
        if colors.shape[:-1] != depth.shape:
            raise InputError(f"colors must have the shape {(*depth.shape, 3)}, not {colors.shape}")
        colors = colors[pixels]
    position = matrix[:3, 3]
    source = posed_source(matrix[None], source)
    return Scan(points @ matrix[:3, :3].T + position, colors, sensors=position, source=source)


def _parse_pose(pose: Any) -> np.ndarray:
    wanted = "pose must be a finite 4×4 rigid motion from camera to world"
    values = parse_numbers(pose, -1, wanted)
    values = np.append(values, (0, 0, 0, 1)) if len(values) == 12 else values
    if len(values) != 16 or not is_pose(values.reshape(4, 4)):
        raise InputError(f"{wanted}, with its translation in the last column")
    return values.reshape(4, 4)
