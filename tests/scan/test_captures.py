"""What splat trainers, COLMAP, lidars and depth cameras write."""

import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import logit

from amodal.errors import InputError
from amodal.geometry.points import direction
from amodal.scan import as_scan, limits, read

POINTS = np.random.default_rng(0).uniform(-2, 2, (600, 3)).round(3)
COLORS = np.random.default_rng(1).integers(0, 256, (600, 3))
OPACITIES = np.where(np.arange(600) % 6, 0.9, 0.03)
OPAQUE = OPACITIES > 0.5


def lines(table):
    return "".join(" ".join(map(str, row)) + "\n" for row in table)


def ply(*elements):
    """Each is a name, a type, the properties' names and a table."""
    header, body = "ply\nformat binary_little_endian 1.0\n", b""
    for name, kind, names, table in elements:
        header += f"element {name} {len(table)}\n" + lines(("property", kind, n) for n in names)
        body += np.array(table, {"float": "<f4", "uint": "<u4"}[kind]).tobytes()
    return f"{header}end_header\n".encode() + body


def plain_splats(opacities=OPACITIES):
    names = ["x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2", "opacity", "scale_0"]
    harmonics = (COLORS / 255 - 0.5) * 2 * np.sqrt(np.pi)
    table = np.column_stack([POINTS, 0 * POINTS, harmonics, logit(opacities), np.full(600, -4)])
    return ply(("vertex", "float", names, table))


def packed_splats(bound_colors):
    chunks = np.arange(600) // 256
    low = np.array([POINTS[chunks == chunk].min(axis=0) for chunk in range(3)]) - np.c_[:3]
    fractions = (POINTS - low[chunks]) / (2 - low[chunks])
    positions = (fractions * (2047, 1023, 2047)).round() @ (2**21, 2**11, 1)
    colors = 255 - COLORS if bound_colors else COLORS  # the bounds below run from white to black
    rgba = np.column_stack([colors, (255 * OPACITIES).round()]) @ (2**24, 2**16, 2**8, 1)
    names = [f"{end}_{a}" for axes in ("xyz", "rgb") for end in ("min", "max") for a in axes]
    bounds = np.column_stack([low, np.tile([2, 2, 2, 1, 1, 1, 0, 0, 0], (3, 1))])
    width, table = 12 if bound_colors else 6, np.column_stack([positions, 0 * rgba, rgba])
    return ply(
        ("chunk", "float", names[:width], bounds[:, :width]),
        ("vertex", "uint", ["packed_position", "packed_scale", "packed_color"], table),
    )


SPLATS = {
    "plain.ply": plain_splats(),
    "packed.ply": packed_splats(False),
    "bounded.ply": packed_splats(True),
    "a.splat": b"".join(
        struct.pack("<6f8B", *point, 0.1, 0.1, 0.1, *color, round(255 * alpha), 255, 128, 128, 128)
        for point, color, alpha in zip(POINTS, COLORS, OPACITIES, strict=True)
    ),
}


@pytest.mark.parametrize("name", SPLATS)
def test_splats_give_their_opaque_centres_in_colour(saved, name, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_POINTS", 100)
    scan = read(saved(name, SPLATS[name]))
    np.testing.assert_allclose(scan.points, POINTS[OPAQUE], atol=0.003)
    np.testing.assert_array_equal(scan.colors, COLORS[OPAQUE])
    (note,) = scan.source.notes
    assert note.startswith("100 transparent Gaussians")


def test_splats_that_are_all_transparent(saved):
    with pytest.raises(InputError, match="no points; 600 transparent"):
        read(saved("a.ply", plain_splats(np.full(600, 0.01))))


TRACKS = [[(7, 0), (3, 1), (3, 2)][: row % 4] if row % 8 != 1 else [(3, 0)] for row in range(600)]
ROWS = list(zip(np.arange(600)[::-1], POINTS, COLORS, TRACKS, strict=True))
POINTS3D = {
    "txt": "#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
    "# Number of points: 600, mean track length: 1.5\n"
    + lines([n, *xyz, *rgb, 0.4, *np.ravel(track)] for n, xyz, rgb, track in ROWS),
    "bin": struct.pack("<Q", 600)
    + b"".join(
        struct.pack("<Q3d3BdQ", n, *xyz, *rgb, 0.4, len(track)) + np.array(track, "<u4").tobytes()
        for n, xyz, rgb, track in ROWS
    ),
}
# Two cameras that look along -X with +Z at the top of their pictures turned towards +Y.
TO_CAMERA = Rotation.from_matrix([[0, 1, 0], [0, 0, -1], [-1, 0, 0]]) * Rotation.from_euler(
    "x", 0.7
)
EYES = {7: (5.0, 0.0, 1.0), 3: (6.0, 1.0, 0.0)}
POSES = [
    (n, *np.roll(TO_CAMERA.as_quat(), 1), *-TO_CAMERA.apply(eye), 1) for n, eye in EYES.items()
]
IMAGES = {
    "txt": lines(
        [["# Images"], [*POSES[0], "a 1.jpg"], [2.5, 1e-5, -1] * 4, [*POSES[1], "b.jpg"], []]
    ),
    "bin": struct.pack("<Q", 2)
    + b"".join(struct.pack("<I7dI6sQ48x", *pose, b"a.jpg", 2) for pose in POSES),
}
CAMERA_UP = (0, np.sin(0.7), np.cos(0.7))


@pytest.mark.parametrize("kind", POINTS3D)
def test_colmap_points_and_the_cameras_that_saw_them(saved, kind):
    scan = read(saved(f"renamed.{kind}", POINTS3D[kind]))
    assert (scan.points.tolist(), scan.colors.tolist()) == (POINTS.tolist(), COLORS.tolist())
    assert scan.sensors is None
    with pytest.raises(InputError, match="cut short"):
        read(saved(f"points3D.{kind}", POINTS3D[kind][:-60]))
    saved(f"images.{kind}", IMAGES[kind])
    scan = read(saved(f"points3D.{kind}", POINTS3D[kind]))
    expected = [EYES[track[0][0]] if track else [np.nan] * 3 for track in TRACKS]
    np.testing.assert_allclose(scan.sensors, expected, atol=1e-9)
    np.testing.assert_allclose(scan.source.up, CAMERA_UP, atol=1e-9)


def test_colmaps_other_files_point_to_the_right_one(saved):
    with pytest.raises(InputError, match=r"give points3D\.bin"):
        read(saved("images.bin", IMAGES["bin"]))


def test_a_fused_cloud_takes_its_up_from_the_cameras(saved, tmp_path):
    names = ["x", "y", "z", "nx", "ny", "nz", "red", "green", "blue"]
    path = saved("fused.ply", ply(("vertex", "float", names, np.hstack([POINTS, POINTS, COLORS]))))
    (tmp_path / "sparse").mkdir()
    saved("fused.ply.vis", bytes(8)), saved("sparse/images.bin", IMAGES["bin"])
    scan = read(path)
    assert scan.colors.tolist() == COLORS.tolist() and scan.normals is not None
    np.testing.assert_allclose(scan.source.up, CAMERA_UP, atol=1e-9)


def street():
    """What 32 lasers see of the ground 1.7 m down, two house fronts and a van."""
    rise, bearing = np.meshgrid(np.radians(np.linspace(-25, 2, 32)), np.arange(0.01, 6.28, 0.02))
    rays = direction(bearing.ravel(), rise.ravel())
    ranges = np.minimum(np.where(rays[:, 2] < 0, -1.7 / rays[:, 2], 80), 8 / np.abs(rays[:, 1]))
    ranges = np.where(np.abs(bearing.ravel() - 1) < 0.3, np.minimum(ranges, 4), ranges)
    return (rays * ranges[:, None])[ranges < 60]


@pytest.mark.parametrize("extras", [[1], [0], [255, 31], [1, 1, 1]])
def test_lidar_sweeps_show_their_row_length(saved, extras):
    points = street()[:9000]  # these values would fill rows of any of the lengths
    table = np.column_stack(
        [points, np.random.default_rng(0).uniform(0, extras, (9000, len(extras)))]
    )
    scan = read(saved("000000.bin", table.astype("<f4").tobytes()))
    np.testing.assert_allclose(scan.points, points, atol=1e-5)
    assert scan.sensors.tolist() == [0, 0, 0] and scan.source.units == 1
    with pytest.raises(InputError, match="cut short"):
        read(saved("cut.bin", table.astype("<f4").tobytes()[:-4]))


def test_a_map_saved_as_a_sweep_has_no_sensor(saved, room):
    assert (
        read(saved("map.bin", np.pad(room(), ((0, 0), (0, 1))).astype("<f4").tobytes())).sensors
        is None
    )


@pytest.mark.parametrize("suffix", ["bin", "splat", "ptx", "gltf"])
def test_other_data_under_these_names_is_refused(saved, suffix):
    for content in (
        POINTS.tobytes(),
        np.random.default_rng(0).bytes(9600),
        bytes(960),
        lines(POINTS)[:3200],
    ):
        with pytest.raises(InputError):
            read(saved(f"a.{suffix}", content))


def ptx(points, station, turn, colors=None):
    axes = Rotation.from_euler("z", turn).as_matrix().T
    local = np.vstack([(points - station) @ axes.T, np.zeros((100, 3))])
    table = np.column_stack([local, np.full(400, 0.5)])
    if colors is not None:
        table = np.column_stack([table, np.resize(colors, (400, 3))])
    return lines(
        [[40], [10], station, *axes, *([*axis, 0] for axis in axes), [*station, 1], *table]
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n", " \n\n"])
def test_ptx_stations_are_registered(saved, ending):
    stations = [(1, 2, 1.5), (-3, 0, 1.4)]
    text = ptx(POINTS[:300], stations[0], 0.4, COLORS) + ptx(POINTS[300:], stations[1], 2)
    scan = read(saved("a.ptx", text.replace("\n", ending)))
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-9)
    np.testing.assert_array_equal(scan.sensors, np.repeat(stations, 300, axis=0))
    np.testing.assert_array_equal(scan.colors[:300], COLORS[:300])
    assert scan.source.non_finite == 200
    with pytest.raises(InputError, match="cut short"):
        read(saved("a.ptx", text[: text.rindex("\n", 0, -1)]))


def pixels(camera, depth):
    fx, fy, cx, cy = camera.intrinsics
    rows, columns = np.indices(depth.shape)
    return np.dstack([(columns - cx) / fx * depth, (rows - cy) / fy * depth, depth])


def pcd(grid, pose):
    viewpoint = [*pose[:3, 3], *np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1)]
    header = (
        f"FIELDS x y z\nWIDTH {grid.shape[1]}\nHEIGHT {len(grid)}\nVIEWPOINT {lines([viewpoint])}"
    )
    return f"{header}DATA binary\n".encode() + grid.astype("<f4").tobytes()


@pytest.mark.parametrize("frame", ["camera", "world"])
@pytest.mark.parametrize("kind", ["organised", "unorganised", "distorted"])
def test_a_pcd_viewpoint_moves_only_points_in_the_sensors_frame(saved, camera, frame, kind):
    pose = camera.pose()
    local = pixels(camera, camera.depth(pose))
    if kind == "distorted":
        slopes = local[..., :2] / local[..., 2:]
        local[..., :2] *= 1 + 0.05 * (slopes**2).sum(axis=2, keepdims=True)
    world = local @ pose[:3, :3].T + pose[:3, 3]
    given = local if frame == "camera" else world
    scan = read(
        saved("a.pcd", pcd(given.reshape(1, -1, 3) if kind == "unorganised" else given, pose))
    )
    assert len(scan.points) > 0.99 * 120 * 160
    np.testing.assert_allclose(scan.points.mean(axis=0), world.mean(axis=(0, 1)), atol=0.01)
    np.testing.assert_allclose(scan.sensors, pose[:3, 3])


def test_an_organised_cloud_above_the_origin_is_a_cameras_only_if_on_its_rays(saved, camera):
    pose = camera.pose()
    local = pixels(camera, camera.depth(pose))
    assert read(saved("own.pcd", pcd(local.round(3), np.eye(4)))).sensors.tolist() == [0, 0, 0]
    moved = local @ pose[:3, :3].T + pose[:3, 3] + (0, 0, 0.1)
    assert moved[..., 2].min() > 0
    scan = read(saved("moved.pcd", pcd(moved, np.eye(4))))
    assert scan.sensors is None and scan.source.up is None


@pytest.mark.parametrize("form", ["array", "pcd", "posed pcd"])
def test_organised_clouds_lose_flying_and_missing_pixels(saved, camera, form):
    depth = np.full((120, 160), 3.0)
    depth[:, :80], depth[:, 80], depth[:10] = 1.5, 2.2, 0
    grid, pose = pixels(camera, depth), camera.pose() if form == "posed pcd" else np.eye(4)
    scan = as_scan(grid) if form == "array" else read(saved("a.pcd", pcd(grid, pose)))
    depths = (scan.points - pose[:3, 3]) @ pose[:3, 2]
    assert np.unique(depths.round(3)).tolist() == [1.5, 3] and len(depths) == 110 * 159
    assert scan.source.notes[0].startswith("110 flying pixels")


def test_a_height_field_is_no_sensors_image():
    rows, columns = np.indices((100, 100)) / 50 - 1
    grid = np.dstack([columns, rows, 3 + np.clip(40 * columns, 0, 2)])
    assert len(as_scan(grid).points) == 100 * 100
