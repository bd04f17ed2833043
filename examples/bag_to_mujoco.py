"""From a ROS bag to MuJoCo scenes: the best guess, and a world for each sample.

python examples/bag_to_mujoco.py [BAG]

With no bag, it first records one of a generated room. It needs `pip install 'amodal[ros]' mujoco`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import mujoco
import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

import amodal
from amodal.scenes import demo_scene


def record(path):
    """A lidar's sweeps, each with the tf that puts it on the map."""
    scene, store = demo_scene(), get_typestore(Stores.ROS2_HUMBLE)

    def new(kind, *values):
        return store.types[kind.replace("/", "/msg/")](*values)

    fields = [new("sensor_msgs/PointField", axis, 4 * n, 7, 1) for n, axis in enumerate("xyz")]
    with Writer(path, version=8) as bag:
        tf = bag.add_connection("/tf", "tf2_msgs/msg/TFMessage", typestore=store)
        sweeps = bag.add_connection("/points", "sensor_msgs/msg/PointCloud2", typestore=store)
        for second, eye in enumerate(np.unique(scene.sensors, axis=0), start=1):
            stamp = new("builtin_interfaces/Time", second, 0)
            on_map, on_lidar = (new("std_msgs/Header", stamp, name) for name in ("map", "lidar"))
            turn = new("geometry_msgs/Quaternion", 0, 0, 0, 1)
            pose = new("geometry_msgs/Transform", new("geometry_msgs/Vector3", *eye), turn)
            link = new("geometry_msgs/TransformStamped", on_map, "lidar", pose)
            points = np.float32(scene.scan[(scene.sensors == eye).all(axis=1)] - eye)
            layout = 1, len(points), fields, False, 12, points.nbytes
            cloud = new(
                "sensor_msgs/PointCloud2", on_lidar, *layout, points.view("u1").ravel(), True
            )
            for topic, message in (tf, new("tf2_msgs/TFMessage", [link])), (sweeps, cloud):
                bag.write(topic, second * 10**9, store.serialize_cdr(message, topic.msgtype))
    return path


def main(bag=None):
    with TemporaryDirectory() as folder:
        scan = amodal.read(bag or record(Path(folder, "run")))
    result = amodal.complete(scan, samples=1)

    for sample in (None, *range(len(result.samples))):
        path = "worlds/best.xml" if sample is None else f"worlds/sample_{sample}.xml"
        result.export(path, sample)

        # Your robot and its policy go here. This only lets two seconds pass.
        model = mujoco.MjModel.from_xml_path(path)
        data = mujoco.MjData(model)
        mujoco.mj_step(model, data, round(2 / model.opt.timestep))
        moved = np.linalg.norm((data.qpos - model.qpos0).reshape(-1, 7)[:, :3], axis=1)
        print(f"{path}: {(moved < 0.01).sum()} of {len(moved)} objects stand still.")


if __name__ == "__main__":
    main(*sys.argv[1:])
