import json

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from amodal.errors import InputError
from amodal.scan import Scan, level, limits, read

MATRIX = np.array([[100, 0, 79.5], [0, 100, 59.5], [0, 0, 1]])
NAMED = {"fx": 100, "fy": 100, "cx": 79.5, "cy": 59.5}


def test_a_pixel_becomes_the_point_on_its_ray():
    depth = np.array([[0, np.nan, np.inf], [-1, 0, 2.0]])
    pose = np.array([[0, -1, 0, 10], [1, 0, 0, 20], [0, 0, 1, 30], [0, 0, 0, 1]])
    scan = Scan.from_depth(depth, (2, 4, 1, 0.5), pose, colors=np.arange(18).reshape(2, 3, 3))
    np.testing.assert_allclose(scan.points, [[9.75, 21, 32]])
    assert scan.sensors.tolist() == [10, 20, 30] and scan.colors.tolist() == [[15, 16, 17]]


def test_the_scale_applies_to_floats_and_integers_alike():
    depth = np.random.default_rng(0).integers(0, 9000, (120, 160))
    scans = [Scan.from_depth(depth.astype(kind), MATRIX, depth_scale=5000) for kind in "Hf"]
    np.testing.assert_array_equal(scans[0].points, scans[1].points)
    assert scans[0].points[:, 2].max() == depth.max() / 5000


def test_intrinsics_in_their_usual_forms(saved):
    forms = [
        "100,100,79.5,59.5",
        "100 100 79.5 59.5",
        NAMED,
        np.pad(MATRIX, (0, 1)),
        saved("named.json", json.dumps(NAMED)),
        saved("open3d.json", json.dumps({"intrinsic_matrix": MATRIX.T.ravel().tolist()})),
        str(saved("matrix.txt", "100 0 79.5\r\n0 100 59.5\r\n0 0 1\r\n")),
    ]
    expected = Scan.from_depth(np.ones((120, 160)), MATRIX).points
    for form in forms:
        np.testing.assert_array_equal(Scan.from_depth(np.ones((120, 160)), form).points, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"intrinsics": (0, 100, 80, 60)}, "positive focal"),
        ({"intrinsics": {"fx": 1}}, "lack fy"),
        ({"intrinsics": "absent.json"}, "absent.json"),
        ({"intrinsics": NAMED | {"width": 640, "height": 480}}, "another size"),
        ({"intrinsics": (1170, 1170, 647, 483)}, "another size"),
        ({"pose": np.full((4, 4), -np.inf)}, "pose must be"),
        ({"pose": np.eye(4) + np.eye(4, k=-3)}, "last column"),
        ({"depth_scale": 0.001}, "1000 for millimetres"),
        ({"depth": np.zeros((120, 160))}, "no readings"),
        ({"depth": np.ones((120, 160, 3))}, "shape"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Scan.from_depth(**{"depth": np.ones((120, 160), "H"), "intrinsics": MATRIX} | arguments)


def test_one_png(camera, tmp_path, saved, monkeypatch):
    path = tmp_path / "depth.png"
    camera.save(camera.pose(), path, 5000)
    with pytest.raises(InputError, match="--intrinsics"):
        read(path)
    saved("intrinsics.json", json.dumps(NAMED | {"depth_units_per_metre": 5000}))
    np.testing.assert_allclose(
        read(path).points[:, 2], camera.depth(camera.pose()).ravel(), atol=1e-4
    )
    monkeypatch.setattr(limits, "MAX_PIXELS", 100)
    with pytest.raises(InputError, match="160 × 120; the limit"):
        read(path)


def test_a_colour_picture_is_no_depth_image(tmp_path):
    Image.new("RGB", (160, 120), "red").save(tmp_path / "photo.png")
    with pytest.raises(InputError, match="colour picture"):
        read(tmp_path / "photo.png", intrinsics=MATRIX)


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
