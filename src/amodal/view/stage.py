"""The lights, and a camera that holds the whole scene in a window of any shape."""

from typing import TYPE_CHECKING

import numpy as np

from amodal.geometry.points import direction
from amodal.result.cutaway import Viewpoint
from amodal.view.display import SUN

if TYPE_CHECKING:
    from viser import ViserServer

FOV = np.radians(35)  # across the window's shorter side
# No two sides of a box are lit alike, and none is black.
LIGHTS = [(SUN, 2.2), ((-0.4, -0.8, 0.3), 1.1), ((-0.2, 0.3, -1.0), 0.7)]  # and intensities
AMBIENT = 1.0


def set_stage(server: "ViserServer", points: np.ndarray, viewpoint: Viewpoint) -> None:
    """The points stay in the picture however it is turned."""
    scene, camera = server.scene, server.initial_camera
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = float(np.linalg.norm(points - centre, axis=1).max())
    back = direction(*np.radians([viewpoint.azimuth, viewpoint.elevation]))
    camera.position = centre + 1.1 * radius / np.tan(FOV / 2) * back
    camera.look_at, camera.fov = centre, FOV
    camera.near, camera.far = radius / 500, radius * 200
    scene.configure_default_lights(enabled=False)
    scene.configure_environment_map(None)
    scene.add_light_ambient("/light/all", intensity=AMBIENT)
    for number, (position, intensity) in enumerate(LIGHTS):
        scene.add_light_directional(f"/light/{number}", intensity=intensity, position=position)


def vertical_fov(width: int, height: int) -> float:
    return float(2 * np.arctan(np.tan(FOV / 2) * max(height / max(width, 1), 1)))
