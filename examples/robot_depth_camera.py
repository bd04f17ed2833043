"""From a live map of depth images: how far a robot may move ahead, and where it should look next.

python examples/robot_depth_camera.py                              # on generated images
python examples/robot_depth_camera.py depth.png 525,525,319.5,239.5

The image holds millimetres, and the numbers are its FX,FY,CX,CY. They may be left out if an
intrinsics.json lies beside it.
"""

import sys

import numpy as np

import amodal
from amodal.scenes import demo_scene
from amodal.scenes.raster import cast

RADIUS = 0.15  # metres: a sphere about the camera
CAMERA = amodal.Camera(fov=(87, 58), range=(0.3, 4), heights=(0.5, 1.2))


def generated_frames():
    """Depth, intrinsics and pose, as a camera's driver and the robot's odometry would give them."""
    triangles = demo_scene().triangles
    height, width, focal = 120, 160, 110.0
    cx, cy = (width - 1) / 2, (height - 1) / 2
    rows, columns = np.indices((height, width)).reshape(2, -1)
    rays = np.column_stack([(columns - cx) / focal, (rows - cy) / focal, np.ones(len(rows))])
    sin, cos = np.sin(np.radians(15)), np.cos(np.radians(15))  # along +Y, and a little down
    for y in np.linspace(1.1, 1.4, 4):
        pose = np.array([[1, 0, 0, 1.8], [0, -sin, cos, y], [0, -cos, -sin, 1.1], [0, 0, 0, 1]])
        depth, _ = cast(triangles, pose[:3, 3], rays @ pose[:3, :3].T)
        yield depth.reshape(height, width), (focal, focal, cx, cy), pose


def main(path=None, intrinsics=None):
    live = amodal.Map()
    if path is None:
        for depth, intrinsics, pose in generated_frames():
            live.add(amodal.Scan.from_depth(depth, intrinsics, pose))
    else:  # with no pose, the answers are in the camera's own frame
        live.add(amodal.read(path, intrinsics=intrinsics))
        pose = np.eye(4)
    result = live.complete(samples=3)  # asked again later, it redoes only what new frames saw

    # What the camera did not see and the model cannot judge counts as an obstacle. That includes
    # the space beside the camera itself, so the path starts where the sphere is in view.
    position, ahead = pose[:3, 3], pose[:3, 2]
    for metres in (1.0, 1.5, 2.0, 2.5):
        path_ahead = position + np.outer([0.6, metres], ahead)
        chance = result.path_collision(path_ahead, RADIUS)
        print(f"Up to {metres} m ahead: a {chance:.0%} chance of a collision.")

    for view in result.next_views(2, CAMERA):
        where = f"from {view.position.round(2)} along {view.direction.round(2)}"
        print(f"Looking {where} should show {view.gain:.2f} square metres of guessed surface.")


if __name__ == "__main__":
    main(*sys.argv[1:])
