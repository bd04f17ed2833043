"""Whether a file's normals can be trusted to point outward."""

import numpy as np

from amodal.geometry.points import dot
from amodal.scan.alignment.surfels import Surfels

MIXED = 0.5  # the agreement in sign within flat surfels under which normals point both ways


def check_normals(
    normals: np.ndarray, surfels: Surfels, views: np.ndarray | None
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """The normals to use, and notes on them. `views` lead from each point to its sensor."""
    notes = []
    if missing := int(np.isnan(normals[:, 0]).sum()):
        notes.append(
            f"{missing:,} normals are zero or undefined; their points are used without them."
        )
    if views is not None:
        facing = dot(normals, views)
        if away := int((facing < 0).sum()):
            normals = np.where(facing[:, None] < 0, -normals, normals)
            notes.append(f"{away:,} normals faced away from the sensor and were turned round.")
    if _agreement(np.nan_to_num(normals), surfels) < MIXED:
        return None, ("The normals point both in and out, so they are not used.",)
    return normals, tuple(notes)


def _agreement(normals: np.ndarray, surfels: Surfels) -> float:
    """1 if the normals in each flat surfel are on one side of it, and near 0 if they are mixed."""
    along = dot(normals, surfels.normals[surfels.labels])
    signed, unsigned = (np.bincount(surfels.labels, part) for part in (along, np.abs(along)))
    total = surfels.flatness @ unsigned
    return float(surfels.flatness @ np.abs(signed) / total) if total else 1.0
