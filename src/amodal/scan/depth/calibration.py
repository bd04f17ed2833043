"""Intrinsics as numbers, a matrix, or as Open3D, OpenCV, ROS, RealSense and BOP hold them."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan.depth.intrinsics import Intrinsics, Size
from amodal.scan.formats.guard import library_errors
from amodal.scan.options import parse_numbers

WANTED = "intrinsics must be fx,fy,cx,cy, a 3×3 matrix, or a JSON, YAML or text file of them"
MATRICES = ("intrinsic_matrix", "K", "k", "camera_matrix", "cam_K", "intrinsics")
PROJECTIONS = ("P", "p", "projection_matrix")
ATTRIBUTES = (*MATRICES, *PROJECTIONS, "fx", "fy", "ppx", "ppy", "width", "height", "roi")
COARSEST_REALSENSE_UNIT, COARSEST_BOP_UNIT = 0.01, 10.0  # metres, and millimetres


def find_intrinsics(given: Any, *paths: Path, image: str = "") -> Intrinsics:
    """Those given, or else those of the first file that exists."""
    given = next((path for path in paths if path.is_file()), None) if given is None else given
    if given is None:
        raise InputError(
            "depth images need their camera: give --intrinsics FX,FY,CX,CY or a file, "
            "or put an intrinsics.json beside them"
        )
    return parse_intrinsics(given, image)


def parse_intrinsics(given: Any, image: str = "") -> Intrinsics:
    """image: the depth image's name without its suffix, for a file with a camera for each."""
    if isinstance(given, Intrinsics):
        return given
    is_name = isinstance(given, str) and not re.fullmatch(r"[-+\d\s.,e]*", given)
    if is_name or isinstance(given, os.PathLike):
        return _from_file(Path(given), image)
    if isinstance(given, Mapping):
        return _from_mapping(_entry_for(image, given))
    if fields := {name: getattr(given, name) for name in ATTRIBUTES if hasattr(given, name)}:
        return _from_mapping(fields)
    return _from_numbers(given)


def _from_numbers(given: Any) -> Intrinsics:
    values, size = parse_numbers(given, -1, WANTED), None
    if len(values) in (9, 16):
        matrix = values.reshape(3, 3) if len(values) == 9 else values.reshape(4, 4)
        matrix = matrix.T if matrix[2, 0] else matrix  # Open3D and ARKit list columns first
        values = matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
    elif len(values) == 6:
        values, size = values[:4], _size(*values[4:])
    if len(values) != 4 or not (values[:2] > 0).all():
        raise InputError(f"{WANTED}, with positive focal lengths, not {given!r:.100}")
    fx, fy, cx, cy = values.tolist()
    return Intrinsics(fx, fy, cx, cy, size)


def _from_file(path: Path, image: str) -> Intrinsics:
    try:
        return parse_intrinsics(load_document(path), image)
    except OSError as error:
        raise InputError(f"{WANTED}; {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {str(error)[:300]}") from None


def load_document(path: Path) -> Any:
    """What a JSON or YAML file holds, or the words of any other text."""
    text = path.read_text("utf-8-sig", "replace")
    if text.lstrip().startswith(("{", "[")):
        with library_errors("JSON"):
            return json.loads(text)
    text = re.sub(r"^(#|%YAML).*", "", text, flags=re.MULTILINE)  # OpenCV's directive is not YAML
    if ":" not in text:
        return text.replace(",", " ").split()
    import yaml

    # The base loader builds nothing but text, lists and mappings, so it passes over OpenCV's tags.
    # An echo of a ROS topic has a document for each message.
    with library_errors("YAML"):
        return next(yaml.load_all(text, yaml.BaseLoader))


def _entry_for(image: str, given: Mapping[Any, Any]) -> Mapping[str, Any]:
    """BOP's scene_camera has an entry for each image's number."""
    if not given or not all(
        str(key).isdecimal() and isinstance(entry, Mapping) for key, entry in given.items()
    ):
        return given
    entries = {int(key): entry for key, entry in given.items()}
    if image.isdecimal() and int(image) in entries:
        return entries[int(image)]
    if len({_from_mapping(entry) for entry in entries.values()}) > 1:
        raise InputError("it has a camera for each numbered image, but none for this one")
    return next(iter(entries.values()))


def _from_mapping(given: Mapping[str, Any]) -> Intrinsics:
    matrix = _first(given, MATRICES)
    if matrix is None:
        keys = ("fx", "fy", "ppx", "ppy") if "ppx" in given else ("fx", "fy", "cx", "cy")
        if absent := [key for key in keys if key not in given]:
            raise InputError(f"the intrinsics lack {', '.join(absent)}")
        camera = _from_numbers([given[key] for key in keys])
    elif isinstance(matrix, Mapping):
        camera = _from_mapping(matrix)
    else:
        camera = _rectified(given) or _from_numbers(matrix)
    width, height = (_first(given, (name, f"image_{name}")) for name in ("width", "height"))
    if width is not None and height is not None:
        camera = replace(camera, size=_size(width, height))
    return _with_depth_scale(_cropped(camera, given.get("roi")), given)


def _first(given: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    value = next((given[key] for key in keys if key in given), None)
    return value.get("data", value) if isinstance(value, Mapping) else value


def _rectified(given: Mapping[str, Any]) -> Intrinsics | None:
    """ROS's depth images are rectified, so their camera is the projection matrix, if filled in."""
    if (projection := _first(given, PROJECTIONS)) is None:
        return None
    values = parse_numbers(projection, -1, "the projection matrix must be numbers")
    is_filled = len(values) == 12 and values[0] > 0 and values[8:11].tolist() == [0, 0, 1]
    return _from_numbers(values.reshape(3, 4)[:, :3]) if is_filled else None


def _cropped(camera: Intrinsics, roi: Any) -> Intrinsics:
    """To ROS's region of interest, which is all zeros for the whole image."""
    keys = ("x_offset", "y_offset", "width", "height")
    values = [roi.get(key, 0) if isinstance(roi, Mapping) else getattr(roi, key, 0) for key in keys]
    x, y, width, height = parse_numbers(values, 4, "the roi must be numbers").tolist()
    size = _size(width, height)
    return replace(camera, cx=camera.cx - x, cy=camera.cy - y, size=size) if size else camera


def _size(width: Any, height: Any) -> Size | None:
    size = parse_numbers([width, height], 2, "the intrinsics' width and height must be numbers")
    return (float(size[0]), float(size[1])) if np.all(size > 0) else None  # unset: 0 or -1


def _with_depth_scale(camera: Intrinsics, given: Mapping[str, Any]) -> Intrinsics:
    """Three makers mean three things by `depth_scale`, in ranges that do not meet."""
    key = "depth_units_per_metre" if "depth_units_per_metre" in given else "depth_scale"
    if given.get(key) is None:
        return camera
    (value,) = parse_numbers(given[key], 1, f"{key} must be a number").tolist()
    if value <= 0:
        raise InputError(f"{key} must be positive, not {value:g}")
    if key == "depth_units_per_metre":
        return replace(camera, depth_scale=value)
    if "cam_K" in given:
        return replace(camera, depth_scale=1000 / value)
    if value <= COARSEST_REALSENSE_UNIT:
        return replace(camera, depth_scale=1 / value)
    if value <= COARSEST_BOP_UNIT:  # with floats, 1 may as well mean metres
        return replace(camera, depth_scale=1000 / value, scale_is_for_integers=value == 1)
    return replace(camera, depth_scale=value)
