import subprocess
import sys

import numpy as np
import pytest
import trimesh

from amodal.errors import InputError
from amodal.scan import Scan, Source, as_scan, merge

POINTS = np.random.default_rng(0).uniform(-1, 1, (40, 3))
COLORS = np.random.default_rng(1).integers(0, 256, (40, 3)).astype(np.uint8)
NORMALS = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)


def test_importing_loads_nothing_heavy():
    code = "import sys, amodal.scan; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "torch", "trimesh", "laspy", "PIL", "open3d"} & set(loaded)


@pytest.mark.parametrize(
    "colors", [COLORS / 255, COLORS * 1.0, COLORS * np.uint16(257), COLORS.tolist()]
)
def test_colours_of_any_range(colors):
    np.testing.assert_array_equal(Scan(POINTS, colors).colors, COLORS)


def test_non_finite_points_go_with_their_attributes_and_faces():
    points = POINTS.copy()
    points[1, 2] = -np.inf
    scan = Scan(points, COLORS, sensors=POINTS + 1, faces=[[0, 1, 2], [0, 2, 3]])
    assert scan.source.non_finite == 1
    np.testing.assert_array_equal(scan.colors, np.delete(COLORS, 1, 0))
    np.testing.assert_array_equal(scan.sensors, scan.points + 1)
    np.testing.assert_array_equal(scan.points[scan.faces], [POINTS[[0, 2, 3]]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"points": POINTS[:, :2]}, r"points must be .*\(40, 2\)"),
        ({"points": np.empty((0, 3))}, "no points"),
        ({"points": POINTS * np.nan}, "all 40 points are NaN"),
        ({"points": [[1, 2, 3], [1, 2]]}, "rows differ"),
        ({"points": [["a", "b", "c"]]}, "must be numbers"),
        ({"colors": COLORS[1:]}, r"colors must be .*\(40, 3\)"),
        ({"sensors": (1, 2)}, "sensors must be"),
        ({"faces": [[0, 1, 40]]}, "vertex 40"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Scan(**{"points": POINTS} | arguments)


@pytest.mark.parametrize(
    "given",
    [
        POINTS.tolist(),
        POINTS.T,
        POINTS[None],
        POINTS.reshape(5, 8, 3),
        {"xyz": POINTS},
        dict(zip("xyz", POINTS.T, strict=True)),
    ],
)
def test_arrays_of_usual_shapes(given):
    np.testing.assert_array_equal(as_scan(given).points, POINTS)


def test_extra_columns_are_told_apart_by_their_values():
    for table in (np.hstack([POINTS, COLORS, NORMALS]), np.hstack([POINTS, NORMALS, COLORS / 255])):
        np.testing.assert_array_equal(as_scan(table).colors, COLORS)
        np.testing.assert_allclose(as_scan(table).normals, NORMALS)


@pytest.mark.parametrize(
    "given", [None, 3, np.ones((480, 640)), {"a": 1, "b": 2}, [[1, 2, 3], [4]]]
)
def test_other_things_are_refused(given):
    with pytest.raises(InputError):
        as_scan(given)


def test_tensors():
    import torch

    for dtype in (torch.float32, torch.bfloat16):
        tensor = torch.tensor(POINTS, dtype=dtype, requires_grad=True)
        np.testing.assert_allclose(as_scan(tensor).points, POINTS, atol=0.005)


def test_trimesh_objects():
    np.testing.assert_array_equal(as_scan(trimesh.PointCloud(POINTS, COLORS)).colors, COLORS)
    assert as_scan(trimesh.PointCloud(POINTS)).colors is None
    scene = trimesh.Scene(trimesh.creation.box())
    scene.add_geometry(trimesh.creation.box(), transform=np.diag([-2.0, 2, 2, 1]))
    scan = as_scan(scene)
    assert trimesh.Trimesh(scan.points, scan.faces).volume == pytest.approx(1 + 8)


def test_open3d_objects():
    open3d = pytest.importorskip("open3d")
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(POINTS))
    cloud.colors = open3d.utility.Vector3dVector(COLORS / 255)
    for given in (cloud, open3d.t.geometry.PointCloud.from_legacy(cloud)):
        np.testing.assert_allclose(as_scan(given).points, POINTS, atol=1e-6)
        np.testing.assert_array_equal(as_scan(given).colors, COLORS)
    assert as_scan(open3d.geometry.TriangleMesh.create_box()).faces.shape == (12, 3)


def test_merging_keeps_each_scans_sensor_and_colours():
    first = Scan(POINTS, COLORS, sensors=(0, 0, 5), source=Source("a", non_finite=2))
    merged = merge([first, Scan(POINTS + 2, source=Source("b", units=0.01, non_finite=1))])
    assert (merged.source.name, merged.source.units, merged.source.non_finite) == ("a + b", 0.01, 3)
    np.testing.assert_array_equal(merged.colors[:40], COLORS)
    assert (merged.sensors[:40] == (0, 0, 5)).all() and np.isnan(merged.sensors[40:]).all()


def test_a_mesh_merged_with_a_cloud_is_sampled():
    merged = merge([as_scan(trimesh.creation.box()), Scan(POINTS)])
    assert merged.faces is None and len(merged.points) > 10_000


def test_scans_in_different_units_are_not_merged():
    with pytest.raises(InputError, match="different units"):
        merge(Scan(POINTS, source=Source(units=units)) for units in (1.0, 0.3048))
