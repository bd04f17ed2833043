import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import trimesh
import zstandard
from scipy.spatial import KDTree

from amodal import InputError, Map, Scan, cgca
from amodal.cgca.tiling import planning
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.boundaries import boundary_edges
from amodal.geometry.meshes.mesh import Mesh
from amodal.geometry.points import bounds_of
from amodal.pipeline.splicing import Columns, spliced
from amodal.scan import Source
from amodal.scan.options import in_box
from amodal.scenes.raster import cast

CORRIDOR = [[[-2, 0, -0.1], [9, 1.2, 0]], [[-2, 1.2, 0], [9, 1.3, 0.9]]]
CRATE = [[4.3, 0.4, 0], [4.7, 0.8, 0.4]]
TOP = [4.5, 0.6, 0.4]
RAYS = np.stack(np.meshgrid(np.linspace(-0.6, 0.6, 100), np.linspace(-0.1, 2.2, 150), [-1]), -1)
OPTIONS = {"samples": 1, "up": "+z", "voxel": 0.05}


def look(x, *boxes):
    eye, rays = np.array([x, 0, 1.3]), RAYS.reshape(-1, 3)
    triangles = np.vstack([trimesh.creation.box(bounds=b).triangles for b in (*CORRIDOR, *boxes)])
    reach = cast(triangles, eye, rays)[0]
    points = eye + (rays * reach[:, None])[np.isfinite(reach)]
    return Scan(points, np.full(points.shape, 90), sensors=eye, source=Source(frames=1))


def mapped(*scans):
    live = Map(0.02)
    for scan in scans:
        live.add(scan)
    return live


def gap_to(point, live):
    return np.linalg.norm(live.scan().points - point, axis=1).min()


def test_what_appears_is_in_the_map_at_once_and_goes_when_later_views_see_through_it():
    live = mapped(*(look(x) for x in (4.2, 4.4, 4.6, 4.8)), look(4.5, CRATE))
    assert gap_to(TOP, live) < 0.02
    live.add(look(4.45))
    assert gap_to(TOP, live) > 0.25


def test_only_what_changed_is_completed_again_and_it_agrees_with_completing_afresh(monkeypatch):
    frames = [look(x) for x in np.arange(-0.9, 4.7, 0.9)]
    live, sizes, estimate = mapped(*frames), [], cgca.estimate

    def spy(scan, **options):
        sizes.append(len(scan.points))
        return estimate(scan, **options)

    monkeypatch.setattr(cgca, "estimate", spy)
    monkeypatch.setattr(planning, "_BUDGET", 0)  # no turns and mirrors, for speed
    first = live.complete(**OPTIONS)
    assert live.complete(**OPTIONS) is first
    for scan in (news := [look(4.5, CRATE), look(5.4)]):  # a new thing, and a new place
        live.add(scan)
    updated = live.complete(**OPTIONS)
    assert len(sizes) == 2 and sizes[1] < 0.7 * sizes[0]
    assert first.state(TOP) == "free"  # an earlier result is not changed

    afresh = mapped(*frames, *news).complete(**OPTIONS | {"samples": 0})
    points = live.scan().points
    assert len(updated.record.scan.points) == pytest.approx(len(points), rel=0.002)
    assert (updated.state(points[::7]) == "surface").all()
    assert updated.state([TOP, [5.6, 0.3, 0.3]]).tolist() == ["surface", "free"]
    assert updated.report["scan"]["frames"] == len(frames) + 2 and len(updated.samples) == 1

    def agreement(one, other):
        """Within the scan: how far a floor runs on past its end depends on the box of voxels."""
        vertices = one.best.vertices[
            in_box(one.best.vertices, bounds_of(points) + np.c_[[-0.1, 0.1]])
        ]
        return (other.distance(vertices[::5]).best < 0.05).mean()

    assert min(agreement(updated, afresh), agreement(afresh, updated)) > 0.97
    assert agreement(afresh, first) < 0.93


def test_splicing_a_sheet_into_itself_leaves_no_seam():
    box = trimesh.creation.box((2, 2, 1))
    vertices, faces = trimesh.remesh.subdivide_to_size(box.vertices, box.faces, 0.1)
    box = trimesh.Trimesh(vertices, faces)
    mesh = Mesh(np.float32(box.vertices), np.int32(box.faces), np.zeros(len(box.vertices), "f4"))
    ones = np.ones((8, 8, 4), np.float16)
    old = Estimate(mesh, (), Volume(np.full(3, 0.025), 0.05, ones, ones, ones > 0), 0.05)
    lifted = replace(
        mesh, vertices=mesh.vertices + np.float32(0.002), confidence=mesh.confidence + 1
    )
    new = Estimate(lifted, (), Volume(np.full(3, 0.225), 0.05, 2 * ones, ones, ones > 0), 0.05)
    away = Columns.distances_from(np.array([[0.45, 0.45, 0]]), 0.05, 2, 4)
    both = spliced(old, new, replace(away, values=away.values <= 3))
    assert len(both.best.faces) == len(faces) and not len(boundary_edges(both.best.faces)[0])
    assert 0 < both.best.confidence.mean() < 0.1
    queries = np.array([[0.125, 0.125, 0.125], [0.425, 0.425, 0.325], [0.575, 0.225, 0.325]])
    volume = both.volume
    np.testing.assert_allclose(volume.at(np.float32(volume.surface), queries), [1, 2, 0], atol=1e-5)


def test_a_saved_map_carries_on_as_if_it_had_never_stopped(tmp_path):
    live = mapped(look(4.5, CRATE), look(4.2))
    live.save(path := tmp_path / "new/corridor.map")
    opened = Map.open(path)
    for each in (live, opened):
        each.add(look(4.7))
    for name in ("points", "colors", "sensors", "source"):
        assert np.array_equal(getattr(opened.scan(), name), getattr(live.scan(), name))
    assert gap_to(TOP, opened) > 0.25
    with pytest.raises(InputError, match="overwrite"):
        live.save(path)
    live.save(path, overwrite=True)
    assert Map.open(path).scan().source.frames == 3


def test_a_version_1_map_opens():
    scan = Map.open(Path(__file__).parents[1] / "stored/map_version_1/floor.map").scan()
    assert scan.source.frames == 2 and np.abs(scan.points[:, 2]).max() < 1e-6
    assert len(scan.points) == 100 and (scan.colors == [200, 30, 10]).all()
    assert KDTree([[0, 0, 1], [0.2, 0, 1]]).query(scan.sensors)[0].max() < 1e-6


def test_a_damaged_or_newer_file_is_refused(tmp_path):
    mapped(look(1)).save(path := tmp_path / "a.map")
    whole = path.read_bytes()
    arrays = safetensors.numpy.load(zstandard.decompress(whole))
    newer = json.dumps(json.loads(arrays["header"].tobytes()) | {"format_version": 99}).encode()
    for change, cause in (
        ({"header": np.frombuffer(newer, np.uint8)}, "format version 99"),
        ({"cells.keys": arrays["cells.keys"][1:]}, "damaged"),
        ({"keyframe.1.axes": np.eye(2)}, "damaged"),
        ({"origin": np.full(3, np.nan)}, "damaged"),
    ):
        path.write_bytes(zstandard.compress(safetensors.numpy.save(arrays | change)))
        with pytest.raises(InputError, match=cause):
            Map.open(path)
    path.write_bytes(whole[:-9])
    for other in (
        path,
        tmp_path / "missing",
        Path(__file__).parents[1] / "stored/version_1/result.amodal",
    ):
        with pytest.raises(InputError, match=other.name):
            Map.open(other)


def test_a_refused_scan_leaves_the_map_as_it_was():
    with pytest.raises(InputError, match="empty"):
        Map().complete()
    with pytest.raises(InputError, match="cell"):
        Map(cell=0)
    good = replace(look(1), source=Source(units=1.0))
    live = mapped(good)
    before = live.scan()
    for scan, cause in (
        (good.points, "seen from"),
        (replace(good, source=Source(units=0.001)), "different units"),
        (Scan(good.points + 1e6, sensors=good.sensors + 1e6), "one frame"),
        (Scan(good.points, sensors=good.points), "from their sensor"),
    ):
        with pytest.raises(InputError, match=cause):
            live.add(scan)
    assert np.array_equal(live.scan().points, before.points) and live.scan().source == before.source
