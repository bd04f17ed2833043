"""Removing the connected components that cutting a mesh leaves behind."""

import numpy as np

from amodal.geometry.components import connected_components
from amodal.geometry.meshes.mesh import Mesh, face_areas, keep_vertices
from amodal.geometry.neighbours import PointGrid


def without_scraps(mesh: Mesh, scanned: PointGrid, least_area: float) -> Mesh:
    """The components that come within reach of the scan, and are large enough to be a surface."""
    component = connected_components(mesh.faces, len(mesh.vertices))
    attached = np.bincount(component, scanned.reaches(mesh.vertices)) > 0
    of_faces = face_areas(mesh.vertices, mesh.faces)
    areas = np.bincount(component[mesh.faces[:, 0]], of_faces, len(attached))
    return keep_vertices(mesh, (attached & (areas >= least_area))[component])
