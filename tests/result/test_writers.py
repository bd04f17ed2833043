import json
import struct
from dataclasses import replace

import laspy
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from amodal import InputError, Result, read
from amodal.scan import Frame

MAP = np.array([500_000.123, 5_000_000.456, 300.789])


def read_vertices(path):
    if path.suffix in (".laz", ".las"):
        return laspy.read(path).xyz
    if path.suffix == ".glb":  # all but the root's turn to Y up
        scene = trimesh.load(path, process=False)
        matrix, name = scene.graph.get("completed", "scan")
        return scene.geometry[name].vertices + matrix[:3, 3]
    return trimesh.load(path, process=False).vertices


def gltf_tree(path):
    data = path.read_bytes()
    return json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb", "laz", "las"])
@pytest.mark.parametrize(("offset", "scale"), [((0, 0, 0), 1), (MAP, 1), (MAP * 1000, 0.001)])
def test_coordinates_keep_a_tenth_of_a_millimetre(ball, tmp_path, suffix, offset, scale):
    result, path = ball(offset, scale), tmp_path / f"ball.{suffix}"
    result.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert np.abs(read_vertices(path) - result.best.vertices).max() * scale < 1e-4


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb", "stl"])
def test_meshes_keep_their_faces_and_winding(ball, tmp_path, suffix):
    result = ball()
    result.save(tmp_path / f"ball.{suffix}")
    mesh = trimesh.load(tmp_path / f"ball.{suffix}", force="mesh")
    assert len(mesh.faces) == len(result.best.faces)
    assert mesh.volume == pytest.approx(result.best.to_trimesh().volume, rel=1e-4)


@pytest.mark.parametrize(("offset", "kind"), [((100, 0, 0), b"float"), (MAP, b"double")])
def test_ply_has_doubles_only_when_floats_would_lose(ball, tmp_path, offset, kind):
    result, path = ball(offset), tmp_path / "ball.ply"
    result.save(path)
    assert b"property " + kind + b" x\n" in path.read_bytes()
    mesh = trimesh.load(path, process=False)
    vertex = mesh.metadata["_ply_raw"]["vertex"]["data"]
    np.testing.assert_array_equal(vertex["confidence"], result.best.confidence)
    np.testing.assert_array_equal(vertex["observed"], result.best.observed)
    np.testing.assert_array_equal(mesh.visual.vertex_colors[:, :3], result.best.colors)


def test_obj_has_colours(ball, tmp_path):
    result = ball()
    result.save(tmp_path / "ball.OBJ")
    colors = trimesh.load(tmp_path / "ball.OBJ", process=False).visual.vertex_colors
    np.testing.assert_array_equal(colors[:, :3], result.best.colors)


def test_stl_is_refused_at_map_coordinates(ball, tmp_path):
    with pytest.raises(InputError, match=r"ball\.stl.*32-bit.*PLY"):
        ball(MAP).save(tmp_path / "ball.stl")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("up", "offset", "expected"),
    [("+z", (1, 2, 3), (1, 3, -2)), ("+y", (1, 2, 3), (1, 2, 3)), ("-y", (0, 2, 0), (0, -2, 0))],
)
def test_glb_is_shown_in_metres_with_y_up(ball, tmp_path, up, offset, expected):
    ball(1000 * np.array(offset), 0.001, up).save(tmp_path / "ball.glb")
    bounds = trimesh.load(tmp_path / "ball.glb").bounds
    np.testing.assert_allclose(bounds, np.add(expected, [[-0.5], [0.5]]), atol=1e-4)


@pytest.mark.parametrize("tilt", [0, 20])
def test_glb_is_true_to_shape_when_heights_are_in_another_unit(ball, tmp_path, tilt):
    record = ball().record
    rotation = Rotation.from_euler("x", tilt, degrees=True).as_matrix()
    in_feet = Frame(rotation * [1, 1, 0.3048], np.zeros(3), 1.0)
    Result(replace(record, scan=replace(record.scan, frame=in_feet))).save(tmp_path / "ball.glb")
    shown = trimesh.load(tmp_path / "ball.glb").to_geometry().vertices
    levelled = record.estimate.best.vertices
    np.testing.assert_allclose(shown[:, 1], levelled[:, 2], atol=1e-5)
    np.testing.assert_allclose(*np.linalg.norm([shown, levelled], axis=2), atol=1e-5)


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb", "laz"])
def test_colours_are_read_back_as_they_were_written(ball, tmp_path, suffix):
    result, path = ball(), tmp_path / f"ball.{suffix}"
    result.save(path)
    # Reading leaves out the guessed points of a LAZ file.
    written = result.best.colors[result.best.observed] if suffix == "laz" else result.best.colors
    assert np.abs(read(path).colors.astype(int) - written).max() <= 2  # 8 linear bits


def test_glb_has_attributes_and_shows_both_sides(ball, tmp_path):
    ball().save(tmp_path / "ball.glb")
    tree = gltf_tree(tmp_path / "ball.glb")
    (primitive,) = tree["meshes"][0]["primitives"]
    assert {"COLOR_0", "_CONFIDENCE", "_OBSERVED"} <= set(primitive["attributes"])
    assert tree["materials"][primitive["material"]]["doubleSided"]


def test_laz_marks_no_vertex_as_measured(ball, tmp_path):
    result = ball(MAP)
    result.save(tmp_path / "ball.laz")
    cloud = laspy.read(tmp_path / "ball.laz")
    assert cloud.header.are_points_compressed
    np.testing.assert_array_equal(cloud.confidence, result.best.confidence)
    np.testing.assert_array_equal(cloud.observed, result.best.observed)
    assert np.array(cloud.synthetic).all()
    np.testing.assert_array_equal(cloud.green >> 8, result.best.colors[:, 1])


@pytest.mark.parametrize(
    ("record", "wkt"),
    [
        ((2112, b'PROJCS["WGS 84 / UTM zone 33N"]\0'), True),
        ((34735, struct.pack("<8H", 1, 1, 0, 1, 3072, 0, 1, 32633)), False),
    ],
)
def test_laz_keeps_the_coordinate_system(ball, tmp_path, record, wkt):
    ball(MAP, crs=(record,)).save(tmp_path / "ball.laz")
    header = laspy.read(tmp_path / "ball.laz").header
    (written,) = header.vlrs.get_by_id("LASF_Projection")
    assert (written.record_id, written.record_data_bytes()) == record
    assert bool(header.global_encoding.wkt) == wkt == (header.point_format.id >= 6)
