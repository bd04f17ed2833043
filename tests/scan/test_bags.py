"""Real ROS 1 and 2 bags of a camera or a lidar that moves through the room."""

import io
import struct
import sys
from functools import cache

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from amodal import InputError, read
from amodal.cli import main
from amodal.scan.recordings.poses import AXES
from amodal.scan.recordings.ros.bag import open_bag

EPOCH = 1_700_000_000
TIMES = (0.13, 0.52, 0.97, 1.38)  # of the frames; tf's are the multiples of 0.1
TF_TIMES = np.arange(17) / 10
DEPTH, INFO = "/camera/depth/image_raw", "/camera/depth/camera_info"
OPTICAL = AXES["ROS body"]
MOUNT = np.eye(4)
MOUNT[:3, :3], MOUNT[:3, 3] = Rotation.from_euler("y", 0.4).as_matrix(), (0.1, 0, 1.4)


@cache
def typestore(is_ros1):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    if is_ros1:
        definition = "geometry_msgs/TransformStamped[] transforms"
        store.register(get_types_from_msg(definition, "tf/msg/tfMessage"))
    return store


def base_at(time):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", 2.2 + 0.6 * time).as_matrix()
    pose[:3, 3] = 4.4 - 0.3 * time, 0.6 + 0.4 * time, 0
    return pose


def camera_at(time):
    return base_at(time) @ MOUNT @ OPTICAL


class Recorder:
    """Gathers messages, and writes them as its path's suffix says."""

    def __init__(self, path, camera):
        self.path, self.camera, self.rows = path, camera, []
        self.is_ros1 = path.suffix == ".bag"
        self.store = typestore(self.is_ros1)

    def new(self, kind, *values, **named):
        return self.store.types[kind.replace("/", "/msg/")](*values, **named)

    def header(self, time, frame):
        stamp = self.new("builtin_interfaces/Time", EPOCH + int(time), round(time % 1 * 1e9))
        if self.is_ros1:
            return self.new("std_msgs/Header", 0, stamp, "/" + frame)
        return self.new("std_msgs/Header", stamp, frame)

    def add(self, topic, time, kind, frame, *values):
        self.rows.append((time + 0.02, topic, self.new(kind, self.header(time, frame), *values)))

    def turn(self, pose):
        return self.new("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())

    def tf(self, time, parent, child, pose, topic="/tf"):
        shift = self.new("geometry_msgs/Vector3", *pose[:3, 3])
        moved = self.new("geometry_msgs/Transform", shift, self.turn(pose))
        one = self.new("geometry_msgs/TransformStamped", self.header(time, parent), child, moved)
        kind = "tf/tfMessage" if self.is_ros1 else "tf2_msgs/TFMessage"
        self.rows.append((time, topic, self.new(kind, [one])))

    def robot(self, times=TF_TIMES, parent="odom"):
        self.tf(0, "base_link", "head", MOUNT, "/tf_static")
        self.tf(0, "head", "optical", OPTICAL, "/tf_static")
        for time in times:
            self.tf(time, parent, "base_link", base_at(time))
        return self

    def info(self, topic=INFO, distortion=(0.0,) * 5, model="plumb_bob"):
        fx, fy, cx, cy = self.camera.intrinsics
        matrix = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]])
        lens = np.array(distortion), matrix[:, :3].ravel(), np.eye(3).ravel(), matrix.ravel()
        roi = self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        self.add(topic, 0, "sensor_msgs/CameraInfo", "optical", 120, 160, model, *lens, 0, 0, roi)
        return self

    def image(self, topic, time, pixels, encoding, frame="optical"):
        rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), [(0, 0), (0, 8)])
        layout = (*pixels.shape[:2], encoding, int(pixels.dtype.byteorder == ">"), rows.shape[1])
        self.add(topic, time, "sensor_msgs/Image", frame, *layout, rows.ravel())

    def compressed(self, topic, time, form, data):
        data = np.frombuffer(data, np.uint8)
        self.add(topic, time, "sensor_msgs/CompressedImage", "optical", form, data)

    def depths(self, times=TIMES, frame="optical", topic=DEPTH):
        for time in times:
            self.image(topic, time, millimetres(self.camera.depth(camera_at(time))), "16UC1", frame)
        return self

    def cloud(self, topic, time, frame, table):
        table = np.atleast_2d(table)
        codes = {"u4": 6, "f4": 7, "f8": 8}
        fields = [
            self.new("sensor_msgs/PointField", name, offset, codes[kind.str[1:]], 1)
            for name, (kind, offset) in table.dtype.fields.items()
        ]
        steps, data = (table.itemsize, table[0].nbytes), table.ravel().view(np.uint8)
        kind = "sensor_msgs/PointCloud2"
        self.add(topic, time, kind, frame, *table.shape, fields, False, *steps, data, False)

    def save(self):
        """The file, or for a path with no suffix the folder."""
        folder, links = self.path.with_suffix(""), {}
        if self.is_ros1:
            writer, serialize = rosbag1.Writer(self.path), self.store.serialize_ros1
        else:
            plugin = rosbag2.StoragePlugin["MCAP" if self.path.suffix == ".mcap" else "SQLITE3"]
            writer = rosbag2.Writer(folder, version=8, storage_plugin=plugin)
            serialize = self.store.serialize_cdr
        with writer:
            for time, topic, body in sorted(self.rows, key=lambda row: row[0]):
                kind = body.__msgtype__
                if topic not in links:
                    links[topic] = writer.add_connection(topic, kind, typestore=self.store)
                writer.write(links[topic], EPOCH * 10**9 + int(time * 1e9), serialize(body, kind))
        is_inside = self.path.suffix in (".db3", ".mcap")
        return next(folder.glob(f"*{self.path.suffix}")) if is_inside else self.path


def millimetres(depth):
    return (depth * 1000).round().astype(np.uint16)


def packed(image, form="PNG"):
    Image.fromarray(image).save(file := io.BytesIO(), form)
    return file.getvalue()


def rvl(image):
    numbers, previous, pixels = [], 0, image.ravel().tolist()
    at = 0
    while at < len(pixels):
        start = next((i for i in range(at, len(pixels)) if pixels[i]), len(pixels))
        end = next((i for i in range(start, len(pixels)) if not pixels[i]), len(pixels))
        numbers += [start - at, end - start]
        for value in pixels[start:end]:
            step, previous = value - previous, value
            numbers.append(2 * step if step >= 0 else -2 * step - 1)
        at = end
    digits = ""
    for number in numbers:
        *lower, last = (int(digit) for digit in reversed(f"{number:o}"))
        digits += "".join(f"{digit + 8:x}" for digit in lower) + str(last)
    words = [int(digits[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", *image.shape[::-1], *words)


def table_of(points, **more):
    columns = dict(zip("xyz", np.moveaxis(points.astype("f4"), -1, 0), strict=True)) | more
    return np.asarray(np.rec.fromarrays(list(columns.values()), names=list(columns)))


def seen(camera, time):
    """(120, 160, 3) points in the optical frame."""
    (fx, fy, cx, cy), (rows, columns) = camera.intrinsics, np.mgrid[:120, :160]
    rays = np.dstack([(columns - cx) / fx, (rows - cy) / fy, np.ones(rows.shape)])
    return rays * camera.depth(camera_at(time))[..., None]


def moved(points, pose):
    return points @ pose[:3, :3].T + pose[:3, 3]


def frames_of(path, **options):
    with open_bag(path, **options) as bag:
        return list(bag.frames())


def assert_true_to(scans, camera, times=TIMES, within=0.002):
    assert len(scans) == len(times)
    for scan, time in zip(scans, times, strict=True):
        truth = moved(seen(camera, time).reshape(-1, 3), camera_at(time))
        assert len(scan.points) > 0.8 * len(truth)
        assert np.quantile(KDTree(truth).query(scan.points[::7])[0], 0.97) < within


@pytest.fixture
def record(tmp_path, camera):
    return lambda name="run.bag": Recorder(tmp_path / name, camera)


@pytest.mark.parametrize("name", ["run.bag", "run", "run.db3", "run.mcap"])
def test_depth_is_posed_by_interpolated_tf_in_every_storage(record, camera, name):
    path = record(name).robot().info().depths().save()
    scans = frames_of(path)
    assert_true_to(scans, camera)
    assert scans[1].sensors == pytest.approx(camera_at(TIMES[1])[:3, 3], abs=1e-4)
    scan = read(path)
    assert (scan.source.frames, scan.source.units, scan.source.up) == (4, 1.0, (0, 0, 1))
    assert scan.points.min(axis=0) == pytest.approx(0, abs=0.02)
    assert f"{DEPTH} was read, in the frame odom" in scan.source.notes[0]


def test_a_folder_whose_recorder_was_killed_before_its_metadata_is_read(record):
    folder = record("run").robot().info().depths().save()
    (folder / "metadata.yaml").unlink()
    assert read(folder).source.frames == 4


@pytest.mark.parametrize(
    "form",
    [
        "32FC1",
        "mono16",
        "16UC1; png compressed ",
        "16UC1; compressedDepth",
        "16UC1; compressedDepth rvl",
        "32FC1; compressedDepth png",
    ],
)
def test_each_encoding_of_depth(record, camera, form):
    bag, depth = record().robot().info(), camera.depth(camera_at(0.5))
    depth[:9, :30] = depth[50:60, 100:] = depth[-1, -5:] = 0
    a, b = 100 * 101, 1 - 100 * 101 / 10
    inverse = np.where(depth > 0, a / depth.clip(0.2) + b, 0).round().astype(np.uint16)
    if ";" not in form:
        pixels = depth.astype("f4") if form == "32FC1" else millimetres(depth).astype(">u2")
        bag.image(DEPTH, 0.5, pixels, form)
    else:
        image = inverse if "32" in form else millimetres(depth)
        header = struct.pack("<iff", 0, a, b) if "Depth" in form else b""
        data = header + (rvl(image) if "rvl" in form else packed(image))
        bag.compressed(f"{DEPTH}/compressedDepth", 0.5, form, data)
    scans = frames_of(bag.save())
    assert_true_to(scans, camera, [0.5])
    assert len(scans[0].points) <= np.count_nonzero(depth)


@pytest.mark.parametrize("form", ["rgb8", "bgra8", "jpeg", "unregistered"])
def test_registered_colours_come_from_the_nearest_picture(record, form):
    bag = record().robot().info().depths()
    for time, (delay, rgb) in [
        (time, shot) for time in TIMES for shot in [(-0.03, (0, 0, 250)), (0.01, (250, 90, 0))]
    ]:
        image, topic = np.full((60, 80, 3), rgb, np.uint8), "/camera/color/image_raw"
        if form == "jpeg":
            bag.compressed(topic, time + delay, "rgb8; jpeg compressed bgr8", packed(image, "JPEG"))
        elif form == "bgra8":
            bag.image(topic, time + delay, np.ascontiguousarray(image[..., [2, 1, 0, 0]]), form)
        else:
            bag.image(topic, time + delay, image, "rgb8", "optical" if form == "rgb8" else "head")
    for scan in frames_of(bag.save()):
        if form == "unregistered":
            assert scan.colors is None
        else:
            assert np.abs(scan.colors - (250, 90, 0)).max() < 4


def test_a_raw_image_is_undistorted(record, camera):
    """A tilted plane, through a lens with barrel distortion."""
    x, y = np.moveaxis((seen(camera, 0) / seen(camera, 0)[..., 2:])[..., :2], -1, 0)
    factor = np.ones(x.shape)
    for _ in range(40):
        factor = 1 - 0.1 * (x * x + y * y) / factor**2
    bag = record().info(distortion=(-0.1, 0, 0, 0, 0))
    bag.image(DEPTH, 0, (2 / (1 + 0.5 * x / factor)).astype("f4"), "32FC1")
    (scan,) = frames_of(bag.save(), fixed_frame="optical")
    assert np.abs(scan.points @ (0.5, 0, 1) - 2).max() < 0.015
    with pytest.raises(InputError, match="'equidistant' distortion"):
        read(record("fisheye.bag").robot().info(INFO, [0.1] * 4, "equidistant").depths().save())


def test_depth_stamped_with_the_cameras_body_frame_is_turned(record, camera):
    path = record().robot().info().depths(frame="head").save()
    assert_true_to(frames_of(path), camera)
    assert any("ROS body axes" in note for note in read(path).source.notes)


@pytest.mark.parametrize("frame", ["optical", "base_link", "odom"])
def test_clouds_have_a_sensor_only_where_their_frame_is_one(record, camera, frame):
    bag = record("run.mcap").robot()
    for time in TIMES:
        pose = {"optical": np.eye(4), "base_link": MOUNT @ OPTICAL, "odom": camera_at(time)}[frame]
        points = moved(seen(camera, time), pose)
        points[:3], points[3:5] = np.nan, 0
        rgb = np.full((120, 160), 0xFA5A00, np.uint32).view("f4")
        bag.cloud("/points", time, frame, table_of(points, rgb=rgb))
    bag.cloud("/points", 1.5, frame, table_of(np.empty((0, 3))))
    scans = frames_of(bag.save())
    assert_true_to(scans, camera)
    assert (scans[0].colors == (250, 90, 0)).all()
    if frame == "optical":
        assert scans[0].sensors == pytest.approx(camera_at(TIMES[0])[:3, 3], abs=1e-4)
    else:
        assert scans[0].sensors is None


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("t", lambda delays: (delays * 1e9).astype("u4")),  # Ouster
        ("time", lambda delays: delays.astype("f4")),  # Velodyne
        ("timestamp", lambda delays: EPOCH + 0.5 + delays),  # Hesai
        ("timestamp", lambda delays: (EPOCH + 0.5 + delays) * 1e9),  # Livox
    ],
)
def test_a_sweep_is_deskewed_by_its_points_times(record, room, name, written):
    truth, bag = room()[::50], record().robot()
    delays = np.linspace(0, 0.1, len(truth))
    poses = np.linalg.inv([base_at(0.5 + delay) @ MOUNT for delay in delays])
    points = np.array([moved(point, pose) for point, pose in zip(truth, poses, strict=True)])
    bag.cloud("/lidar", 0.5, "head", table_of(points, **{name: written(delays)}))
    (scan,) = frames_of(bag.save())
    assert np.abs(scan.points - truth).max() < 0.002


def test_the_map_is_the_fixed_frame_unless_another_is_named(record, camera):
    bag, shift = record().robot().info().depths(), np.eye(4)
    shift[:3, 3] = 10, 20, 0
    bag.tf(0.7, "map", "odom", shift)
    bag.tf(0, "earth", "map", shift @ shift, "/tf_static")
    bag.tf(0, "map", "dock", shift, "/tf_static")
    path = bag.save()
    assert frames_of(path)[0].sensors == pytest.approx((shift @ camera_at(0.13))[:3, 3], abs=1e-4)
    assert_true_to(frames_of(path, fixed_frame="dock"), camera)
    with pytest.raises(InputError, match=r"no tf leads from 'moon'.*base_link, odom, map"):
        read(path, fixed_frame="moon")


def test_odometry_stands_in_for_tf(record, camera):
    bag = record().robot(times=[]).info().depths()
    zeros, still = np.zeros(36), bag.new("geometry_msgs/Vector3", 0, 0, 0)
    twist = bag.new("geometry_msgs/Twist", still, still)
    twist = bag.new("geometry_msgs/TwistWithCovariance", twist, zeros)
    for time in TF_TIMES:
        position = bag.new("geometry_msgs/Point", *base_at(time)[:3, 3])
        pose = bag.new("geometry_msgs/Pose", position, bag.turn(base_at(time)))
        pose = bag.new("geometry_msgs/PoseWithCovariance", pose, zeros)
        bag.add("/odom", time, "nav_msgs/Odometry", "odom", "base_link", pose, twist)
    assert_true_to(frames_of(bag.save()), camera)


def test_frames_from_before_tf_or_while_it_was_lost_are_skipped(record, camera):
    path = record().robot([0.3, 0.4, 0.5, 0.6, 1.3, 1.35]).info().depths().save()
    assert_true_to(frames_of(path), camera, [0.52, 1.38])
    source = read(path).source
    assert (source.frames, source.skipped_frames) == (2, 2)


def test_posed_depth_is_chosen_and_another_topic_can_be_named(record, camera):
    bag = record().robot().info().depths()
    bag.depths(TF_TIMES[:6], "loose", "/other/depth")
    for time in TF_TIMES[:5]:
        bag.cloud("/points", time, "optical", table_of(seen(camera, time)[::4, ::4]))
        bag.image("/camera/ir/image_raw", time, np.ones((120, 160), np.uint16), "16UC1")
    path = bag.save()
    source = read(path).source
    assert source.frames == 4 and "/points" in source.notes[1]
    assert read(path, topic="points").source.frames == 5
    with pytest.raises(InputError, match=f"no topic /lidar .* give one of {DEPTH}, /points"):
        read(path, topic="/lidar")


def test_the_command_takes_a_topic_and_a_fixed_frame(record, monkeypatch, capsys):
    path = record().robot().info().depths().depths(TIMES[:2], topic="/rear/depth").save()
    options = ["--method", "gpis", "--topic", "/rear/depth", "--fixed-frame", "head"]
    monkeypatch.setattr(sys, "argv", ["amodal", "info", str(path), *options])
    monkeypatch.setattr("signal.signal", lambda *_: None)  # pytest keeps its own handlers
    with pytest.raises(SystemExit) as stop:
        main()
    assert not stop.value.code
    assert "/rear/depth was read, in the frame head" in " ".join(capsys.readouterr().out.split())


def test_missing_topics_are_named(record, camera):
    with pytest.raises(InputError, match=r"no topic of depth images or PointCloud2.*/tf_static"):
        read(record("a.bag").robot().info().save())
    path = record("b.bag").robot().depths().save()
    with pytest.raises(InputError, match=f"CameraInfo topic of {DEPTH} is missing"):
        read(path)
    assert_true_to(frames_of(path, intrinsics=camera.intrinsics), camera)


def test_a_moving_camera_without_poses_is_refused(record):
    with pytest.raises(InputError, match="no poses: no tf places its frame 'optical'"):
        read(record("none.bag").info().depths().save())
    with pytest.raises(InputError, match="no poses: its view changes, but tf never moves it"):
        read(record("static.bag").robot(times=[]).info().depths().save())
    with pytest.raises(InputError, match=r"no poses: its stamps run from 1700000000\.1"):
        read(record("clocks.bag").robot(TF_TIMES + 60).info().depths().save())


def test_a_still_camera_needs_no_poses(record, camera):
    bag = record().info()
    bag.tf(0, "mount", "optical", camera_at(0), "/tf_static")
    for time in TIMES:
        bag.image(DEPTH, time, millimetres(camera.depth(camera_at(0))), "16UC1")
    path = bag.save()
    assert_true_to(frames_of(path), camera, [0] * 4)
    source = read(path, fixed_frame="optical").source
    assert (source.up, source.forward) == ((0, -1, 0), (0, 0, 1))


@pytest.mark.parametrize("name", ["run.bag", "run.db3", "run.mcap"])
@pytest.mark.parametrize("kept", [0.001, 0.5, 0.97])
def test_a_cut_off_bag_is_refused_with_its_repair(record, name, kept):
    path = record(name).robot().info().depths().save()
    data = path.read_bytes()
    path.write_bytes(data[: int(kept * len(data))])
    for given in [path] if name == "run.bag" else [path, path.parent]:
        with pytest.raises(InputError, match=r"cut short.*(reindex|recover)"):
            read(given)


def test_without_the_extra_it_is_named(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags.highlevel", None)
    with pytest.raises(InputError, match=r"amodal\[ros\]"):
        read(saved("run.bag", "#ROSBAG V2.0\n"))
