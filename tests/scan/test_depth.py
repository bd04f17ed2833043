import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from amodal.errors import InputError
from amodal.scan import Scan, limits, read

MATRIX = np.array([[100, 0, 79.5], [0, 100, 59.5], [0, 0, 1]])
NAMED = {"fx": 100, "fy": 100, "cx": 79.5, "cy": 59.5}
ROWS = MATRIX.ravel().tolist()
ROS_CALIBRATION = """image_width: 320
image_height: 240
camera_matrix: {rows: 3, cols: 3, data: [210, 0, 161, 0, 210, 118, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [2e2, 0, 159.5, 0, 0, 200, 119.5, 0, 0, 0, 1, 0]}
"""
ROS_CROPPED = """width: 640
height: 480
k: [100, 0, 319.5, 0, 100, 239.5, 0, 0, 1]
roi: {x_offset: 240, y_offset: 180, width: 160, height: 120}
"""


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
        "200,200,159.5,119.5,320,240",
        SimpleNamespace(intrinsic_matrix=MATRIX, width=-1, height=-1),
        SimpleNamespace(fx=100, fy=100, ppx=79.5, ppy=59.5, width=160, height=120),
        SimpleNamespace(k=MATRIX.ravel(), p=np.zeros(12), roi=SimpleNamespace(width=0, height=0)),
        saved("ros2.json", json.dumps({"k": ROWS, "width": 160, "height": 120})),
        saved("ros1.yaml", f"header:\n  seq: 1\nK: {ROWS}\n---\nheader:\n  seq: 2\nK: [1"),
        saved("calibration.yaml", ROS_CALIBRATION),
        saved("opencv.yml", f"%YAML:1.0\n---\ncamera_matrix: !!opencv-matrix\n  data: {ROWS}\n"),
        saved("cropped.yaml", ROS_CROPPED),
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
        ({"intrinsics": NAMED | {"width": 640, "height": 360}}, "another size"),
        ({"intrinsics": (1170, 1170, 647, 483)}, "another size"),
        ({"intrinsics": (50, 50, 39.5, 29.5)}, "50,50,39.5,29.5,80,60 if the image was resized"),
        ({"intrinsics": (150, 150, 118, 91)}, "another size"),
        ({"intrinsics": NAMED | {"depth_scale": 0}}, "must be positive"),
        ({"colors": np.ones((160, 120, 3))}, "colors must have"),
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
    points = read(path).points
    columns, rows = np.rint(points @ MATRIX.T / points[:, 2:]).astype(int).T[:2]
    assert len(points) > 0.99 * 120 * 160
    np.testing.assert_allclose(points[:, 2], camera.depth(camera.pose())[rows, columns], atol=1e-4)
    monkeypatch.setattr(limits, "MAX_PIXELS", 100)
    with pytest.raises(InputError, match="160 × 120; the limit"):
        read(path)


def test_a_colour_picture_is_no_depth_image(tmp_path):
    Image.new("RGB", (160, 120), "red").save(tmp_path / "photo.png")
    with pytest.raises(InputError, match="colour picture"):
        read(tmp_path / "photo.png", intrinsics=MATRIX)


def test_broken_yaml_is_named(saved):
    with pytest.raises(InputError, match=r"camera\.yaml: .* not valid YAML"):
        Scan.from_depth(np.ones((120, 160)), saved("camera.yaml", "K: [100, 0,"))


def test_intrinsics_for_a_wider_mode_of_the_camera_are_refused():
    with pytest.raises(InputError, match="848,480 if"):
        Scan.from_depth(np.ones((480, 640)), (425, 425, 421, 243))


@pytest.mark.parametrize(
    ("shape", "intrinsics"),
    [
        ((576, 640), (504, 504, 329, 346)),  # a lens that is off centre
        ((380, 640), (525, 525, 319.5, 139.5)),  # the top is cropped
        ((100, 100), (525, 525, 180, -20, 100, 100)),  # any crop, with its size
    ],
)
def test_a_principal_point_may_be_off_centre(shape, intrinsics):
    corner = Scan.from_depth(np.ones(shape), intrinsics).points[0]
    np.testing.assert_allclose(corner[:2], -np.divide(intrinsics[2:4], intrinsics[:2]))


@pytest.mark.parametrize(
    ("stated", "metres"), [(0.00025, 0.5), (0.001, 2), (0.1, 0.2), (1.0, 2), (1000, 2), (5000, 0.4)]
)
def test_each_makers_depth_scale(stated, metres):
    depth, camera = np.full((120, 160), 2000, "H"), NAMED | {"depth_scale": stated}
    np.testing.assert_allclose(Scan.from_depth(depth, camera).points[:, 2], metres)
    np.testing.assert_allclose(Scan.from_depth(depth, camera, depth_scale=500).points[:, 2], 4)


def test_floats_with_a_scale_of_one_stay_as_they_are():
    scan = Scan.from_depth(np.full((120, 160), 2.0), NAMED | {"depth_scale": 1})
    assert (scan.points[:, 2] == 2).all()


def test_a_bop_image_finds_its_own_camera(tmp_path, saved):
    (tmp_path / "depth").mkdir()
    Image.fromarray(np.full((120, 160), 9000, "H")).save(tmp_path / "depth/000007.png")
    cameras = {"3": {"cam_K": ROWS, "depth_scale": 1}, "7": {"cam_K": ROWS, "depth_scale": 0.1}}
    saved("scene_camera.json", json.dumps(cameras))
    np.testing.assert_allclose(read(tmp_path / "depth/000007.png").points[:, 2], 0.9)


def test_flying_pixels_are_removed_and_counted_and_colours_of_any_size_follow():
    depth, colors = np.full((120, 160), 3.0), np.zeros((60, 80, 3), np.uint8)
    depth[:, :60], colors[:, :30] = 1.0, 255
    scan = Scan.from_depth(ndimage.uniform_filter(depth, 3), MATRIX, colors=colors)
    assert len(scan.points) == 120 * 158 and scan.source.notes[0].startswith("240 flying pixels")
    np.testing.assert_allclose(scan.points[:, 2], np.where(scan.colors[:, 0], 1, 3))
