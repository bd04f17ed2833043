import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from amodal.errors import InputError
from amodal.scenes import KINDS, Library, SceneSettings, draw_scene, find_meshes
from amodal.scenes.pieces import DENSITY, exterior, sample_surface


def box(low, high):
    return trimesh.creation.box(bounds=[low, high])


@pytest.mark.parametrize("size", [(3, 2, 1), (2, 0.04, 0.04), (0.5, 0.5, 0.5)])
def test_points_cover_a_surface_evenly(size):
    mesh = box((0, 0, 0), size)
    points = sample_surface(mesh.triangles, np.random.default_rng(0)).points
    assert len(points) == pytest.approx(mesh.area * DENSITY, abs=1)
    assert points.mean(axis=0) == pytest.approx(np.array(size) / 2, abs=0.005)
    gaps, _ = KDTree(points).query(trimesh.sample.sample_surface(mesh, 5000, seed=0)[0])
    assert np.quantile(gaps, 0.99) < 0.016  # independent points would give 0.021


def test_exterior_keeps_every_side_and_drops_what_is_buried():
    outer, inner = box((0, 0, 0), (1, 1, 1)), box((0.2, 0.2, 0.5), (0.8, 0.8, 1.5))
    points = exterior((outer + inner).triangles, np.random.default_rng(0)).points
    assert len(points) == pytest.approx((6 + 4 * 0.6 * 0.5) * DENSITY, rel=0.01)
    assert not ((points > 0.01) & (points < 0.99)).all(axis=1).any()
    assert (points[:, 2] < 1e-6).sum() == pytest.approx(DENSITY, rel=0.01)


def test_categories_come_from_folders_and_seats_are_turned_to_the_front(tmp_path):
    chair = box((0, 0, 0), (0.5, 0.6, 0.45)) + box((0, 0, 0.45), (0.05, 0.6, 1))
    for name in ("deep/chair/a.PLY", "things/b.stl"):
        (tmp_path / name).parent.mkdir(parents=True)
        chair.export(tmp_path / name)
    (tmp_path / "notes.txt").write_text("not a mesh")
    library = Library.build(find_meshes(tmp_path), 0, 0)
    assert set(library.shelves) == {("chair", False), ("other", False)}
    piece = library.shelves["chair", False][0].piece
    assert piece.bounds == pytest.approx(np.array([[-0.3, -0.25, 0], [0.3, 0.25, 1]]), abs=1e-6)
    assert piece.points[piece.points[:, 2] > 0.5, 1].min() > 0.19


def test_a_flat_folder_with_broken_meshes_gives_every_kind_of_scene(tmp_path):
    box((0, 0, 0), (0.5, 0.6, 0.7)).export(tmp_path / "good.obj")
    box((0, 0, 0), (500, 600, 700)).export(tmp_path / "millimetres.ply")
    trimesh.PointCloud(np.eye(3)).export(tmp_path / "points.ply")
    (tmp_path / "empty.stl").touch()
    (tmp_path / "garbled.ply").write_bytes(b"\xff\x00 not a mesh")
    library = Library.build(find_meshes(tmp_path), 0, 0)
    assert len(library) == 1
    names = ("empty.stl", "garbled.ply", "millimetres.ply", "points.ply")
    assert all(name in cause for name, cause in zip(names, library.skipped, strict=True))
    for kind in KINDS:
        assert draw_scene(library, np.random.default_rng(0), kind=kind).furniture.any()


def test_nothing_to_draw_from_is_refused(tmp_path):
    with pytest.raises(InputError, match="no usable meshes"):
        Library.build([], 0, 0)
    with pytest.raises(InputError, match="absent"):
        find_meshes(tmp_path / "absent")
    with pytest.raises(ValueError, match="above zero"):
        SceneSettings(**dict.fromkeys(KINDS, 0))


def test_workers_build_what_one_process_builds(monkeypatch):
    alone = Library.build([], 8, 3)
    monkeypatch.setattr("amodal.scenes.library.JOBS_A_BATCH", 2)
    pooled = Library.build([], 8, 3)
    assert len(alone.shelves) == 8
    for key, (model,) in alone.shelves.items():
        assert np.array_equal(model.piece.points, pooled.shelves[key][0].piece.points)


def test_the_share_of_generated_pieces_is_kept(tmp_path):
    box((0, 0, 0), (1, 1, 1)).export(tmp_path / "crate.ply")
    library, rng = Library.build(find_meshes(tmp_path), 2, 0), np.random.default_rng(0)
    picks = [library.pick("chair", 0.7, rng).generated for _ in range(2000)]
    assert np.mean(picks) == pytest.approx(0.7, abs=0.04)
