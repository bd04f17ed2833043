"""Surfaces as files, in the scan's own frame and units."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.result.files.destination import beside_obj
from amodal.result.surface import Surface
from amodal.scan import Levelled

PRECISION = 1e-4  # files keep this many metres, or this share of a scan under a metre across
STL_SLACK = 5  # STL has only 32-bit floats, and is refused once they lose half a millimetre
OBJ_ROWS = 100_000  # formatted at a time
POINT_FORMATS = ("laz", "las")


@dataclass(frozen=True)
class Placement:
    """What a file must know about the scan. Lengths are in the scan's units."""

    metres_per_unit: float
    stretch: np.ndarray  # each axis's unit, in those units: heights may be in another
    up: np.ndarray
    crs: tuple[tuple[int, bytes], ...]
    precision: float  # the most that writing should move a coordinate
    float32_error: float  # the most that 32-bit floats would

    @classmethod
    def of(cls, scan: Levelled, crs: tuple[tuple[int, bytes], ...]) -> "Placement":
        frame, diagonal = scan.frame, float(np.linalg.norm(scan.findings.extent))
        farthest = np.abs(frame.origin).max() + diagonal / frame.scale
        precision = PRECISION * min(diagonal, 1) / frame.scale
        up = frame.directions_to_scan(np.array([0, 0, 1]))
        return cls(frame.scale, frame.stretch, up, crs, precision, farthest * 2.0**-24)

    @property
    def fits_float32(self) -> bool:
        return self.float32_error <= self.precision

    @property
    def decimals(self) -> int:
        return max(int(np.ceil(-np.log10(self.precision))) + 1, 0)

    def check(self, format: str, path: Path) -> None:
        """Refuse a format that cannot hold these coordinates."""
        if format == "stl" and self.float32_error > STL_SLACK * self.precision:
            raise InputError(
                f"{path}: STL holds only 32-bit coordinates, which this far from the origin are "
                f"off by up to {1000 * self.float32_error * self.metres_per_unit:.3g} mm; "
                "write PLY, GLB, OBJ or LAZ instead"
            )


def write_ply(path: Path, surface: Surface, placement: Placement) -> None:
    """Binary. Some readers cannot take doubles, so they are written only when floats lose."""
    original, fits = surface.original, placement.fits_float32
    if original is not None:  # whose points may not move at all
        fits = fits and np.array_equal(original.points.astype("<f4"), original.points)
    real, code = ("float", "<f4") if fits else ("double", "<f8")
    has_normals = original is not None and original.normals is not None
    normals = [surface.normals.astype("<f4")] if has_normals else []
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment completed by amodal",
        f"element vertex {len(surface.vertices)}",
        *(f"property {real} {axis}" for axis in "xyz"),
        *(f"property float n{axis}" for axis in "xyz" if has_normals),
        *(f"property uchar {band}" for band in ("red", "green", "blue")),
        "property float confidence",
        "property uchar observed",
        f"element face {len(surface.faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    corners = np.full(len(surface.faces), 3, np.uint8)
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        positions, confidence = surface.vertices.astype(code), surface.confidence.astype("<f4")
        file.write(_records(positions, *normals, surface.colors, confidence, surface.observed))
        file.write(_records(corners, surface.faces.astype("<i4", copy=False)))


def _records(*columns: np.ndarray) -> memoryview:
    """The arrays' rows, packed side by side. Copying each as one opaque item is much faster."""
    kinds = [
        np.dtype((np.void, column.itemsize * math.prod(column.shape[1:]))) for column in columns
    ]
    items = [np.frombuffer(np.ascontiguousarray(c), k) for c, k in zip(columns, kinds, strict=True)]
    return np.rec.fromarrays(items).view(np.uint8, np.ndarray).data


def write_obj(path: Path, surface: Surface, placement: Placement) -> None:
    """Text, with each vertex's colour after its position, and any texture in files beside it."""
    exact = " %r" if surface.original is not None else f" %.{placement.decimals}f"
    texture, corners, header = surface.texture, surface.faces + 1, "# completed by amodal\n"
    tables = [
        ("v" + exact * 3 + " %.3f" * 3, np.hstack([surface.vertices, surface.colors / 255])),
        ("vn" + " %.4f" * 3, surface.normals),
    ]
    if texture is None:
        tables.append(("f" + " %d//%d" * 3, np.repeat(corners, 2, axis=1)))
    else:
        material, image = beside_obj(path.name)
        path.with_name(image).write_bytes(texture.jpeg())
        text = f"newmtl scan\nKd 1 1 1\nKs 0 0 0\nmap_Kd {image}\n"
        path.with_name(material).write_text(text, encoding="utf-8", newline="\n")
        header += f"mtllib {material}\nusemtl scan\n"
        triples = np.stack([corners, texture.faces + 1, corners], axis=2).reshape(-1, 9)
        tables += [("vt %.6f %.6f", texture.uv_upwards), ("f" + " %d/%d/%d" * 3, triples)]
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(header)
        for line, table in tables:
            for start in range(0, len(table), OBJ_ROWS):
                rows = table[start : start + OBJ_ROWS]
                file.write(f"{line}\n" * len(rows) % tuple(rows.ravel().tolist()))


def write_stl(path: Path, surface: Surface, placement: Placement) -> None:
    """Geometry only: the format has no place for anything else."""
    surface.to_trimesh().export(path, file_type="stl")


def write_glb(path: Path, surface: Surface, placement: Placement) -> None:
    """The root node turns the scan's frame into glTF's: metres, with Y up.

    glTF vertices are 32-bit, so a mesh far from the origin is stored about its own centre and
    moved back by its node, whose numbers are text.
    """
    import trimesh
    from scipy.spatial.transform import Rotation

    to_gltf, offset = np.eye(4), np.eye(4)
    turn = Rotation.align_vectors([[0, 1, 0]], [placement.up])[0]
    to_gltf[:3, :3] = placement.metres_per_unit * turn.as_matrix() * placement.stretch
    if not placement.fits_float32:
        offset[:3, 3] = surface.vertices.mean(axis=0).round()
    scene, texture = trimesh.Scene(), surface.texture
    scene.graph.update("scan", matrix=to_gltf)
    for name, part in _glb_parts(surface, offset[:3, 3]).items():
        scene.add_geometry(part, name, name, parent_node_name="scan", transform=offset)

    def add_material(buffers: dict[str, bytes], tree: dict[str, Any]) -> None:
        """Without one, viewers show metal, and nothing of a sheet's far side."""
        shading: dict[str, Any] = {"metallicFactor": 0}
        if texture is not None:  # trimesh would encode it at too low a quality
            shading["baseColorTexture"], image = {"index": 0}, texture.jpeg()
            tree["images"] = [{"bufferView": len(buffers), "mimeType": "image/jpeg"}]
            tree["textures"], buffers["texture"] = [{"source": 0}], image + bytes(-len(image) % 4)
        tree["materials"] = [{"doubleSided": True, "pbrMetallicRoughness": shading}]
        for mesh in tree["meshes"]:
            mesh["primitives"][0]["material"] = 0

    export = trimesh.exchange.gltf.export_glb
    path.write_bytes(export(scene, include_normals=True, buffer_postprocessor=add_material))


def _glb_parts(surface: Surface, centre: np.ndarray) -> dict[str, Any]:
    """The mesh and, since triangles would not show them, the points of a cloud that was filled."""
    import trimesh
    from trimesh.visual.color import srgb_to_linear  # as glTF has them

    texture, original, parts = surface.texture, surface.original, dict[str, Any]()
    rows, faces = np.arange(len(surface.vertices)), surface.faces
    if texture is not None:
        rows, faces = texture.sources, texture.faces
    elif original is not None and original.faces is None:
        colors = srgb_to_linear(surface.colors[: len(original.points)])
        parts["measured"] = trimesh.PointCloud(original.points - centre, colors)
        rows, faces = np.unique(faces, return_inverse=True)
    if not len(faces):
        return parts
    parts["completed"] = mesh = trimesh.Trimesh(
        surface.vertices[rows] - centre,
        faces.reshape(-1, 3),
        vertex_normals=surface.normals[rows],
        vertex_attributes={
            "_CONFIDENCE": surface.confidence[rows],
            "_OBSERVED": surface.observed[rows].astype(np.float32),
        },
        process=False,
    )
    if texture is None:
        mesh.visual = trimesh.visual.ColorVisuals(mesh, None, srgb_to_linear(surface.colors[rows]))
    else:  # with no vertex colours, since viewers multiply the two
        material = trimesh.visual.material.PBRMaterial()
        mesh.visual = trimesh.visual.TextureVisuals(texture.uv_upwards, material)
    return parts


def write_las(path: Path, surface: Surface, placement: Placement) -> None:
    from amodal.result.files.las import encode

    compress = path.suffix.lower() == ".laz"
    path.write_bytes(encode(surface, placement.crs, placement.decimals, compress))


WRITERS: dict[str, Callable[[Path, Surface, Placement], None]] = {
    "ply": write_ply,
    "glb": write_glb,
    "obj": write_obj,
    "stl": write_stl,
    "laz": write_las,
    "las": write_las,
}
