"""A glTF file's JSON, and the arrays that it points to."""

import base64
import json
import struct
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import DracoPy
import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.formats.meshes.textures import beside

Json = dict[str, Any]

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
DRACO = "KHR_draco_mesh_compression"
READ_EXTENSIONS = (DRACO, "KHR_mesh_quantization", "EXT_mesh_gpu_instancing")
APPEARANCE_EXTENSIONS = ("KHR_materials_", "KHR_texture_", "EXT_texture_", "KHR_lights_")
READ_ATTRIBUTES = ("POSITION", "NORMAL", "COLOR_0", "TEXCOORD_")


def extension(owner: Json, name: str) -> Json:
    return owner.get("extensions", {}).get(name, {})


class Document:
    def __init__(self, path: Path) -> None:
        limits.check_bytes(path.stat().st_size)
        data = path.read_bytes()
        is_binary = path.suffix.lower() == ".glb" or data.startswith(b"glTF")
        text, self._embedded = _chunks(data) if is_binary else (data, b"")
        self._path, self._buffer = path, cache(self._load_buffer)
        self.tree: Json = json.loads(text)
        if not str(version := self.tree["asset"]["version"]).startswith("2"):
            raise InputError(f"it is glTF {version}; convert it to glTF 2.0")
        for name in self.tree.get("extensionsRequired", []):
            if name not in READ_EXTENSIONS and not name.startswith(APPEARANCE_EXTENSIONS):
                raise InputError(f"it requires {name[:60]}, which is not read; export it without")

    def item(self, kind: str, index: int) -> Json:
        if not 0 <= index < len(self.tree.get(kind, [])):
            raise InputError(f"it refers to entry {index} of its {kind}, which does not exist")
        return self.tree[kind][index]

    def geometry(self, primitive: Json) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        """A primitive's attributes by name, and its indices if it has any."""
        packed, attributes, indices = extension(primitive, DRACO), {}, None
        if packed:
            decoded = DracoPy.decode(bytes(self.view(packed["bufferView"])))
            indices = getattr(decoded, "faces", None)  # points have none
        elif "indices" in primitive:
            indices = self.accessor(primitive["indices"])
        for name, index in primitive["attributes"].items():
            if not name.startswith(READ_ATTRIBUTES):
                continue
            if name in packed.get("attributes", {}):
                values = decoded.get_attribute_by_unique_id(packed["attributes"][name])["data"]
                attributes[name] = _dequantised(values, self.item("accessors", index), name)
            else:
                attributes[name] = self.accessor(index, name)
        return attributes, None if indices is None else np.ravel(indices).astype(np.int64)

    def accessor(self, index: int, attribute: str = "") -> np.ndarray:
        accessor = self.item("accessors", index)
        kind, shape = accessor["componentType"], (accessor["count"], WIDTHS[accessor["type"]])
        sparse = accessor.get("sparse")
        if "bufferView" not in accessor:
            limits.check_bytes(8 * shape[0] * shape[1])
            values = np.zeros(shape, COMPONENTS[kind])
        else:
            values = self._array(accessor, kind, shape)
        if sparse:
            count, indices, values = sparse["count"], sparse["indices"], values.copy()
            changed = self._array(indices, indices["componentType"], (count, 1))[:, 0]
            values[changed] = self._array(sparse["values"], kind, (count, shape[1]))
        return _dequantised(values, accessor, attribute)

    def view(self, index: int) -> memoryview:
        view = self.item("bufferViews", index)
        data, start = self._buffer(view["buffer"]), view.get("byteOffset", 0)
        end = start + view["byteLength"]
        limits.check_room(end, "bytes", end, len(data))
        return data[start:end]

    def resource(self, uri: str) -> bytes:
        """Data written into the address itself, or a file in the same folder."""
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        path = beside(self._path, unquote(uri))
        limits.check_bytes(path.stat().st_size)
        return path.read_bytes()

    def _load_buffer(self, index: int) -> memoryview:
        uri = self.item("buffers", index).get("uri")
        return memoryview(self._embedded if uri is None else self.resource(uri))

    def _array(self, location: Json, kind: int, shape: tuple[int, int]) -> np.ndarray:
        dtype, data = np.dtype(COMPONENTS[kind]), self.view(location["bufferView"])
        start, row = location.get("byteOffset", 0), shape[1] * dtype.itemsize
        stride = max(self.item("bufferViews", location["bufferView"]).get("byteStride", 0), row)
        limits.check_room(shape[0], "values", start + (shape[0] - 1) * stride + row, len(data))
        return np.ndarray(shape, dtype, data, start, (stride, dtype.itemsize))


def _chunks(data: bytes) -> tuple[bytes, bytes]:
    """A GLB's JSON and its binary buffer."""
    if not data.startswith(b"glTF"):
        raise InputError("it is not a GLB file: it does not begin with 'glTF'")
    version, length, text_length = struct.unpack_from("<III", data, 4)
    if version != 2:
        raise InputError(f"it is glTF {version}; convert it to glTF 2.0")
    limits.check_room(length, "bytes", length, len(data))
    return data[20 : 20 + text_length], data[28 + text_length : length]


def _dequantised(values: np.ndarray, accessor: Json, attribute: str) -> np.ndarray:
    """Whole-number colours are fractions even where a writer leaves out `normalized`."""
    if values.dtype.kind == "f" or not (accessor.get("normalized") or attribute == "COLOR_0"):
        return values
    return np.maximum(values / np.iinfo(COMPONENTS[accessor["componentType"]]).max, -1)
