"""Positions that a sensor can be brought to."""

import numpy as np
from scipy import ndimage

from amodal.geometry.points import bounds_of, over_a_sphere
from amodal.result.queries.occupancy import Occupancy
from amodal.result.record import Record
from amodal.result.views.camera import Camera

STEP = 0.1  # metres between the positions that are tried
MOST_NODES = 3_000_000
LARGEST_OBJECT = 2.5  # metres
ORBIT_VIEWPOINTS = 200
ORBIT_RADIUS = 1.5  # diagonals from an object's centre


def reachable_viewpoints(record: Record, occupancy: Occupancy, camera: Camera) -> np.ndarray:
    """(n, 3) positions in free space or, about an object too small to have any, a ring of them."""
    vertices, found = record.completions[0].vertices, record.scan.findings
    floor = float(np.quantile(vertices[:, 2], 0.01)) if found.floor is None else found.floor
    positions = _reachable(record, occupancy, floor, camera)
    if not len(positions) and (max(found.extent) < LARGEST_OBJECT or found.floor is None):
        return _orbit(vertices, found.floor, camera)
    return positions


def _reachable(record: Record, occupancy: Occupancy, floor: float, camera: Camera) -> np.ndarray:
    """(n, 3) free positions with clearance, joined by such positions to where the sensor stood.

    Where that is not known, or the sensor stood apart, the largest such space stands in.
    """
    scan, volume = record.scan, record.estimate.volume
    low, high = volume.origin.copy(), volume.origin + volume.spacing * np.array(volume.known.shape)
    low[2], high[2] = floor + camera.heights[0], floor + camera.heights[1]
    step = max(STEP, ((high - low + STEP).prod() / MOST_NODES) ** (1 / 3))
    border = int(np.ceil(camera.clearance / step - 1e-6))
    low[2] -= border * step
    high[2] += border * step
    shape = ((high - low) / step + 1e-6).astype(int) + 1
    free = occupancy.state(low + step * np.indices(shape).reshape(3, -1).T).reshape(shape) == "free"
    room = ndimage.distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1, 1:-1]
    spaces, count = ndimage.label(room > border + 0.25)
    if not count:
        return np.empty((0, 3))

    visited = np.zeros(count + 1, bool)
    if scan.sensors is not None:
        sensors = scan.sensors[:: 1 + len(scan.sensors) // 2000]
        nodes = np.rint((sensors[np.isfinite(sensors[:, 0])] - low) / step).astype(int)
        nodes[:, 2] = nodes[:, 2].clip(border, shape[2] - 1 - border)
        visited[spaces[tuple(nodes[((nodes >= 0) & (nodes < shape)).all(1)].T)]] = True
        visited[0] = False
    if not visited.any():
        visited[1 + np.bincount(spaces.ravel())[1:].argmax()] = True
    return low + step * np.argwhere(visited[spaces])


def _orbit(vertices: np.ndarray, floor: float | None, camera: Camera) -> np.ndarray:
    """Positions all round a lone object, and above its floor if it has one."""
    low, high = bounds_of(vertices)
    diagonal, (near, far) = np.linalg.norm(high - low), camera.range
    radius = max(min(ORBIT_RADIUS * diagonal, far), diagonal / 2 + max(near, camera.clearance))
    positions = (low + high) / 2 + radius * over_a_sphere(ORBIT_VIEWPOINTS)
    return positions if floor is None else positions[positions[:, 2] > floor]
