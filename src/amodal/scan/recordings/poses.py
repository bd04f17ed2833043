"""The conventions in which cameras' poses are written."""

from dataclasses import dataclass

import numpy as np

from amodal.scan.formats.transforms import transforms

LOST = np.full((4, 4), np.nan)
# Columns: the picture's right, its down and the view's direction, in each kind of camera axes.
AXES = {
    "OpenCV": np.eye(4),
    "OpenGL": np.diag([1.0, -1, -1, 1]),
    "ROS body": np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]]),
}


@dataclass(frozen=True)
class Convention:
    axes: str
    world_to_camera: bool = False

    def to_opencv(self, poses: np.ndarray) -> np.ndarray:
        """Poses (..., 4, 4) from a camera with x right, y down and z forward to the world."""
        return (np.linalg.inv(poses) if self.world_to_camera else poses) @ AXES[self.axes]

    def notes(self) -> list[str]:
        if self == OPENCV:
            return []
        direction = "world to camera" if self.world_to_camera else "camera to world"
        return [
            f"The poses were read as {direction} in {self.axes} axes, "
            "because the frames agree that way."
        ]


CONVENTIONS = [Convention(axes, inverse) for inverse in (False, True) for axes in AXES]
OPENCV, OPENGL = CONVENTIONS[:2]


def pose_of(position: np.ndarray, xyzw: np.ndarray) -> np.ndarray:
    return transforms(position, xyzw)[0] if 0.5 < np.linalg.norm(xyzw) < np.inf else LOST
