import io
import struct
import sys
import zipfile

import laspy
import numpy as np
import pytest
import trimesh
from PIL import Image

from amodal.errors import InputError
from amodal.scan import limits, read

POINTS = np.random.default_rng(0).uniform(-1, 1, (60, 3)).round(3)
COLORS = np.random.default_rng(1).integers(0, 256, (60, 3)).astype(np.uint8)
UTM = np.array([500_000.0, 5_000_000.0, 300.0])
SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]]
FAN = [[0, 1, 2], [0, 2, 3], [0, 1, 4]]


def lines(table):
    return "".join(" ".join(map(str, row)) + "\n" for row in table)


def ply_header(kind, count, width="float", rest=""):
    fields = "".join(f"property {width} {axis}\n" for axis in "xyz")
    return f"ply\nformat {kind} 1.0\nelement vertex {count}\n{fields}{rest}end_header\n".encode()


def ply_mesh(kind):
    faces = "element face 2\nproperty uchar flag\nproperty list uchar int vertex_indices\n"
    header = ply_header(kind, 5, rest=faces)
    if kind == "ascii":
        return header + (lines(SQUARE) + "9 4 0 1 2 3\n9 3 0 1 4\n").encode()
    order = ">" if "big" in kind else "<"
    polygons = struct.pack(order + "BB4iBB3i", 9, 4, 0, 1, 2, 3, 9, 3, 0, 1, 4)
    return header + np.array(SQUARE, order + "f4").tobytes() + polygons


def pcd(kind, height=1, viewpoint="0 0 0", points=POINTS):
    header = (
        "VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\n"
        f"WIDTH {60 // height}\nHEIGHT {height}\nVIEWPOINT {viewpoint} 1 0 0 0\n"
        f"POINTS 60\nDATA {kind}\n"
    ).encode()
    packed = (COLORS @ np.array([65536, 256, 1])).astype("<u4").view("<f4")
    table = np.column_stack([points, packed]).astype("<f4")
    if kind == "ascii":
        return header + lines(table).encode()
    if kind == "binary":
        return header + table.tobytes()
    data = table.T.tobytes()
    literals = b"".join(b"\x1f" + data[at : at + 32] for at in range(0, len(data), 32))
    return header + struct.pack("<II", len(literals), len(data)) + literals


def las(compress, records=(), points=POINTS):
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.scales, header.offsets = [0.001] * 3, UTM
    header.vlrs.extend(laspy.VLR("LASF_Projection", number, "", data) for number, data in records)
    cloud, file = laspy.LasData(header), io.BytesIO()
    cloud.x, cloud.y, cloud.z = (points + UTM).T
    cloud.red, cloud.green, cloud.blue = np.resize(COLORS, points.shape).T * np.uint16(257)
    cloud.write(file, do_compress=compress)
    return file.getvalue()


def written(write, *arguments, **named):
    write(file := io.BytesIO(), *arguments, **named)
    return file.getvalue()


def export(kind):
    data = trimesh.Trimesh(SQUARE, FAN, process=False).export(file_type=kind)
    return data.encode() if isinstance(data, str) else data


CLOUDS = {
    "text.ply": ply_header("ascii", 60) + lines(POINTS).encode(),
    "single.ply": ply_header("binary_little_endian", 60) + POINTS.astype("<f4").tobytes(),
    "double.ply": ply_header("binary_big_endian", 60, "double") + POINTS.astype(">f8").tobytes(),
    "text.pcd": pcd("ascii"),
    "binary.pcd": pcd("binary"),
    "packed.pcd": pcd("binary_compressed"),
    "cloud.pts": b"60\n" + lines(POINTS).encode(),
    "cloud.npy": written(np.save, POINTS),
    "cloud.npz": written(np.savez_compressed, points=POINTS, colors=COLORS),
}
MESHES = {
    "text_mesh.ply": ply_mesh("ascii"),
    "big_mesh.ply": ply_mesh("binary_big_endian"),
    "triangles.ply": export("ply"),
    "mesh.off": ("OFF5 2 0\n" + lines(SQUARE) + "4 0 1 2 3 # a quad\n3 0 1 4\n").encode(),
    "binary.stl": export("stl"),
    "text.stl": export("stl_ascii"),
    "mesh.glb": export("glb"),
}
OBJ = lines(["v", *row] for row in SQUARE) + "vn 0 0 1\nf 1//1 2//1 \\\n3//1 4//1\nf -5 -4 -1\n"
COUNTED = CLOUDS | MESHES | {"cloud.las": las(False), "cloud.laz": las(True)}
FILES = COUNTED | {"mesh.obj": OBJ.encode()}


@pytest.mark.parametrize("name", CLOUDS)
def test_clouds(saved, name, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_POINTS", 25)
    scan = read(saved(name, CLOUDS[name]))
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-7)
    assert scan.sensors is None
    if name.endswith(("pcd", "npz")):
        np.testing.assert_array_equal(scan.colors, COLORS)


@pytest.mark.parametrize("name", [*MESHES, "mesh.obj"])
def test_meshes(saved, name):
    scan = read(saved(name, FILES[name]))
    assert (scan.points.tolist(), scan.faces.tolist()) == (SQUARE, FAN)


@pytest.mark.parametrize(
    "name", ["text.ply", "text.pcd", "text_mesh.ply", "mesh.off", "mesh.obj", "text.stl"]
)
@pytest.mark.parametrize("ending", [b"\r\n", b"\r", b"\n\n"])
def test_text_formats_with_other_line_ends_and_a_byte_order_mark(saved, name, ending):
    clean = FILES[name].replace(b"\\\n", b"")
    changed = read(saved(name, b"\xef\xbb\xbf" + clean.replace(b"\n", ending)))
    np.testing.assert_array_equal(changed.points, read(saved(name, clean)).points)


@pytest.mark.parametrize(
    ("kind", "expected"), [("points", 188), ("vertices", 188), ("material", 188), ("texture", 128)]
)
def test_glb_colours_are_linear_except_in_textures(saved, kind, expected):
    half, boxes = (128, 128, 128, 255), [trimesh.creation.box(), trimesh.creation.box((1, 2, 3))]
    texture = Image.new("RGBA", (2, 2), half) if kind == "texture" else None
    material = trimesh.visual.material.PBRMaterial(
        baseColorFactor=None if texture else half, baseColorTexture=texture
    )
    for box in boxes:
        box.visual.vertex_colors = half
        if kind in ("material", "texture"):
            box.visual = trimesh.visual.TextureVisuals(np.full((8, 2), 0.5), material)
    parts = trimesh.PointCloud(POINTS, half) if kind == "points" else boxes
    scan = read(saved("grey.glb", trimesh.Scene(parts).export(file_type="glb")))
    assert np.unique(scan.colors).tolist() == [expected]


def test_infinite_rows_of_a_text_ply_are_dropped_and_counted(saved):
    scan = read(saved("a.ply", ply_header("ascii", 4) + b"inf 0 0\n1 2 3\n0 -inf 0\nnan 0 0\n"))
    assert scan.points.tolist() == [[1, 2, 3]] and scan.source.non_finite == 3


def test_units_in_a_comment(saved):
    text = CLOUDS["text.ply"].replace(b"element", b"comment Units: mm\nelement")
    assert read(saved("a.ply", text)).source.units == 0.001
    assert read(saved("a.obj", "# File units = centimeters\n" + OBJ)).source.units == 0.01


def test_mayas_remark_on_units(saved):
    remark = "# This file uses millimeters as units for non-parametric coordinates.\n"
    assert read(saved("a.obj", remark + OBJ)).source.units == 0.001


def test_map_coordinates_keep_their_millimetres(saved):
    table = lines((POINTS + UTM).round(3))
    files = {"a.xyz": table, "a.obj": "v " + "v ".join(table.splitlines(True)), "a.laz": las(True)}
    for name, content in files.items():
        np.testing.assert_allclose(read(saved(name, content)).points - UTM, POINTS, atol=1e-8)


def test_a_pcd_has_a_sensor_if_it_names_one_or_is_a_cameras_image(saved):
    assert read(saved("a.pcd", pcd("binary", viewpoint="1 2 3"))).sensors.tolist() == [1, 2, 3]
    assert read(saved("a.pcd", pcd("binary", 6, points=POINTS + 2))).sensors.tolist() == [0, 0, 0]
    assert read(saved("a.pcd", pcd("binary", 6))).sensors is None
    assert read(saved("a.pcd", pcd("binary")), sensor="4,5,6").sensors.tolist() == [4, 5, 6]


def geokeys(**keys):
    entries = [(int(key[1:]), 0, 1, value) for key, value in keys.items()]
    return 34735, np.array([(1, 1, 0, len(entries)), *entries], "<u2").tobytes()


WKT = b'PROJCS["a",GEOGCS["b",UNIT["degree",0.01745]],UNIT["US survey foot",0.3048006096]]\0'


@pytest.mark.parametrize(
    ("record", "metres"), [((2112, WKT), 0.3048006096), (geokeys(k3076=9002), 0.3048)]
)
def test_las_units_colours_and_coordinate_system(saved, record, metres):
    scan = read(saved("a.laz", las(True, [record])))
    assert (scan.source.units, scan.source.crs) == (metres, (record,))
    np.testing.assert_array_equal(scan.colors, COLORS)


def test_e57_scans_are_moved_by_their_poses(tmp_path, saved, monkeypatch):
    pye57 = pytest.importorskip("pye57")
    monkeypatch.setattr(limits, "CHUNK_POINTS", 25)
    fields = {
        f"cartesian{axis}": values.copy() for axis, values in zip("XYZ", POINTS.T, strict=True)
    }
    with pye57.E57(str(path := tmp_path / "two.e57"), "w") as file:
        file.write_scan_raw(fields)
        file.write_scan_raw(fields, rotation=np.array([0.0, 0, 0, 1]), translation=UTM)
    scan = read(path)
    np.testing.assert_allclose(
        scan.points, [*POINTS, *(POINTS * (-1, -1, 1) + UTM)], rtol=0, atol=1e-6
    )
    np.testing.assert_array_equal(scan.sensors, np.repeat([0 * UTM, UTM], 60, axis=0))
    with pytest.raises(InputError, match="cut short"):
        read(saved("cut.e57", path.read_bytes()[:3000]))
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(InputError, match=r"amodal\[e57\]"):
        read(path)


@pytest.mark.parametrize("has_limits", [True, False])
def test_e57_fields_are_read_by_name_and_as_scaled(tmp_path, has_limits):
    pye57 = pytest.importorskip("pye57")
    e57, path = pye57.libe57, tmp_path / "a.e57"
    bands = [f"color{band}" for band in ("Red", "Green", "Blue")]
    names = ["cartesianX", "cartesianY", "cartesianZ", *bands, "isColorInvalid"]
    levels = 1 + COLORS / 255 if has_limits else 4.0 * COLORS
    columns = np.column_stack([POINTS, levels, np.arange(60) < 5]).T.copy()
    with pye57.E57(str(path), "w") as file:
        image = file.image_file

        def structure(**children):
            node = e57.StructureNode(image)
            for name, child in children.items():
                node.set(name, e57.FloatNode(image, child) if isinstance(child, float) else child)
            return node

        ends = {"Minimum": 100, "Maximum": 200}
        ranges = {
            band + end: e57.ScaledIntegerNode(image, raw, 0, 200, 0.01, 0.0)
            for band in bands
            for end, raw in ends.items()
        }
        fields = dict.fromkeys(names, 0.0) | {"isColorInvalid": e57.IntegerNode(image, 0, 0, 1)}
        if not has_limits:
            fields |= {band: e57.IntegerNode(image, 0, 0, 4 * 255) for band in bands}
        prototype, codecs = structure(**fields), e57.VectorNode(image, True)
        points = e57.CompressedVectorNode(image, prototype, codecs)
        pose = structure(
            rotation=structure(x=0.0, y=0.0, z=1.0, w=0.0),
            translation=structure(z=3.0, y=2.0, x=1.0),
        )
        stated = {"colorLimits": structure(**ranges)} if has_limits else {}
        file.data3d.append(structure(pose=pose, points=points, **stated))
        buffers = e57.VectorSourceDestBuffer()
        for name, values in zip(names, columns, strict=True):
            buffers.append(e57.SourceDestBuffer(image, name, values, 60, True, True))
        writer = points.writer(buffers)
        writer.write(60)
        writer.close()
    scan = read(path)
    np.testing.assert_allclose(scan.points, POINTS * (-1, -1, 1) + (1, 2, 3), atol=1e-9)
    np.testing.assert_array_equal(scan.colors, [*[[160] * 3] * 5, *COLORS[5:]])


def test_textures_give_vertex_colours(saved, tmp_path):
    Image.fromarray(np.array([[[255, 0, 0]], [[0, 0, 255]]], np.uint8)).save(
        tmp_path / "my wood.png"
    )
    saved("a.mtl", "newmtl wood\nmap_Kd my wood.png\n")
    body = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 0 1\nusemtl wood\nf 1/1 2/1 3/2\n"
    assert read(saved("a.obj", "mtllib a.mtl\n" + body)).colors[:, 0].tolist() == [0, 0, 255]
    visual = trimesh.visual.TextureVisuals(
        [[0, 0], [0, 0], [0, 0.99]], image=Image.open(tmp_path / "my wood.png")
    )
    glb = trimesh.Trimesh(np.eye(3), [[0, 1, 2]], visual=visual).export(file_type="glb")
    assert read(saved("a.glb", glb)).colors.argmax(axis=1).tolist() == [2, 2, 0]
    (tmp_path / "inner").mkdir()
    outside = read(saved("inner/a.obj", "mtllib ../a.mtl\n" + body))
    assert outside.colors is None and "texture was not read" in outside.source.notes[0]


TWO_FACES = np.array([*SQUARE[:3], *np.add(SQUARE[:4], 2)])
RED_AND_BLUE = [[255, 0, 0]] * 3 + [[0, 0, 255]] * 4


def ply_faces(kind, properties, rows, comment=""):
    """A triangle and a quad. `rows` are a struct layout and the values that follow the corners."""
    rest = f"element face 2\nproperty list uchar int vertex_indices\n{properties}{comment}"
    faces = [(3, 0, 1, 2, *rows[0][1:]), (4, 3, 4, 5, 6, *rows[1][1:])]
    if kind == "ascii":
        return ply_header(kind, 7, rest=rest) + (lines(TWO_FACES) + lines(faces)).encode()
    body = (struct.pack(f"<B{f[0]}i{row[0]}", *f) for f, row in zip(faces, rows, strict=True))
    return ply_header(kind, 7, rest=rest) + TWO_FACES.astype("<f4").tobytes() + b"".join(body)


@pytest.mark.parametrize("kind", ["ascii", "binary_little_endian"])
def test_ply_face_colours_and_textures(saved, tmp_path, kind):
    bands = "".join(f"property uchar {band}\n" for band in ("red", "green", "blue"))
    plain = ply_faces(kind, bands, [("3B", 255, 0, 0), ("3B", 0, 0, 255)])
    assert read(saved("a.ply", plain)).colors.tolist() == RED_AND_BLUE
    textured = ply_faces(
        kind,
        "property list uchar float texcoord\nproperty int texnumber\n",
        [("B6fi", 6, *[0.5, 0.9] * 3, 0), ("B8fi", 8, *[0.5, 0.1] * 4, 1)],
        "comment TextureFile a 0.png\ncomment TextureFile a 1.png\n",
    )
    bare = read(saved("a.ply", textured))
    assert bare.colors is None and "a 0.png" in bare.source.notes[0]
    Image.fromarray(np.array([[[255, 0, 0]], [[0, 9, 0]]], np.uint8)).save(tmp_path / "a 0.png")
    Image.fromarray(np.array([[[0, 9, 0]], [[0, 0, 255]]], np.uint8)).save(tmp_path / "a 1.png")
    assert read(tmp_path / "a.ply").colors.tolist() == RED_AND_BLUE


def test_ply_texture_coordinates_at_vertices(saved, tmp_path):
    Image.fromarray(np.array([[[255, 0, 0], [0, 0, 255]]], np.uint8)).save(tmp_path / "a.png")
    rest = "property float s\nproperty float t\ncomment TextureFile a.png\n"
    rest += "element face 2\nproperty list uchar int vertex_indices\n"
    table = np.column_stack([TWO_FACES, [0.2] * 3 + [0.8] * 4, np.zeros(7)])
    body = lines(table) + "3 0 1 2\n4 3 4 5 6\n"
    scan = read(saved("a.ply", ply_header("ascii", 7, rest=rest) + body.encode()))
    assert scan.colors.tolist() == RED_AND_BLUE


def test_ply_vertices_with_lists_among_their_properties(saved):
    rest = "property list uchar uint views\n" + "".join(f"property uchar {c}\n" for c in "rgb")
    body = b"".join(
        struct.pack(f"<3fB{row % 3}I3B", *POINTS[row], row % 3, *range(row % 3), *COLORS[row])
        for row in range(60)
    )
    scan = read(saved("a.ply", ply_header("binary_little_endian", 60, rest=rest) + body))
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-7)
    np.testing.assert_array_equal(scan.colors, COLORS)


def test_plain_colours_of_obj_materials_and_off_faces(saved):
    saved("a.mtl", "newmtl red\nKd 1 0 0\n")
    saved("b.mtl", "newmtl blue\nKd 0 0 1 # a remark\nmap_Kd absent.png\n")
    faces = "vt 0 0\nusemtl red\nf 1 2 3\nusemtl blue\nf 4/1 5/1 6/1 7/1\n"
    obj = "mtllib a.mtl b.mtl\n" + lines(["v", *row] for row in TWO_FACES) + faces
    off = "OFF\n7 2 0\n" + lines(TWO_FACES) + "3 0 1 2 255 0 0\n4 3 4 5 6 0 0 255\n"
    assert read(saved("a.obj", obj)).colors.tolist() == RED_AND_BLUE
    assert read(saved("a.off", off)).colors.tolist() == RED_AND_BLUE


def test_a_huge_cloud_is_thinned_while_it_is_read(saved, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_POINTS", 1000)
    monkeypatch.setattr(limits, "HELD_POINTS", 3000)
    points = np.random.default_rng(0).uniform(0, (10, 10, 0), (20_000, 3)).round(3)
    path = saved("a.laz", las(True, points=points[points[:, 0].argsort()]))
    scan = read(path)
    assert 800 < len(scan.points) <= 2000 and "Of 20,000 points" in scan.source.notes[0]
    counts = np.histogram(scan.points[:, 0] - UTM[0], 4)[0]
    assert counts.max() < 1.5 * counts.min()  # the first chunks fare as the last do
    part = read(path, region=[UTM - 1, UTM + 2.0005])
    assert len(part.points) == (points.max(axis=1) <= 2).sum()


@pytest.mark.parametrize("name", COUNTED)
@pytest.mark.parametrize("share", [0, 0.05, 0.5, 0.93])
def test_empty_and_truncated_files_are_refused(saved, name, share):
    with pytest.raises(InputError, match=name):
        read(saved(name, FILES[name][: int(share * len(FILES[name]))]))


@pytest.mark.parametrize(
    "suffix",
    ["ply", "pcd", "las", "e57", "xyz", "obj", "off", "stl", "glb", "npy", "npz", "png", "doc"],
)
def test_mislabelled_files_are_refused(saved, suffix):
    for name, content in FILES.items():
        if not name.endswith((suffix, {"las": "laz", "xyz": "pts"}.get(suffix, suffix))):
            with pytest.raises(InputError, match=rf"wrong\.{suffix}: "):
                read(saved(f"wrong.{suffix}", content))


def test_the_message_says_what_a_file_really_is(saved, tmp_path):
    with pytest.raises(InputError, match="it is a LAS or LAZ file"):
        read(saved("a.ply", FILES["cloud.las"]))
    with pytest.raises(InputError, match=r"absent\.ply: no such file"):
        read(tmp_path / "absent.ply")


def with_count(data, at, layout):
    return data[:at] + struct.pack(layout, 1_900_000_000) + data[at + struct.calcsize(layout) :]


BOASTS = {
    "a.ply": FILES["single.ply"].replace(b"vertex 60", b"vertex 1900000000"),
    "b.ply": FILES["big_mesh.ply"].replace(b"face 2", b"face 1900000000"),
    "a.pcd": FILES["packed.pcd"].replace(b"POINTS 60", b"POINTS 1900000000"),
    "a.npy": FILES["cloud.npy"].replace(b"(60, 3), }        ", b"(1900000000, 3), }"),
    "a.stl": with_count(FILES["binary.stl"], 80, "<I"),
    "a.las": with_count(FILES["cloud.las"], 247, "<Q"),
    "a.laz": with_count(FILES["cloud.laz"], 247, "<Q"),
    "records.las": with_count(FILES["cloud.las"], 100, "<I"),
}


@pytest.mark.parametrize("name", BOASTS)
def test_a_header_that_claims_more_than_the_file_holds(saved, name):
    with pytest.raises(InputError, match=r"[15],[79]00,000,000"):
        read(saved(name, BOASTS[name]))


def test_an_archive_that_unpacks_past_the_limit(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacked; the limit"):
        read(saved("a.npz", written(np.savez_compressed, points=np.zeros((1000, 3)))))


def test_pickles_are_never_loaded(saved, tmp_path):
    pickled = written(np.save, np.array([{"points": 1}]))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("points.npy", pickled)
    for path in (saved("a.npy", pickled), tmp_path / "a.npz"):
        with pytest.raises(InputError, match="pickled"):
            read(path)


def damage(data, rng):
    data = bytearray(data)
    words = [
        b"",
        b"-1",
        b"0",
        b"9" * 25,
        b"nan",
        b"1e999",
        b" ",
        b"\n",
        b"/",
        b",",
        b'"',
        b"list",
        b"\xff",
    ]
    for _ in range(rng.integers(1, 4)):
        at = int(len(data) * rng.random() ** 2)  # mostly in the header
        new = words[rng.integers(len(words))] if rng.random() < 0.6 else rng.bytes(1)
        data[at : at + int(rng.choice([0, 1, 1, len(new), 12]))] = new
    return bytes(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_damaged_files_give_a_scan_or_an_input_error(saved, name):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(120):
        try:
            assert np.isfinite(read(saved(name, damage(FILES[name], rng))).points).all()
        except InputError:
            refused += 1
    assert refused
