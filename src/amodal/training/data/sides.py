"""Which query points are inside something, for a signed field. Meshes need not be watertight."""

import numpy as np

from amodal.scenes import Scene
from amodal.scenes.motion import transform_points
from amodal.scenes.raster import cast

# Towards a cube's faces and corners, a little askew so that no ray runs along a wall.
_DIRECTIONS = np.r_[np.eye(3), -np.eye(3), np.indices((2, 2, 2)).reshape(3, 8).T - 0.5]
_DIRECTIONS = _DIRECTIONS + np.array([0.03, 0.05, 0.02])
_DISTANCE = 100.0  # metres


def inside(scene: Scene, positions: np.ndarray) -> np.ndarray:
    """Behind the room's shell, or else hidden by furniture from every direction."""
    behind = np.ones(len(positions), bool)
    unposed = transform_points(positions, np.linalg.inv(scene.space.pose))
    for prism in scene.space.prisms:
        planes = prism.planes()
        behind[(unposed @ planes[:, :3].T + planes[:, 3] > 0).all(1)] = prism.solid
    furniture = scene.triangles[: scene.faces[scene.furniture].max(initial=-1) + 1]
    hidden = np.flatnonzero(~behind)
    for eye in (positions[0] + _DISTANCE * _DIRECTIONS).astype(np.float32):
        if len(hidden):
            hidden = hidden[cast(furniture, eye, positions[hidden] - eye)[0] < 1]
    behind[hidden] = True
    return behind
