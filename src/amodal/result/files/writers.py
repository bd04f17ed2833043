"""Surfaces as files, in the scan's own frame and units."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.result.surface import Surface
from amodal.scan import Levelled

PRECISION = 1e-4  # files keep this many metres, or this share of a scan under a metre across
STL_SLACK = 5  # STL has only 32-bit floats, and is refused once they lose half a millimetre
OBJ_ROWS = 100_000  # formatted at a time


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
    real, code = ("float", "<f4") if placement.fits_float32 else ("double", "<f8")
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment completed by amodal",
        f"element vertex {len(surface.vertices)}",
        *(f"property {real} {axis}" for axis in "xyz"),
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
        file.write(_records(positions, surface.colors, confidence, surface.observed))
        file.write(_records(corners, surface.faces.astype("<i4", copy=False)))


def _records(*columns: np.ndarray) -> memoryview:
    """The arrays' rows, packed side by side. Copying each as one opaque item is much faster."""
    kinds = [np.dtype((np.void, column[0].nbytes)) for column in columns]
    items = [np.frombuffer(np.ascontiguousarray(c), k) for c, k in zip(columns, kinds, strict=True)]
    return np.rec.fromarrays(items).view(np.uint8, np.ndarray).data


def write_obj(path: Path, surface: Surface, placement: Placement) -> None:
    """Text, with each vertex's colour after its position."""
    vertex = "v" + f" %.{placement.decimals}f" * 3 + " %.3f" * 3 + "\n"
    vertices = np.hstack([surface.vertices, surface.colors / 255])
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write("# completed by amodal\n")
        for line, table in ((vertex, vertices), ("f %d %d %d\n", surface.faces + 1)):
            for start in range(0, len(table), OBJ_ROWS):
                rows = table[start : start + OBJ_ROWS]
                file.write(line * len(rows) % tuple(rows.ravel().tolist()))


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
    mesh = trimesh.Trimesh(
        surface.vertices - offset[:3, 3],
        surface.faces,
        vertex_colors=trimesh.visual.color.srgb_to_linear(surface.colors),  # as glTF has them
        vertex_attributes={
            "_CONFIDENCE": surface.confidence,
            "_OBSERVED": surface.observed.astype(np.float32),
        },
        process=False,
    )
    scene = trimesh.Scene()
    scene.graph.update("scan", matrix=to_gltf)
    scene.add_geometry(mesh, "completed", "completed", parent_node_name="scan", transform=offset)
    path.write_bytes(trimesh.exchange.gltf.export_glb(scene, tree_postprocessor=_add_material))


def _add_material(tree: dict[str, Any]) -> None:
    """Without one, viewers show metal, and nothing of a sheet's far side."""
    tree["materials"] = [{"doubleSided": True, "pbrMetallicRoughness": {"metallicFactor": 0}}]
    tree["meshes"][0]["primitives"][0]["material"] = 0


def write_las(path: Path, surface: Surface, placement: Placement) -> None:
    """The vertices as points. Guessed ones carry the standard's flag for synthetic points."""
    import laspy

    from amodal.scan.crs import WKT_RECORD

    # GeoTIFF keys are allowed only with the older point formats, and WKT goes with the newer.
    records = dict(placement.crs)
    geotiff = bool(records) and WKT_RECORD not in records
    header = laspy.LasHeader(version="1.4", point_format=2 if geotiff else 7)
    header.global_encoding.wkt = not geotiff
    header.generating_software = "amodal"
    header.vlrs.extend(laspy.VLR("LASF_Projection", key, "", data) for key, data in records.items())
    header.add_extra_dims(
        [laspy.ExtraBytesParams("confidence", "f4"), laspy.ExtraBytesParams("observed", "u1")]
    )
    header.offsets = surface.vertices.mean(axis=0).round()
    step = 10.0**-placement.decimals
    while np.abs(surface.vertices - header.offsets).max() >= step * (2**31 - 1):
        step *= 10
    header.scales = np.full(3, step)

    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = surface.vertices.T
    cloud.red, cloud.green, cloud.blue = surface.colors.T.astype(np.uint16) * 257
    cloud.return_number[:] = cloud.number_of_returns[:] = 1
    cloud.synthetic = ~surface.observed
    cloud.confidence, cloud.observed = surface.confidence, surface.observed
    packed = io.BytesIO()  # the compressor would hide a full disk behind an error of its own
    cloud.write(packed, do_compress=path.suffix.lower() == ".laz")
    path.write_bytes(packed.getbuffer())


WRITERS: dict[str, Callable[[Path, Surface, Placement], None]] = {
    "ply": write_ply,
    "glb": write_glb,
    "obj": write_obj,
    "stl": write_stl,
    "laz": write_las,
    "las": write_las,
}
