"""Small folders made to the public sets' layouts; the sets themselves are not used."""

import json

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from amodal.errors import InputError
from amodal.scenes import SceneSettings, open_data
from amodal.scenes.datasets import front, meshes
from amodal.scenes.datasets.entry import TEST_SHARE, hash_fraction
from amodal.scenes.pieces import DENSITY
from amodal.training.data.examples import make_example


def box(low, high):
    return trimesh.creation.box(bounds=[low, high])


def put(mesh, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    mesh.export(path)


def sizes(source):
    return {name: [model.size for model in shelf] for name, shelf in source.objects().items()}


def trains(source):
    rng = np.random.default_rng(0)
    scene = source.draw(rng, SceneSettings(generated=0))
    return len(make_example(scene, 0.05, rng, chained=True).anchors) > 0


@pytest.mark.parametrize("suffix", ["ply", "obj", "off", "stl"])
def test_units_and_up_are_options_and_open_meshes_are_taken(tmp_path, suffix):
    mesh = box((0, 0, 0), (800, 1200, 400))
    mesh.update_faces(np.arange(10))
    put(mesh, tmp_path / f"open.{suffix}")
    with pytest.raises(InputError, match=r"open\..*--units"):
        open_data(tmp_path)
    source = open_data(tmp_path, units="mm", up="+y")
    assert sizes(source)["other"][0] == pytest.approx([0.8, 0.4, 1.2])
    assert trains(source)


def test_gltf_has_y_up_unless_told(tmp_path):
    put(box((0, 0, 0), (0.8, 1.2, 0.4)), tmp_path / "a.glb")
    assert sizes(open_data(tmp_path))["other"][0][2] == pytest.approx(1.2)
    assert sizes(open_data(tmp_path, up="-z"))["other"][0][2] == pytest.approx(0.4)


def test_classes_of_a_folder_and_broken_meshes(tmp_path):
    for name in ("chair/a.ply", "table/b.ply"):
        put(box((0, 0, 0), (1, 1, 1)), tmp_path / name)
    (tmp_path / "chair/broken.ply").write_bytes(b"\xff\x00")
    for _ in range(2):  # the second time from the cache
        source = open_data(tmp_path, classes=["chair"])
        assert list(source.objects()) == ["chair"]
        assert len(source.skipped) == 1 and "broken.ply" in source.skipped[0]
    with pytest.raises(InputError, match="'chairs'"):
        open_data(tmp_path, classes=["chairs"])


def test_the_cache_serves_only_the_same_file_and_options(tmp_path, cache, monkeypatch):
    path, reads, read = tmp_path / "a.ply", [], meshes.read_triangles
    monkeypatch.setattr(meshes, "read_triangles", lambda path: reads.append(path) or read(path))
    put(box((0, 0, 0), (1, 1, 1)), path)
    first = open_data(tmp_path).objects()["other"][0].piece.points
    assert np.array_equal(open_data(tmp_path).objects()["other"][0].piece.points, first)
    assert len(reads) == 1

    (kept,) = (cache / "data").iterdir()
    kept.write_bytes(kept.read_bytes()[:-100])
    assert np.array_equal(open_data(tmp_path).objects()["other"][0].piece.points, first)
    assert sizes(open_data(tmp_path, units=0.5))["other"][0] == pytest.approx([0.5] * 3)
    put(box((0, 0, 0), (1, 1, 1)) + box((0, 0, 1), (1, 1, 2)), path)
    assert sizes(open_data(tmp_path))["other"][0] == pytest.approx([1, 1, 2])


def test_an_unusable_cache_is_named(tmp_path, monkeypatch):
    put(box((0, 0, 0), (1, 1, 1)), tmp_path / "a.ply")
    monkeypatch.setenv("AMODAL_CACHE", str(tmp_path / "a.ply"))
    with pytest.raises(InputError, match="AMODAL_CACHE"):
        open_data(tmp_path)


@pytest.mark.parametrize("mesh", ["models/model_normalized.obj", "model.obj"])
def test_shapenet(tmp_path, mesh):
    root = tmp_path / "ShapeNetCore"
    model = box((0, 0, 0), np.array([3, 6, 2]) / 7)  # a diagonal of 1, and Y up
    for number in range(20):
        put(model, root / "03001627" / f"{number:x}" / mesh)
    for synset in ("04256520", "02691156"):
        put(model, root / synset / "1" / mesh)
    (root / "03001627" / "no-mesh").mkdir()
    taxonomy = [{"synsetId": "02691156", "name": "airplane,aeroplane,plane", "children": []}]
    (root / "taxonomy.json").write_text(json.dumps(taxonomy))

    source = open_data(tmp_path)
    assert source.layout == "ShapeNet" and set(source.objects()) == {"chair", "sofa"}
    assert sizes(source)["chair"][0][2] == pytest.approx(1.25 * 6 / 7)
    train, test = (
        {stored.name for stored in open_data(root, split).objects()["chair"].stored}
        for split in ("train", "test")
    )
    assert len(train | test) == 20 and not train & test and len(test) < len(train)
    assert list(open_data(root, classes=["sofa"]).objects()) == ["sofa"]
    assert list(open_data(root, classes=["plane"]).objects()) == ["other"]
    with pytest.raises(InputError, match="no class 'table'"):
        open_data(root, classes=["table"])


def test_synthetic_rooms(tmp_path):
    group = tmp_path / "synthetic_room_dataset" / "rooms_04"
    floor = box((-0.5, -0.5, -0.2), (0.5, -0.49, 0.2))
    floor.update_faces(floor.face_normals[:, 1] > 0)
    chairs = box((-0.4, -0.49, 0), (-0.3, -0.3, 0.1)) + box((0.2, -0.49, 0), (0.3, -0.3, 0.1))
    for room in ("00000001", "00000002", "00000003"):
        (group / room / "pointcloud").mkdir(parents=True)
        for number in range(2):
            parts = []
            for mesh, count, label in ((floor, 30_000, -1), (chairs, 30_000, 1)):
                points, faces = trimesh.sample.sample_surface(mesh, count, seed=number)
                parts.append((points, mesh.face_normals[faces], np.full(count, label)))
            points, normals, labels = map(np.concatenate, zip(*parts, strict=True))
            path = group / room / "pointcloud" / f"pointcloud_{number:02}.npz"
            halves = {"points": points.astype(np.float16), "normals": normals.astype(np.float16)}
            np.savez(path, **halves, **({} if room == "00000002" else {"semantics": labels}))
    (group / "train.lst").write_text("00000001\n00000002\n00001000\n")
    (group / "test.lst").write_text("00000003\n")

    source = open_data(tmp_path)
    assert len(source.skipped) == 1 and "00000002" in source.skipped[0]
    (room,) = source.rooms(0)
    assert [room.name for room in open_data(group, "test").rooms(0)] == ["rooms_04/00000003"]
    assert len(room.furniture) == 2
    assert np.ptp(room.furniture[0].points, axis=0) == pytest.approx([0.32, 0.32, 0.608], abs=0.01)
    (shell,) = room.shell
    assert len(shell.faces) == pytest.approx(3.2 * 1.28 * DENSITY, rel=0.05)
    assert np.ptp(shell.triangles[..., 2]) < 1e-3  # its tiles lie in the floor
    assert trains(source)


def test_3d_front(tmp_path):
    put(box((-0.5, 0, -0.1), (0.5, 0.7, 0.3)), tmp_path / "3D-FUTURE-model/desk/raw_model.obj")

    def sheet(uid, kind, y):
        xyz = [0, y, 0, "4", y, 0, 4, y, 3, 0, y, 3]
        return {"uid": uid, "type": kind, "xyz": xyz, "faces": [0, 1, 2, 0, 2, 3], "uv": [None]}

    def child(ref, pos=(0, 0, 0), rot=(0, 0, 0, 1), scale=(1, 1, 1)):
        return {"ref": ref, "pos": pos, "rot": rot, "scale": scale}

    turned = child("d", (3, 0, 1.5), (0, 0.5**0.5, 0, 0.5**0.5), (2, 1, 1))
    children = [
        *map(child, ["f", "c", "s", "gone", "invalid", "nothing"]),
        child("d", (1, 0, 1)),
        turned,
    ]
    house = {
        "furniture": [
            {"uid": "d", "jid": "desk", "valid": True},
            {"uid": "gone", "jid": "absent", "valid": True},
            {"uid": "invalid", "jid": "desk"},
        ],
        "mesh": [sheet("f", "Floor", 0), sheet("c", "Ceiling", 2.6), sheet("s", "SlabTop", 2.7)],
        "scene": {
            "room": [
                {"instanceid": "Study-1", "children": children},
                {"instanceid": "Hall-2", "children": [child("f")]},
            ]
        },
    }
    (tmp_path / "3D-FRONT").mkdir()
    (tmp_path / "3D-FRONT/house.json").write_text(json.dumps(house))
    (tmp_path / "3D-FRONT/sceneless.json").write_text('{"furniture": [], "mesh": []}')

    source = open_data(tmp_path / "3D-FRONT")
    assert sorted("absent" in cause for cause in source.skipped) == [False, True]
    (room,) = source.rooms(0)
    assert room.bounds == pytest.approx(np.array([[0, 0, 0], [4, 3, 0.7]]), abs=1e-5)
    # A quarter turn about Y takes the model's z to x. Our y is 3 - z.
    expected = [[[0.5, 1.7, 0], [1.5, 2.1, 0.7]], [[2.9, 0.5, 0], [3.3, 2.5, 0.7]]]
    assert np.array([piece.bounds for piece in room.furniture]) == pytest.approx(
        np.array(expected), abs=1e-5
    )
    assert trains(source)
    with pytest.raises(InputError, match="--units"):
        open_data(tmp_path, units="mm")


def put_house(root, name, rooms):
    """Rooms are given by name, as their floor's side and where their second piece stands."""
    put(box((0, 0, 0), (0.1, 0.1, 0.1)), root / "3D-FUTURE-model/cube/raw_model.obj")
    house = {"furniture": [{"uid": "c", "jid": "cube", "valid": True}], "mesh": []}
    house["scene"] = {"room": []}
    for room, (side, x) in rooms.items():
        xyz = [0, 0, 0, side, 0, 0, 0, 0, side]
        house["mesh"].append({"uid": room, "type": "Floor", "xyz": xyz, "faces": [0, 1, 2]})
        children = [
            {"ref": ref, "pos": [place, 0, 0], "rot": [0, 0, 0, 1], "scale": [1, 1, 1]}
            for ref, place in [(room, 0), ("c", 0), ("c", x)]
        ]
        house["scene"]["room"].append({"instanceid": room, "children": children})
    (root / "3D-FRONT").mkdir(exist_ok=True)
    (root / f"3D-FRONT/{name}.json").write_text(json.dumps(house))


def house_in(split, prefix):
    names = (f"{prefix}{number}" for number in range(999))
    return next(name for name in names if (hash_fraction(name) < TEST_SHARE) == (split == "test"))


def room_names(root, split):
    return sorted(room.name.partition("/")[2] for room in open_data(root, split).stored)


@pytest.mark.parametrize(("first", "second"), [("train", "test"), ("test", "train")])
def test_3d_front_keeps_one_copy_of_a_repeated_room(tmp_path, first, second):
    put_house(tmp_path, house_in(first, "a"), {"Bedroom-1": (1, 0.2), "Study-2": (1, 0.3)})
    refurnished, renamed = {"Bedroom-1": (1, 0.4)}, {"Study-7": (1, 0.3)}
    put_house(tmp_path, house_in(second, "b"), refurnished | renamed | {"Hall-3": (1, 0.5)})
    assert room_names(tmp_path, second) == ["Hall-3"]
    assert room_names(tmp_path, first) == ["Bedroom-1", "Study-2"]


def test_3d_front_leaves_out_the_largest_tenth_of_all_houses(tmp_path, monkeypatch):
    put_house(tmp_path, house_in("test", "a"), {"Hall": (2, 0.8), "Study": (1.5, 0.9)})
    put_house(tmp_path, house_in("train", "b"), {f"Box-{n}": (1, n / 10) for n in range(7)})
    assert room_names(tmp_path, "test") == ["Hall", "Study"]  # nine rooms have no tenth

    models = (tmp_path / "3D-FUTURE-model").stat().st_mtime_ns
    put_house(tmp_path, house_in("train", "c"), {"Porch": (1.2, 0.7)})
    assert (tmp_path / "3D-FUTURE-model").stat().st_mtime_ns == models  # the cache still serves
    assert room_names(tmp_path, "test") == ["Study"]
    assert len(room_names(tmp_path, "train")) == 8

    monkeypatch.setattr(front, "_rooms_of", lambda path: pytest.fail("a house was read again"))
    assert room_names(tmp_path, "test") == ["Study"]


def test_scannet_is_aligned_and_has_no_truth(tmp_path):
    mesh, turn = box((0, 0, 0), (3, 2, 1)), trimesh.transformations.euler_matrix(0, 0, 0.5)
    folder = tmp_path / "scans" / "scene0000_00"
    put(mesh.copy().apply_transform(turn.T), folder / "scene0000_00_vh_clean_2.ply")
    put(mesh, folder / "scene0000_00_vh_clean_2.labels.ply")
    numbers = " ".join(map(str, turn.ravel()))
    (folder / "scene0000_00.txt").write_text(f"axisAlignment = {numbers}\ncolorHeight = 968\n")
    put(mesh, tmp_path / "scans_test/scene0707_00/scene0707_00_vh_clean_2.ply")

    source = open_data(tmp_path, "test")
    rooms = list(source.rooms(0))
    assert len(rooms) == 2 and len(list(open_data(tmp_path, most_rooms=1).rooms(0))) == 1
    for room in rooms:
        assert KDTree(room.shell[0].points).query(mesh.vertices)[0].max() < 0.05
    with pytest.raises(InputError, match="no true surfaces"):
        trains(source)
