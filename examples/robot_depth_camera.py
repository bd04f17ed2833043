"""From one depth image: how far a robot may move ahead, and where it should look next.

python examples/robot_depth_camera.py                              # on a generated image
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


def generated_frame():
    """Depth, intrinsics and pose, as a camera's driver and the robot's odometry would give them."""
    height, width, focal = 120, 160, 110.0
    cx, cy = (width - 1) / 2, (height - 1) / 2
    sin, cos = np.sin(np.radians(15)), np.cos(np.radians(15))  # along +Y, and a little down
    pose = np.array([[1, 0, 0, 1.8], [0, -sin, cos, 1.4], [0, -cos, -sin, 1.1], [0, 0, 0, 1]])
    rows, columns = np.indices((height, width)).reshape(2, -1)
    rays = np.column_stack([(columns - cx) / focal, (rows - cy) / focal, np.ones(len(rows))])
    depth, _ = cast(demo_scene().triangles, pose[:3, 3], rays @ pose[:3, :3].T)
    return depth.reshape(height, width), (focal, focal, cx, cy), pose


def main(path=None, intrinsics=None):
    if path is None:
        depth, intrinsics, pose = generated_frame()
        scan = amodal.Scan.from_depth(depth, intrinsics, pose)
    else:  # with no pose, the answers are in the camera's own frame
        scan, pose = amodal.read(path, intrinsics=intrinsics), np.eye(4)
    result = amodal.complete(scan, samples=3)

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
