"""Scans from the objects of trimesh and Open3D, without importing either."""

from dataclasses import replace
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.formats.columns import declared_units
from amodal.scan.merging import merge
from amodal.scan.scan import Scan, Source


def from_trimesh(geometry: Any, source: Source) -> Scan:
    """From a Trimesh, a PointCloud or a Scene of them."""
    source = replace(source, units=source.units or declared_units(f"units {geometry.units}"))
    if not hasattr(geometry, "graph"):
        return _placed(geometry, np.eye(4), source)
    nodes = (geometry.graph[node] for node in geometry.graph.nodes_geometry)
    parts = [(geometry.geometry[name], matrix) for matrix, name in nodes]
    parts = [part for part in parts if hasattr(part[0], "bounding_box") and not part[0].is_empty]
    parts = [part for part in parts if not hasattr(part[0], "entities")]  # lines are no surface
    if not parts:
        raise InputError("there are no meshes or points in its scene")
    limits.check_bytes(sum(3 * part.vertices.nbytes for part, _ in parts))
    joined = merge(_placed(part, matrix, source) for part, matrix in parts)
    return replace(joined, source=replace(joined.source, name=source.name))


def _placed(geometry: Any, matrix: np.ndarray, source: Source) -> Scan:
    points, faces = np.asarray(geometry.vertices), getattr(geometry, "faces", None)
    if faces is not None:
        faces = np.reshape(faces, (-1, 3))[:, :: -1 if np.linalg.det(matrix) < 0 else 1]
    points = points @ matrix[:3, :3].T + matrix[:3, 3]
    return Scan(points, _colors(geometry.visual, len(points)), faces=faces, source=source)


def _colors(visual: Any, count: int) -> np.ndarray | None:
    if visual.kind == "texture":
        painted = getattr(visual, "vertex_attributes", {}).get("color")
        colors = visual.to_color().vertex_colors if painted is None else painted
    else:
        colors = visual.vertex_colors if visual.kind else ()
    if np.shape(colors) == (4,):  # a plain material
        return np.broadcast_to(colors, (count, 4))
    return colors if len(colors) == count else None


def from_open3d(geometry: Any) -> Scan:
    """From a PointCloud or TriangleMesh, of either Open3D interface."""
    if hasattr(geometry, "point") or hasattr(geometry, "vertex"):
        geometry = geometry.to_legacy()

    def array(*names: str) -> np.ndarray | None:
        found = (np.asarray(getattr(geometry, name, ())) for name in names)
        return next((values for values in found if len(values)), None)

    if (points := array("points", "vertices")) is None:
        raise InputError(f"there are no points in the Open3D {type(geometry).__name__}")
    return Scan(
        points,
        array("colors", "vertex_colors"),
        array("normals", "vertex_normals"),
        faces=array("triangles"),
        source=Source(format="Open3D"),
    )
