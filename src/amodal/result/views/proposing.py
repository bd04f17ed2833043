"""Views in the scan's own frame, from a search of free space or from the user's candidates."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from amodal.errors import InputError
from amodal.result.queries.occupancy import Occupancy
from amodal.result.record import Record
from amodal.result.support import Support
from amodal.result.views.camera import Camera, axes
from amodal.result.views.choosing import Chooser
from amodal.result.views.viewpoints import reachable_viewpoints
from amodal.result.views.visibility import Hidden
from amodal.scan import Frame

MOST_CANDIDATES = 20_000


@dataclass(frozen=True, eq=False)
class View:
    """A viewpoint to scan from, in the scan's own frame and units."""

    position: np.ndarray
    """(3,)."""
    direction: np.ndarray
    """(3,), a unit vector. For a sensor that sees all round, where most is to be seen."""
    gain: float
    """Square metres of guessed surface that it should see, and the views before it should not."""
    pose: np.ndarray
    """4×4, from an upright camera with X right, Y down and Z ahead to the scan's frame."""
    candidate: int | None
    """Its row among the candidates, if any were given."""


def propose(
    record: Record,
    support: Support,
    occupancy: Occupancy,
    count: int,
    camera: Camera,
    candidates: np.ndarray | None,
) -> list[View]:
    rng, frame = np.random.default_rng(0), record.scan.frame
    best, *samples = record.completions
    hidden = Hidden.of(replace(record.estimate, best=best, samples=tuple(samples)), support, rng)
    if candidates is None:
        rows, positions = None, reachable_viewpoints(record, occupancy, camera)
        choices = Chooser(hidden, camera, positions).by_search(rng)
    else:
        positions, aims = _levelled(candidates, frame)
        rows = np.flatnonzero(~np.isin(occupancy.state(positions), ["surface", "inside"]))
        positions = positions[rows]
        choices = Chooser(
            hidden, camera, positions, None if aims is None else aims[rows]
        ).among_all()
    views = []
    for viewpoint, aim, patches in islice(choices, count):
        ahead, right, down = frame.directions_to_scan(axes(aim[None])[:, 0])
        position, pose = frame.to_scan(positions[viewpoint]), np.eye(4)
        pose[:3] = np.column_stack([right, down, ahead, position])
        row = None if rows is None else int(rows[viewpoint])
        views.append(View(position, ahead, float(hidden.area * len(patches)), pose, row))
    return views


def _levelled(candidates: np.ndarray, frame: Frame) -> tuple[np.ndarray, np.ndarray | None]:
    """Positions and, where they are given, unit directions."""
    if candidates.shape[1:] == (4, 4):
        candidates = np.hstack([candidates[:, :3, 3], candidates[:, :3, 2]])
    if candidates.shape[1:] not in [(3,), (6,)]:
        raise InputError(
            "candidates must be (n, 3) positions, (n, 6) positions and directions, or (n, 4, 4) "
            f"camera poses, not of shape {candidates.shape}"
        )
    if len(candidates) > MOST_CANDIDATES:
        raise InputError(f"candidates: {len(candidates):,} are too many; give {MOST_CANDIDATES:,}")
    positions = frame.to_level(candidates[:, :3])
    if candidates.shape[1] == 3:
        return positions, None
    lengths = np.linalg.norm(candidates[:, 3:], axis=1, keepdims=True)
    if not lengths.all():
        raise InputError(f"candidates: row {lengths.argmin()} has a direction of no length")
    return positions, frame.directions_to_level(candidates[:, 3:] / lengths)
