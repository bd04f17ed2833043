"""PLY: clouds, Gaussian splats and meshes.

Parsed here: trimesh fails on mixed polygons and cannot read in chunks.
"""

import re
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats import columns
from amodal.scan.formats.clouds import colmap, gaussians
from amodal.scan.formats.columns import Columns
from amodal.scan.formats.meshes import polygons, textures
from amodal.scan.formats.meshes.ply_elements import Element, Lists, PlyBody, read_header
from amodal.scan.scan import GREY, Scan, Source, check_corners

CORNERS = ("vertex_indices", "vertex_index")
FACE_COLOR = ("red", "green", "blue")
FACE_PROPERTIES = (*CORNERS, *FACE_COLOR, "texcoord", "texnumber")
VERTEX_UV = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


def read(path: Path, collector: Collector) -> Scan:
    with path.open("rb") as file:
        header, elements, body = read_header(file)
        source = Source(format="PLY", units=columns.declared_units(header))
        if any(element.name == "face" for element in elements):
            limits.check_bytes(path.stat().st_size)
            return _mesh(path, header, elements, body, source)
        _add_cloud(elements, body, collector)
    if Path(f"{path}.vis").is_file():  # COLMAP's stereo fusion wrote it
        source = colmap.describe(source, colmap.Images.find(path.parent / "sparse"))
    return collector.scan(source)


def _add_cloud(elements: list[Element], body: PlyBody, collector: Collector) -> None:
    bounds: Columns = {}
    for element in elements:
        if element.name == "vertex":
            limits.check_points(element.count)
            done = 0
            for chunk in body.scalars(element):
                if chunk.keys() >= {"packed_position", "packed_color"}:
                    gaussians.add_packed(collector, chunk, bounds, done)
                    done += len(chunk["packed_position"])
                elif "opacity" in chunk and chunk.keys() & {"scale_0", "f_dc_0"}:
                    gaussians.add_plain(collector, chunk)
                else:
                    collector.add(*columns.attributes(chunk))
            return
        if element.name == "chunk":
            bounds = _whole(body, element)
        else:
            body.lists(element, ())


def _whole(body: PlyBody, element: Element) -> Columns:
    chunks = list(body.scalars(element))
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _mesh(path: Path, header: str, elements: list[Element], body: PlyBody, source: Source) -> Scan:
    vertices: Columns = {}
    for element in elements:
        if element.name == "vertex":
            vertices = _whole(body, element)
        elif element.name == "face":
            faces = body.lists(element, FACE_PROPERTIES)
        else:
            body.lists(element, ())
    if not (listed := [faces[name] for name in CORNERS if name in faces]):
        raise InputError("its faces have no 'vertex_indices' list")
    corners, sizes = listed[0].values.astype(np.int64), listed[0].sizes
    points, colors, normals = columns.attributes(vertices)
    check_corners(corners, len(points))
    painted = None
    try:
        painted = _texture_colors(path, header, vertices, faces, corners, sizes)
    except InputError as error:
        source = source.noting(textures.not_read(error))
    # Writers fill in one colour for all vertices when the faces have their own.
    if painted is None and (colors is None or (colors == colors[0]).all()):
        painted = _face_colors(faces, sizes)
    return polygons.mesh(points, colors, normals, corners, sizes, painted, source)


def _face_colors(faces: dict[str, Lists], sizes: np.ndarray) -> np.ndarray | None:
    """One colour for each corner."""
    if not all(name in faces and (faces[name].sizes == 1).all() for name in FACE_COLOR):
        return None
    return np.column_stack([faces[name].values for name in FACE_COLOR]).repeat(sizes, axis=0)


def _texture_colors(
    path: Path,
    header: str,
    vertices: Columns,
    faces: dict[str, Lists],
    corners: np.ndarray,
    sizes: np.ndarray,
) -> np.ndarray | None:
    """One colour for each corner, from the images that the header names as MeshLab does."""
    names = re.findall(r"comment[ \t]+TextureFile[ \t]+([^\r\n]*\S)", header, re.IGNORECASE)
    pairs = [pair for pair in VERTEX_UV if vertices.keys() >= set(pair)]
    if not names or not (pairs or "texcoord" in faces):
        return None
    if "texcoord" in faces:
        values, counts = faces["texcoord"]
        if (counts[counts > 0] != 2 * sizes[counts > 0]).any():
            raise InputError("its faces do not have two coordinates for each corner")
        uv = np.full((len(corners), 2), np.nan)
        uv[np.repeat(counts > 0, sizes)] = values.reshape(-1, 2)
    else:
        uv = np.column_stack([vertices[name] for name in pairs[0]])[corners]
    numbers = np.zeros(len(sizes))
    if "texnumber" in faces and (faces["texnumber"].sizes == 1).all():
        numbers = faces["texnumber"].values
    colors = np.full((len(corners), 3), GREY)
    for number, name in enumerate(names):
        chosen = np.repeat(numbers == number, sizes) & ~np.isnan(uv[:, 0])
        colors[chosen] = textures.colors_from_file(path, name, uv[chosen])
    return colors
