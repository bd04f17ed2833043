"""Points spread evenly over a mesh."""

from functools import partial

import numpy as np

from amodal.errors import InputError
from amodal.geometry.meshes.sampling import even_weights, faces_by_area, interpolate
from amodal.scan import limits
from amodal.scan.options import in_box
from amodal.scan.scan import Scan, select

FEWEST = 60_000
SPACING = 1.5  # of the spacing that a dense cloud of the same size is downsampled to


def sample_faces(
    mesh: Scan, scale: float, box: np.ndarray | None = None, most: int = limits.USED_POINTS
) -> Scan:
    """A cloud with its faces' normals, always the same one. `scale` is metres per unit.

    Only the faces that reach into `box` are sampled.
    """
    assert mesh.faces is not None
    faces, corners = mesh.faces, mesh.points[mesh.faces]
    if box is not None:
        nearest = np.clip(box.mean(axis=0), corners.min(axis=1), corners.max(axis=1))
        faces, corners = (part[in_box(nearest, box)] for part in (faces, corners))
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.cumsum(np.linalg.norm(normals, axis=1) / 2)
    if not len(areas) or not 0 < areas[-1] < np.inf:
        raise InputError("its faces have no area" + ("" if box is None else " in the region"))
    spacing = SPACING * limits.suitable_spacing(np.sqrt(areas[-1]) * scale) / scale
    # In steps of a thousand, so that rounding in the area leaves the count alone.
    count = round(min(max(areas[-1] / spacing**2, FEWEST), most) / 1000) * 1000
    chosen = faces_by_area(areas, areas[-1] / count)
    blend = partial(
        interpolate, corners=faces[chosen], weights=even_weights(np.arange(count) + 0.5)
    )
    return Scan(
        blend(mesh.points),
        None if mesh.colors is None else blend(mesh.colors).round().astype(np.uint8),
        normals[chosen],
        select(mesh.sensors, faces[chosen, 0]),
        source=mesh.source,
    )
