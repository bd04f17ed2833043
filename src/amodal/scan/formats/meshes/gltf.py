"""glTF 2.0, as .gltf or .glb.

Parsed here: trimesh passes over normalised and sparse accessors, instances, fans and the normals
of points.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.collector import Collector
from amodal.scan.formats.guard import library_errors
from amodal.scan.formats.meshes import polygons
from amodal.scan.formats.meshes.gltf_colors import Materials
from amodal.scan.formats.meshes.gltf_document import Document, Json, extension
from amodal.scan.formats.transforms import transforms
from amodal.scan.merging import merge
from amodal.scan.scan import Y_UP, Scan, Source

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6  # the other modes are lines, which are no surface
VERTEX_BYTES = 100  # with its normal, colour and faces


def read(path: Path, collector: Collector) -> Scan:
    source = Source(format="GLB" if path.suffix.lower() == ".glb" else "glTF", units=1.0, up=Y_UP)
    with library_errors(source.format):
        document = Document(path)
        materials, parts, size = Materials(document), [], 0
        for mesh, matrices in _placements(document).items():
            for primitive in document.item("meshes", mesh)["primitives"]:
                if part := _primitive(document, materials, primitive, source):
                    limits.check_bytes(
                        size := size + VERTEX_BYTES * len(part.points) * len(matrices)
                    )
                    parts.append(_placed(part, matrices))
    if not parts:
        raise InputError("there are no meshes or points in its scene")
    scan = merge(parts)
    return replace(scan, source=scan.source.noting(*materials.notes))


def _placements(document: Document) -> dict[int, np.ndarray]:
    """For each mesh of the scene, the (n, 4, 4) transforms of its instances."""
    tree, found, visited = document.tree, defaultdict(list), set()
    nodes = tree.get("nodes", [])
    if not nodes:
        return {mesh: np.eye(4)[None] for mesh in range(len(tree.get("meshes", [])))}
    if tree.get("scenes"):
        roots = document.item("scenes", tree.get("scene", 0)).get("nodes", [])
    else:
        roots = set(range(len(nodes))).difference(*(node.get("children", []) for node in nodes))
    waiting = [(root, np.eye(4)) for root in sorted(set(roots), reverse=True)]
    while waiting:
        index, parent = waiting.pop()
        if index in visited:
            raise InputError(f"node {index} has two parents, or is its own ancestor")
        visited.add(index)
        node = document.item("nodes", index)
        local = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else _matrices(node)[0]
        matrix = parent @ local
        waiting += [(child, matrix) for child in reversed(node.get("children", []))]
        if "mesh" in node:
            instances = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
            parts = {name.lower(): document.accessor(at) for name, at in instances.items()}
            found[node["mesh"]].append(matrix @ _matrices(parts))
    return {mesh: np.concatenate(matrices) for mesh, matrices in found.items()}


def _matrices(parts: Json) -> np.ndarray:
    defaults = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
    return transforms(*(parts.get(name, default) for name, default in defaults.items()))


def _primitive(
    document: Document, materials: Materials, primitive: Json, source: Source
) -> Scan | None:
    mode = primitive.get("mode", TRIANGLES)
    if mode not in (POINTS, TRIANGLES, STRIP, FAN) or "POSITION" not in primitive["attributes"]:
        return None
    attributes, indices = document.geometry(primitive)
    if mode == POINTS and indices is not None:
        attributes = {name: values[indices] for name, values in attributes.items()}
    points, faces = attributes["POSITION"], None
    if mode != POINTS:
        faces = _triangles(np.arange(len(points)) if indices is None else indices, mode)
    if not len(points if faces is None else faces):
        return None
    colors = materials.colors(primitive, attributes)
    return Scan(points, colors, attributes.get("NORMAL"), faces=faces, source=source)


def _triangles(corners: np.ndarray, mode: int) -> np.ndarray:
    if mode == TRIANGLES:
        return corners.reshape(-1, 3)
    if mode == FAN:
        return polygons.triangulate(corners, np.array([len(corners)]))
    return polygons.strip(corners)


def _placed(part: Scan, matrices: np.ndarray) -> Scan:
    """One copy for each transform."""
    linear, count = matrices[:, :3, :3], len(matrices)
    points = part.points @ linear.mT + matrices[:, None, :3, 3]
    colors = None if part.colors is None else np.tile(part.colors, (count, 1))
    normals = None if part.normals is None else part.normals @ np.linalg.pinv(linear)
    faces = part.faces
    if faces is not None:
        mirrored = np.linalg.det(linear)[:, None, None] < 0
        firsts = len(part.points) * np.arange(count)[:, None, None]
        faces = (np.where(mirrored, faces[:, ::-1], faces) + firsts).reshape(-1, 3)
    normals = None if normals is None else normals.reshape(-1, 3)
    return Scan(points.reshape(-1, 3), colors, normals, faces=faces, source=part.source)
