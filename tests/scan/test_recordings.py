import json

import lzfse
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from amodal.errors import InputError
from amodal.scan import level, read
from amodal.scan.recordings import open_recording

MATRIX = np.array([[100, 0, 79.5], [0, 100, 59.5], [0, 0, 1]])
VIDEO = np.array([[1200, 0, 959.5], [0, 1200, 719.5], [0, 0, 1]])  # the same view at 1920 × 1440
FLIP = np.diag([1.0, -1, -1, 1])
BODY = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
TO_Y_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
UNSURE = np.repeat([0, 1, 2], 40).astype(np.uint8)[:, None].repeat(160, axis=1)


def check_two_of_three_frames(scan, poses):
    assert (scan.source.frames, scan.source.skipped_frames) == (2, 1)
    assert "1 of 3 frames were skipped" in scan.source.notes[0]
    np.testing.assert_allclose(scan.sensors[[0, -1]], [poses[0][:3, 3], poses[2][:3, 3]])
    np.testing.assert_allclose(scan.points.min(axis=0), 0, atol=0.002)
    np.testing.assert_allclose(scan.points.max(axis=0)[:2], (5, 3.6), atol=0.002)
    assert scan.colors[0].tolist() == [255, 0, 0]
    assert level(scan).findings.up == (0, 0, 1)


@pytest.fixture
def poses(camera):
    return [camera.pose(), camera.pose(heading=100), camera.pose((1, 2, 1.4), heading=-10)]


def test_a_scannet_export_with_a_lost_pose(camera, poses, tmp_path):
    for folder in ("pose", "intrinsic", "color"):
        (tmp_path / folder).mkdir()
    np.savetxt(tmp_path / "intrinsic/intrinsic_depth.txt", np.pad(MATRIX, (0, 1)))
    np.savetxt(tmp_path / "intrinsic/intrinsic_color.txt", np.pad(MATRIX * 2, (0, 1)))
    for number, pose in zip((2, 9, 10), poses, strict=True):
        camera.save(pose, tmp_path / f"depth/{number}.png")
        Image.new("RGB", (320, 240), "red").save(tmp_path / f"color/{number}.png")
        np.savetxt(
            tmp_path / f"pose/{number}.txt", np.full((4, 4), -np.inf) if number == 9 else pose
        )
    check_two_of_three_frames(read(tmp_path), poses)


def test_a_tum_recording_with_a_gap_in_its_poses(camera, poses, tmp_path, saved):
    times = 1305031102.175304 + np.arange(3)
    for time, pose in zip(times, poses, strict=True):
        camera.save(pose, tmp_path / f"depth/{time}.png", 5000)
    Image.new("RGB", (160, 120), "red").save(tmp_path / "red.png")
    saved("depth.txt", "# depth maps\n" + "".join(f"{time} depth/{time}.png\n" for time in times))
    saved("rgb.txt", f"{times[0] - 0.02} red.png\n")
    motion = [
        (times[at] + 0.01, *poses[at][:3, 3], *Rotation.from_matrix(poses[at][:3, :3]).as_quat())
        for at in (0, 2)
    ]
    np.savetxt(tmp_path / "groundtruth.txt", motion, header="timestamp tx ty tz qx qy qz qw")
    check_two_of_three_frames(read(tmp_path, intrinsics=camera.intrinsics), poses)


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="ScanNet export"):
        read(tmp_path)


@pytest.fixture
def orbit(camera):
    """Six poses that look across the middle of the room."""
    angles = np.linspace(0.3, 5, 6)
    eyes = np.column_stack([2.5 + 1.8 * np.cos(angles), 1.8 + 1.3 * np.sin(angles), [1.6] * 6])
    return [camera.pose(eye, np.degrees(at) + 170) for eye, at in zip(eyes, angles, strict=True)]


def scannet(folder, camera, poses, written, scale=1000):
    (folder / "pose").mkdir()
    (folder / "intrinsics.json").write_text(json.dumps({"K": MATRIX.tolist()}))
    for number, (pose, numbers) in enumerate(zip(poses, written, strict=True)):
        camera.save(pose, folder / f"depth/{number}.png", scale)
        np.savetxt(folder / f"pose/{number}.txt", numbers)
    return folder


def check_room(scan, world=None):
    points = scan.points if world is None else scan.points @ world[:3, :3]
    np.testing.assert_allclose(points.min(axis=0), 0, atol=0.003)
    np.testing.assert_allclose(points.max(axis=0)[:2], (5, 3.6), atol=0.003)


def halves(path, size):
    """A picture whose left half is red, and whose right half is blue."""
    path.parent.mkdir(exist_ok=True)
    image = Image.new("RGB", size, "blue")
    image.paste("red", (0, 0, size[0] // 2, size[1]))
    image.save(path)


def check_halves(folder):
    colors = next(open_recording(folder).frames()).colors
    assert (colors[:, :76, 0] > 200).all() and (colors[:, 84:, 2] > 200).all()


def check_confidence(scan):
    (note,) = (note for note in scan.source.notes if "low confidence" in note)
    assert 0.98 < int(note.split()[0].replace(",", "")) / (6 * 40 * 160) <= 1
    assert not any("poses were read" in note for note in scan.source.notes)


@pytest.mark.parametrize("axes", [np.eye(4), FLIP, BODY])
@pytest.mark.parametrize("inverse", [False, True])
def test_poses_are_read_in_the_convention_in_which_frames_agree(
    camera, orbit, tmp_path, axes, inverse
):
    written = np.linalg.inv(orbit @ axes) if inverse else orbit @ axes
    scan = read(scannet(tmp_path, camera, orbit, written))
    check_room(scan)
    assert scan.source.up == (0, 0, 1)
    is_usual = not inverse and (axes == np.eye(4)).all()
    assert any("poses were read" in note for note in scan.source.notes) != is_usual


@pytest.mark.parametrize("headings", [(30, 30, 30), (0, 180), (0, 120, 240)])
def test_frames_that_tell_nothing_keep_the_usual_convention(camera, tmp_path, headings):
    poses = [camera.pose((2.5, 1.8, 1.5), heading) for heading in headings]
    recording = open_recording(scannet(tmp_path, camera, poses, poses))
    np.testing.assert_allclose([shot.pose for shot in recording.shots], poses)
    assert "too little" in recording.source.notes[0]


def test_a_camera_that_turns_on_the_spot_may_jitter(camera, tmp_path):
    poses = np.array([camera.pose((2.2, 1.7, 1.5), heading) for heading in range(0, 90, 10)])
    written = poses.copy()
    written[:, :3, 3] += np.random.default_rng(0).normal(0, 0.08, (len(poses), 3))
    assert read(scannet(tmp_path, camera, poses, written)).source.frames == 9


def test_depths_and_poses_in_different_units_are_refused(camera, orbit, tmp_path):
    scannet(tmp_path, camera, orbit, orbit, scale=5000)
    with pytest.raises(InputError, match=r"--depth-scale 5000$"):
        read(tmp_path)
    check_room(read(tmp_path, depth_scale=5000))
    for number, pose in enumerate(orbit):
        pose[:3, 3] *= 1000
        np.savetxt(tmp_path / f"pose/{number}.txt", pose)
    with pytest.raises(InputError, match="millimetres"):
        read(tmp_path, depth_scale=5000)


def test_frames_that_agree_in_no_convention_are_refused(camera, tmp_path):
    poses = [camera.pose((x, 1.8, 1.5), 0, 0) for x in (0.5, 2, 3.5, 4.5)]
    with pytest.raises(InputError, match="no other convention"):
        read(scannet(tmp_path, camera, poses, [np.eye(4)] * 4))


@pytest.mark.parametrize("color_matrix", [None, VIDEO])
@pytest.mark.parametrize("size", [(80, 60), (640, 480), (224, 224)])
def test_resized_pictures(camera, poses, tmp_path, color_matrix, size):
    scannet(tmp_path, camera, poses[:1], poses[:1])
    halves(tmp_path / "color/0.png", size)
    if color_matrix is not None:
        (tmp_path / "intrinsic").mkdir()
        np.savetxt(tmp_path / "intrinsic/intrinsic_color.txt", color_matrix)
    check_halves(tmp_path)


def test_frames_are_read_one_at_a_time_and_a_damaged_one_is_named(camera, orbit, tmp_path):
    frames = open_recording(scannet(tmp_path, camera, orbit, orbit)).frames()
    np.testing.assert_allclose(next(frames).pose, orbit[0])
    (tmp_path / "depth/1.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"depth/1\.png: it is cut short"):
        next(frames)


def quaternion(pose):
    return Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()


@pytest.mark.parametrize("own_intrinsics", [False, True])
def test_stray_scanner(camera, orbit, tmp_path, saved, own_intrinsics):
    (tmp_path / "confidence").mkdir()
    lines = ["timestamp, frame, x, y, z, qx, qy, qz, qw" + ", fx, fy, cx, cy" * own_intrinsics]
    for number, pose in enumerate(orbit):
        camera.save(pose, tmp_path / f"depth/{number:06}.png")
        Image.fromarray(UNSURE).save(tmp_path / f"confidence/{number:06}.png")
        values = [*(TO_Y_UP @ pose)[:3, 3], *quaternion(TO_Y_UP @ pose)]
        values += [1200, 1200, 959.5, 719.5] * own_intrinsics
        lines.append(f"{number / 60}, {number:06}, " + ", ".join(map(str, values)))
    camera.save(orbit[0], tmp_path / "depth/000006.png")
    saved("odometry.csv", "\n".join([*lines, "0.1, 000006, 1.5"]))  # cut off
    last = VIDEO + np.diag([50, 50, 0]) * own_intrinsics
    np.savetxt(tmp_path / "camera_matrix.csv", last, delimiter=", ")
    scan = read(tmp_path)
    check_room(scan, TO_Y_UP)
    check_confidence(scan)
    assert (scan.source.up, scan.source.skipped_frames) == ((0, 1, 0), 1)


def test_3d_scanner_app(camera, orbit, tmp_path, saved):
    for number, pose in enumerate(orbit):
        camera.save(pose, tmp_path / f"depth_{number:05}.png")
        Image.fromarray(UNSURE).save(tmp_path / f"conf_{number:05}.png")
        frame = {"cameraPoseARFrame": TO_Y_UP @ pose @ FLIP, "intrinsics": VIDEO}
        text = json.dumps({key: matrix.ravel().tolist() for key, matrix in frame.items()})
        saved(f"frame_{number:05}.json", text)
    halves(tmp_path / "frame_00000.jpg", (480, 360))
    scan = read(tmp_path)
    check_room(scan, TO_Y_UP)
    check_confidence(scan)
    check_halves(tmp_path)
    saved("frame_00002.json", "{}")
    with pytest.raises(InputError, match=r"frame_00002\.json.*cameraPoseARFrame"):
        read(tmp_path)


def test_record3d(camera, orbit, tmp_path, saved):
    halves(tmp_path / "rgbd/0.jpg", (480, 360))
    for number, pose in enumerate(orbit):
        saved(f"rgbd/{number}.depth", lzfse.compress(camera.depth(pose).astype("<f4").tobytes()))
        saved(f"rgbd/{number}.conf", lzfse.compress(UNSURE.tobytes()))
    poses = [quaternion(pose) + pose[:3, 3].tolist() for pose in TO_Y_UP @ orbit @ FLIP]
    metadata = {"w": 1920, "h": 1440, "K": VIDEO.T.ravel().tolist(), "poses": poses}
    saved("metadata", json.dumps(metadata))
    scan = read(tmp_path)
    check_room(scan, TO_Y_UP)
    check_confidence(scan)
    check_halves(tmp_path)
    saved("metadata", json.dumps(metadata | {"poses": [[0, 0, 0, 1, 0, 0, 0]] * 6}))
    assert read(tmp_path).source.skipped_frames == 5
    saved("rgbd/0.depth", (tmp_path / "rgbd/0.depth").read_bytes()[:500])
    with pytest.raises(InputError, match=r"0\.depth: it is cut short"):
        read(tmp_path)


def test_open3d_and_redwood(camera, orbit, tmp_path, saved):
    entries = []
    for number, pose in enumerate(orbit):
        camera.save(pose, tmp_path / f"depth/{number + 1:06}.png")
        rows = ["\t".join(map(str, row)) for row in pose]
        entries.append("\n".join([f"{number} {number} {number + 1}", *rows]))
    halves(tmp_path / "image/000001.jpg", (160, 120))
    saved("camera_intrinsic.json", json.dumps({"intrinsic_matrix": MATRIX.T.ravel().tolist()}))
    saved("odometry.log", entries[0])
    saved("trajectory.log", "\n".join(entries))
    check_room(read(tmp_path))
    check_halves(tmp_path)
    saved("trajectory.log", "\n".join(entries[1:]))
    with pytest.raises(InputError, match="5 poses for 6"):
        read(tmp_path)


def test_a_bop_scene(camera, orbit, tmp_path, saved):
    cameras = {}
    for number, pose in enumerate(orbit):
        camera.save(pose, tmp_path / f"depth/{number:06}.png", 10_000)
        inverse = np.linalg.inv(pose)
        cameras[number] = {
            "cam_K": MATRIX.ravel().tolist(),
            "depth_scale": 0.1,
            "cam_R_w2c": inverse[:3, :3].ravel().tolist(),
            "cam_t_w2c": (inverse[:3, 3] * 1000).tolist(),
        }
    saved("scene_camera.json", json.dumps(cameras))
    check_room(read(tmp_path))
