"""The base colour of a glTF primitive at its vertices."""

import io
from functools import lru_cache

import numpy as np
from trimesh.visual.color import linear_to_srgb, srgb_to_linear

from amodal.errors import InputError
from amodal.scan.depth import images
from amodal.scan.formats.meshes import textures
from amodal.scan.formats.meshes.gltf_document import Document, Json, extension
from amodal.scan.scan import color_bytes

CLAMP, MIRROR = 33071, 33648  # how a texture wraps, if it does not repeat


class Materials:
    def __init__(self, document: Document) -> None:
        self._document, self._image = document, lru_cache(4)(self._load_image)
        self.notes: dict[str, None] = {}  # in order, and each once

    def colors(self, primitive: Json, attributes: dict[str, np.ndarray]) -> np.ndarray | None:
        """Bytes in sRGB: the product, in linear light, of factor, texture and vertex colour."""
        factor, texture = self._base_color(primitive)
        terms = [np.array(factor[:3], float)] if factor else []
        if "COLOR_0" in attributes:
            terms.append(attributes["COLOR_0"][:, :3])
        if texture:
            try:
                terms.append(srgb_to_linear(self._texture_colors(texture, attributes)))
            except InputError as error:
                self.notes[textures.not_read(error)] = None
        if not terms:
            return None
        linear = np.ones(attributes["POSITION"].shape)
        for term in terms:
            linear *= term
        return color_bytes(linear_to_srgb(linear.clip(0, 1)))

    def _base_color(self, primitive: Json) -> tuple[list[float] | None, Json | None]:
        if "material" not in primitive:
            return None, None
        material = self._document.item("materials", primitive["material"])
        if older := extension(material, "KHR_materials_pbrSpecularGlossiness"):
            return older.get("diffuseFactor"), older.get("diffuseTexture")
        usual = material.get("pbrMetallicRoughness", {})
        return usual.get("baseColorFactor"), usual.get("baseColorTexture")

    def _texture_colors(self, use: Json, attributes: dict[str, np.ndarray]) -> np.ndarray:
        texture = self._document.item("textures", use["index"])
        transform = extension(use, "KHR_texture_transform")
        uv = attributes.get(f"TEXCOORD_{transform.get('texCoord', use.get('texCoord', 0))}")
        if uv is None or "source" not in texture:
            raise InputError("it has no coordinates, or no PNG or JPEG image")
        cos, sin = np.cos(angle := transform.get("rotation", 0)), np.sin(angle)
        uv = uv * np.array(transform.get("scale", (1.0, 1.0))) @ [[cos, -sin], [sin, cos]]
        uv += transform.get("offset", (0, 0))
        sampler = (
            self._document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        )
        for values, wrap in zip(uv.T, map(sampler.get, ("wrapS", "wrapT")), strict=True):
            if wrap in (CLAMP, MIRROR):
                values[:] = values.clip(0, 1) if wrap == CLAMP else 1 - np.abs(values % 2 - 1)
        return textures.look_up(self._image(texture["source"]), uv)

    def _load_image(self, index: int) -> np.ndarray:
        document, image = self._document, self._document.item("images", index)
        file = io.BytesIO(
            document.resource(image["uri"])
            if "uri" in image
            else document.view(image["bufferView"])
        )
        return images.read_color(file)
