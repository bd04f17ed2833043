import base64
import io
import json
import struct

import DracoPy
import numpy as np
import pytest
import trimesh
from PIL import Image

from amodal.errors import InputError
from amodal.scan import read

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], "f4")
COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}
HALF_TURN = 0.5**0.5


class Gltf:
    """One node with one primitive, a fan unless another mode is set."""

    def __init__(self):
        self.data, self.node, self.primitive = b"", {"mesh": 0}, {"attributes": {}, "mode": 6}
        self.tree = {
            "asset": {"version": "2.0"},
            "scenes": [{"nodes": [0]}],
            "nodes": [self.node],
            "meshes": [{"primitives": [self.primitive]}],
            "accessors": [],
            "bufferViews": [],
        }

    def view(self, data, **more):
        place = {"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data)}
        self.tree["bufferViews"].append(place | more)
        self.data += data + bytes(-len(data) % 4)
        return len(self.tree["bufferViews"]) - 1

    def accessor(self, values, **more):
        padded = np.pad(values, ((0, 0), (0, 4 - values.shape[1])))
        self.tree["accessors"].append(
            {
                "bufferView": self.view(padded.tobytes(), byteStride=4 * values.itemsize),
                "componentType": COMPONENTS[values.dtype.name],
                "count": len(values),
                "type": f"VEC{values.shape[1]}",
                **more,
            }
        )
        return len(self.tree["accessors"]) - 1

    def set(self, name, values, **more):
        self.primitive["attributes"][name] = self.accessor(values, **more)
        return self

    def glb(self):
        text = json.dumps(self.tree | {"buffers": [{"byteLength": len(self.data)}]}).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text
        body += struct.pack("<I4s", len(self.data), b"BIN") + self.data
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body

    def gltf(self, uri):
        return json.dumps(self.tree | {"buffers": [{"byteLength": len(self.data), "uri": uri}]})


@pytest.fixture
def square():
    return Gltf().set("POSITION", SQUARE)


@pytest.fixture
def load(saved):
    return lambda model: read(saved("a.glb", model.glb()))


def normals_of_faces(scan):
    return trimesh.triangles.normals(scan.points[scan.faces])[0].round(6).tolist()


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize("normalized", [True, False])
def test_quantised_positions(load, kind, normalized):
    top = np.iinfo(kind).max
    model = Gltf().set("POSITION", (SQUARE * top).astype(kind), normalized=normalized)
    model.node["scale"] = [2 if normalized else 2 / top] * 3
    model.tree["extensionsRequired"] = ["KHR_mesh_quantization"]
    np.testing.assert_allclose(load(model).points, 2 * SQUARE)


@pytest.mark.parametrize(("mode", "order"), [(6, [0, 1, 2, 3]), (5, [0, 1, 3, 2])])
def test_fans_and_strips(load, mode, order):
    model = Gltf().set("POSITION", SQUARE[order])
    model.primitive["mode"] = mode
    scan = load(model)
    assert normals_of_faces(scan) == [[0, 0, 1]] * 2
    assert trimesh.triangles.area(scan.points[scan.faces]).sum() == 1


def test_instances_are_placed_before_their_node_and_its_parent(load, square):
    instances = {
        "TRANSLATION": np.array([[0, 0, 0], [5, 0, 0]], "f4"),
        "ROTATION": np.array([[0, 0, 0, 1], [0, 0, HALF_TURN, HALF_TURN]], "f4"),
        "SCALE": np.array([[-1, 1, 1], [2, 1, 1]], "f4"),
    }
    attributes = {name: square.accessor(values) for name, values in instances.items()}
    square.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    square.node["scale"] = [10, 10, 10]
    lifted = trimesh.transformations.translation_matrix((0, 0, 7)).T.ravel().tolist()
    square.tree["nodes"] += [{"matrix": lifted, "children": [0]}, {"mesh": 0}]
    square.tree["scenes"] = [{"nodes": [1]}]
    scan = load(square)
    np.testing.assert_allclose(scan.points[[2, 6]], [[-10, 10, 7], [40, 20, 7]], atol=1e-5)
    assert normals_of_faces(scan) == [[0, 0, 1]] * 4  # a mirror keeps the front


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_accessors(load, square, has_base):
    square.tree["accessors"][0]["sparse"] = {
        "count": 2,
        "indices": {"bufferView": square.view(bytes([1, 3])), "componentType": 5121},
        "values": {"bufferView": square.view(np.arange(6, dtype="f4").tobytes())},
    }
    if not has_base:
        del square.tree["accessors"][0]["bufferView"]
    expected = [[0, 0, 0], [0, 1, 2], [has_base, has_base, 0], [3, 4, 5]]
    assert load(square).points.tolist() == expected


def test_an_accessor_with_no_data_is_zeros(load, square):
    square.set("COLOR_0", np.ones((4, 3), "f4"))
    del square.tree["accessors"][-1]["bufferView"]
    assert load(square).colors.tolist() == [[0, 0, 0]] * 4


def test_normals_of_points_stay_across_a_stretched_surface(load, square):
    square.set("NORMAL", np.tile(np.array([90, 90, 0], "i1"), (4, 1)), normalized=True)
    square.primitive["mode"], square.node["scale"] = 0, [4, 3, 1]
    scan = load(square)
    assert scan.faces is None
    np.testing.assert_allclose(scan.normals, [[0.6, 0.8, 0]] * 4)


@pytest.mark.parametrize(
    ("offset", "wrap", "band"), [(0, 10497, 1), (0.5, 10497, 0), (0.5, 33071, 1), (1, 33648, 0)]
)
def test_quantised_texture_coordinates(load, square, offset, wrap, band):
    Image.fromarray(np.array([[[200, 0, 0], [0, 200, 0]]], "u1")).save(png := io.BytesIO(), "png")
    square.set("TEXCOORD_1", np.full((4, 2), 49152, "u2"), normalized=True)
    moved = {"KHR_texture_transform": {"offset": [offset, 0]}}
    use = {"index": 0, "texCoord": 1, "extensions": moved}
    square.primitive["material"] = 0
    square.tree |= {
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": use}}],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [{"wrapS": wrap}],
        "images": [{"bufferView": square.view(png.getvalue())}],
    }
    assert load(square).colors.tolist() == [(200 * np.eye(3)[band]).tolist()] * 4
    square.tree["images"] = [{"uri": "absent.png"}]
    scan = load(square)
    assert scan.colors is None and "absent.png" in scan.source.notes[0]


def test_gltf_with_its_buffer_within_it_or_beside_it(saved, square, tmp_path):
    saved("my data.bin", square.data)
    inline = "data:application/octet-stream;base64," + base64.b64encode(square.data).decode()
    for uri in (inline, "my%20data.bin"):
        assert read(saved("a.gltf", "\ufeff" + square.gltf(uri))).points.tolist() == SQUARE.tolist()
    (tmp_path / "inner").mkdir()
    with pytest.raises(InputError, match="not in the mesh's folder"):
        read(saved("inner/a.gltf", square.gltf("../my%20data.bin")))


def test_draco(load, square):
    ball = trimesh.creation.icosphere(2)
    colors = (255 * (ball.vertices > 0.01)).astype("u1")
    packed = DracoPy.encode(ball.vertices, ball.faces, quantization_bits=14, colors=colors)
    decoded = DracoPy.decode(packed)
    ids = {
        name: decoded.get_attribute_by_type(kind)["unique_id"]
        for name, kind in (
            ("POSITION", DracoPy.AttributeType.POSITION),
            ("COLOR_0", DracoPy.AttributeType.COLOR),
        )
    }
    square.set("COLOR_0", colors, normalized=True)
    for accessor in square.tree["accessors"]:
        del accessor["bufferView"]
    name = "KHR_draco_mesh_compression"
    square.tree["extensionsRequired"] = [name]
    extensions = {name: {"bufferView": square.view(packed), "attributes": ids}}
    square.primitive |= {"mode": 4, "extensions": extensions}
    scan = load(square)
    assert trimesh.Trimesh(scan.points, scan.faces).volume == pytest.approx(ball.volume, rel=1e-3)
    np.testing.assert_array_equal(scan.colors, 255 * (scan.points > 0.01))


@pytest.mark.parametrize("name", ["EXT_meshopt_compression", "ACME_warp"])
def test_an_unknown_extension_is_refused_only_if_it_is_required(load, square, name):
    square.tree["extensionsUsed"] = [name]
    assert len(load(square).faces) == 2
    square.tree["extensionsRequired"] = [name]
    with pytest.raises(InputError, match=name):
        load(square)


def test_a_node_that_is_its_own_child(load, square):
    square.node["children"] = [0]
    with pytest.raises(InputError, match="own ancestor"):
        load(square)
