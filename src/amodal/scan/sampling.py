"""Points spread evenly over a mesh."""

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.options import in_box
from amodal.scan.scan import Scan, select

FEWEST = 60_000
SPACING = 1.5  # of the spacing that a dense cloud of the same size is thinned to
PLASTIC = 1.324717957244746  # its powers give an even sequence in two dimensions (Roberts' R2)


def over_a_triangle(steps: np.ndarray) -> np.ndarray:
    """(2, n) weights of two corners. Any run of consecutive steps covers a triangle evenly."""
    u, v = steps / PLASTIC % 1, steps / PLASTIC**2 % 1
    return np.where(u + v > 1, [1 - u, 1 - v], [u, v])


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
    steps = np.arange(count) + 0.5
    chosen = np.searchsorted(areas, steps * (areas[-1] / count))
    u, v = over_a_triangle(steps)[..., None]

    def blend(values: np.ndarray) -> np.ndarray:
        a, b, c = (values[corner].astype(np.float64) for corner in faces[chosen].T)
        return a + u * (b - a) + v * (c - a)

    return Scan(
        blend(mesh.points),
        None if mesh.colors is None else blend(mesh.colors).round().astype(np.uint8),
        normals[chosen],
        select(mesh.sensors, faces[chosen, 0]),
        source=mesh.source,
    )
