"""Binary glTF, through trimesh."""

import io
import json
import struct
from pathlib import Path
from typing import Any

import trimesh
from trimesh.visual.color import linear_to_srgb

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats.guard import library_errors
from amodal.scan.formats.objects import from_trimesh
from amodal.scan.scan import Y_UP, Scan, Source

COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}


def read(path: Path, collector: Collector) -> Scan:
    limits.check_bytes(path.stat().st_size)
    data = path.read_bytes()
    if not data.startswith(b"glTF"):
        raise InputError("it is not a GLB file: it does not begin with 'glTF'")
    with library_errors("GLB"):
        _check(data)
        # From bytes, so that the file cannot make trimesh open others.
        scene = trimesh.load_scene(io.BytesIO(data), "glb", process=False)
        for part in scene.geometry.values():
            _to_srgb(part)
        return from_trimesh(scene, Source(format="GLB", units=1.0, up=Y_UP))


def _to_srgb(part: Any) -> None:
    """glTF's vertex colours and plain materials are linear. Only its textures are sRGB."""
    visual: Any = getattr(part, "visual", None)  # lines have none
    kind = getattr(visual, "kind", None)
    if kind == "vertex":
        visual.vertex_colors = linear_to_srgb(visual.vertex_colors)
    elif kind == "texture" and "color" in visual.vertex_attributes:
        visual.vertex_attributes["color"] = linear_to_srgb(visual.vertex_attributes["color"])
    elif kind == "texture" and visual.material.baseColorFactor is not None:
        plain = linear_to_srgb(visual.material.baseColorFactor)
        visual.material = visual.material.copy()  # other meshes may share it
        visual.material.baseColorFactor = plain


def _check(data: bytes) -> None:
    """trimesh fills in zeros for geometry that it cannot decode."""
    length, text_length = struct.unpack_from("<II", data, 8)
    limits.check_room(length, "bytes", length, len(data))
    tree = json.loads(data[20 : 20 + text_length])
    if packed := COMPRESSIONS & set(tree.get("extensionsRequired", [])):
        raise InputError(f"its meshes are compressed ({packed.pop()}); export it without that")
    for accessor in tree.get("accessors", []):
        limits.check_room(accessor["count"], "values", accessor["count"], len(data))
