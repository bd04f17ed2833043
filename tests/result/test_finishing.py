"""Colours, textures, lightness and `fill_only`, with a method that knows the answer."""

import json
import pickle
from dataclasses import replace

import laspy
import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import KDTree

import amodal
from amodal import InputError, Scan
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.boundaries import boundary_edges
from amodal.geometry.meshes.mesh import Mesh
from amodal.result.finishing.colors import confidence_colors
from amodal.result.surface import GUESS_COLOR, SEEN_COLOR

CELL = 0.02
FLOOR, WALL, STRIPE = (150, 100, 50), (40, 60, 200), (240, 240, 240)
MAP = np.array([500_000.0, 5_000_000.0, 300.0])


def corner(step):
    """A metre of floor along x, which turns up into a metre of wall at x = 0."""
    count = round(1 / step)
    along, y = np.indices((2 * count + 1, count + 1)).reshape(2, -1) / count
    vertices = np.c_[np.maximum(along - 1, 0), y, np.maximum(1 - along, 0)]
    first = np.flatnonzero((along < 2) & (y < 1))[:, None]
    faces = first + np.array([0, count + 1, count + 2, 0, count + 2, 1])
    return vertices, faces.reshape(-1, 3)


def true_colors(points):
    """The wall has stripes that are narrower than the mesh's cells."""
    on_wall = np.where((points[:, 1:2] + 0.002) % 0.032 < 0.016, WALL, STRIPE)
    return np.where(points[:, 2:] > 1e-6, on_wall, FLOOR).astype(np.uint8)


def hidden(points):
    """The floor at the wall's foot, whose nearest points are the wall's."""
    x, y, z = points.T
    return (z < 1e-6) & (x < 0.4) & (abs(y - 0.5) < 0.3)


def cloud(offset=0):
    points = corner(0.008)[0]
    points = points[~hidden(points)]
    return Scan(points + offset, true_colors(points))


@pytest.fixture
def complete(monkeypatch):
    def run(scan, offset=0, **options):
        def know(levelled, *, samples, **_):
            vertices, faces = corner(CELL)
            confidence = np.where(hidden(vertices), 0.3 + vertices[:, 0], 1).astype("f")
            vertices = levelled.frame.to_level(vertices + offset).astype("f")
            mesh, nothing = Mesh(vertices, faces.astype("i"), confidence), np.zeros((2, 2, 2), "e")
            volume = Volume(np.zeros(3), 1, nothing, nothing, nothing > 0)
            return Estimate(mesh, (mesh,) * samples, volume, CELL)

        monkeypatch.setattr("amodal.gpis.estimate", know)
        usual = {"samples": 1, "up": "+z", "units": "m"}
        return amodal.complete(scan, "gpis", **usual | options)

    return run


def test_a_hidden_floor_looks_like_the_floor(complete):
    best = complete(cloud(), simplify=0).best
    guessed = ~best.observed
    assert guessed.sum() > 400 and hidden(best.vertices[guessed]).all()
    assert np.abs(best.colors[guessed].astype(int) - FLOOR).max() < 8


def test_a_piece_that_touches_nothing_takes_the_nearest_colour(complete):
    record = complete(cloud(), simplify=0).record
    ball = trimesh.creation.icosphere(1, 0.03)
    vertices = record.scan.frame.to_level(ball.vertices + np.array([0.8, 0.5, 0.2])).astype("f")
    mesh = Mesh(vertices, np.int32(ball.faces), np.ones(len(vertices), "f"))
    best = amodal.Result(replace(record, estimate=replace(record.estimate, best=mesh))).best
    assert not best.observed.any() and (best.colors == FLOOR).all()


def test_other_colourings_leave_the_shape_alone(complete):
    natural, blue, trust = (
        complete(cloud(), colors=colors).best for colors in ("natural", "guessed", "confidence")
    )
    np.testing.assert_array_equal(blue.colors[blue.observed], natural.colors[natural.observed])
    assert (blue.colors[~blue.observed] == GUESS_COLOR).all()
    np.testing.assert_array_equal(trust.colors, confidence_colors(natural.confidence))
    assert natural.texture and not blue.texture and not trust.texture
    plain = complete(cloud().points).best
    assert (plain.colors == SEEN_COLOR).all() and not plain.texture


def test_a_light_mesh_tells_the_same_story(complete):
    light, full = (complete(cloud().points, simplify=error) for error in ("auto", 0))
    assert len(full.best.faces) == 10_000 > 6 * len(light.samples[0].faces)
    assert light.report["best"]["faces"] == len(light.best.faces)

    def means(surface):
        areas = surface.to_trimesh().area_faces
        return [
            areas @ a[surface.faces].mean(1) for a in (~surface.observed, 1 - surface.confidence)
        ]

    np.testing.assert_allclose(means(light.best), means(full.best), rtol=0.1)


def test_the_report_gives_the_scans_distances_to_the_mesh(complete):
    points = corner(0.01)[0]
    points = points[points[:, 0] > 0.1] + [0, 0, 0.003]
    gaps = complete(points).report["scan_to_mesh"]
    assert list(gaps.values()) == pytest.approx([0.003] * 4, abs=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"colors": "confidence", "simplify": 0.01}, {"fill_only": True}]
)
def test_a_loaded_result_is_finished_alike(complete, tmp_path, options):
    result = complete(cloud(), **options)
    result.save(tmp_path)
    loaded = amodal.load(tmp_path)
    assert options.items() <= loaded.report.items()
    for name in ("vertices", "faces", "confidence", "observed", "colors"):
        for other in (loaded.best, loaded.samples[0], pickle.loads(pickle.dumps(loaded.best))):
            np.testing.assert_array_equal(getattr(other, name), getattr(result.best, name))


@pytest.mark.parametrize("name", ["a room.obj", "room.glb"])
def test_a_texture_holds_detail_that_the_vertices_cannot(complete, tmp_path, name):
    result = complete(cloud())
    result.save(tmp_path / name)
    scene = trimesh.load_scene(tmp_path / name, process=False)
    (mesh,) = scene.geometry.values()
    material = mesh.visual.material
    image = np.array(getattr(material, "image", None) or material.baseColorTexture)
    points, face = trimesh.sample.sample_surface(mesh, 4000, seed=0)
    weights = trimesh.triangles.points_to_barycentric(mesh.triangles[face], points)
    u, v = np.einsum("nc,ncd->dn", weights, mesh.visual.uv[mesh.faces[face]])
    found = image[((1 - v) * image.shape[0]).astype(int), (u * image.shape[1]).astype(int)]
    right = np.abs(found.astype(int) - true_colors(points)).max(axis=1) < 30
    assert right[points[:, 2] > 0.02].mean() > 0.75 and right[points[:, 0] > 0.06].all()
    assert (b"\nvn " if name.endswith("obj") else b'"NORMAL"') in (tmp_path / name).read_bytes()


def test_an_objs_texture_is_listed_guarded_and_replaced(complete, tmp_path):
    result = complete(cloud())
    result.save(tmp_path, format="obj")
    files = json.loads((tmp_path / "report.json").read_text())["files"]
    assert sorted(files) == sorted(path.name for path in tmp_path.iterdir())
    assert Image.open(tmp_path / "sample_0.obj.jpg").size == result.best.texture.image.size
    (tmp_path / "mine.obj.jpg").touch()
    with pytest.raises(InputError, match=r"mine\.obj\.jpg: exists"):
        result.save(tmp_path / "mine.obj")
    result.save(tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.glob("*.obj*")] == ["mine.obj.jpg"]


def test_laz_keeps_the_points_that_a_light_mesh_drops(complete, tmp_path):
    complete(cloud()).save(tmp_path / "a.laz")
    assert len(laspy.read(tmp_path / "a.laz").points) == len(corner(CELL)[0])


def test_fill_only_leaves_a_cloud_as_it_is(complete, tmp_path):
    rng, scan = np.random.default_rng(0), cloud()
    points = np.vstack([scan.points + rng.normal(0, 1e-4, scan.points.shape), [9, 9, 9]])
    scan = Scan(points, true_colors(points), rng.normal(size=points.shape))
    result, count = complete(scan, fill_only=True, colors="guessed"), len(points)
    best = result.best
    assert best.observed[:count].all() and not best.observed[count:].any()
    assert hidden(best.vertices[count:]).all() and (best.colors[count:] == GUESS_COLOR).all()
    assert best.to_trimesh().area == pytest.approx(0.24, rel=0.1)
    assert (boundary_edges(best.faces)[0] < count).all()  # it ends on measured points
    for suffix in ("ply", "obj", "glb", "stl", "laz"):
        result.save(tmp_path / f"a.{suffix}")
    written = amodal.read(tmp_path / "a.ply")
    np.testing.assert_array_equal(written.points[:count], scan.points)
    np.testing.assert_array_equal(written.colors[:count], scan.colors)
    np.testing.assert_allclose(written.normals[:count], scan.normals, atol=1e-6)
    assert len(trimesh.load(tmp_path / "a.glb").geometry["measured"].vertices) == count
    assert np.flatnonzero(laspy.read(tmp_path / "a.laz").synthetic == 0).tolist() == [*range(count)]


@pytest.mark.parametrize("inside_out", [False, True])
@pytest.mark.parametrize("step", [0.007, 0.03, 0.1])
def test_fill_only_closes_a_meshs_holes_and_keeps_its_triangles(complete, step, inside_out):
    vertices, faces = corner(step)
    outline = len(boundary_edges(faces)[0])
    middles = vertices[faces].mean(axis=1)
    kept = ~hidden(middles) & (np.linalg.norm(middles - [0, 0.5, 0.6], axis=1) > 0.15)
    kept[KDTree(middles).query([0.7, 0.3, 0])[1]] = False  # a hole of one triangle
    faces = faces[kept, :: -1 if inside_out else 1]
    best = complete(Scan(vertices, faces=faces), fill_only=True).best
    np.testing.assert_array_equal(best.vertices[: len(vertices)], vertices)
    np.testing.assert_array_equal(best.faces[: len(faces)], faces)
    assert (~best.observed[best.faces[len(faces) :]]).any(axis=1).all()
    mesh = best.to_trimesh()
    assert len(boundary_edges(best.faces)[0]) == outline
    assert len(np.unique(mesh.edges, axis=0)) == len(mesh.edges)
    assert mesh.area == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize("is_mesh", [False, True])
def test_fill_only_adds_nothing_to_a_whole_scan(complete, tmp_path, is_mesh):
    vertices, faces = corner(0.01)
    result = complete(Scan(vertices, faces=faces if is_mesh else None), fill_only=True)
    assert len(result.best.vertices) == len(vertices)
    assert len(result.best.faces) == is_mesh * len(faces)
    for suffix in ("ply", "obj", "glb", "laz"):
        result.save(tmp_path / f"a.{suffix}")
        assert len(amodal.read(tmp_path / f"a.{suffix}").points) == len(vertices)


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 1), ("1.4", 7)])
def test_fill_only_keeps_every_field_of_a_survey(complete, tmp_path, version, point_format):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.offsets, header.scales = MAP, np.full(3, 0.001)
    survey = laspy.LasData(header)
    survey.x, survey.y, survey.z = cloud(MAP).points.T
    rows = np.arange(len(survey.x))
    survey.intensity, survey.gps_time, survey.classification = rows, rows / 7, 5 + rows % 3
    survey.write(tmp_path / "in.laz")
    complete(tmp_path / "in.laz", MAP, fill_only=True).save(tmp_path / "out")
    (tmp_path / "in.laz").unlink()
    amodal.load(tmp_path / "out").save(tmp_path / "filled.laz")
    filled = laspy.read(tmp_path / "filled.laz")
    for name in survey.point_format.dimension_names:
        np.testing.assert_array_equal(np.array(filled[name])[rows], np.array(survey[name]))
    added = np.array(filled.synthetic, bool)
    assert added.sum() == len(added) - len(rows) > 400
    assert hidden(filled.xyz[added] - MAP).all() and (filled.observed == ~added).all()


@pytest.mark.parametrize("options", [{"watertight": True}, {"max_faces": 100}])
def test_fill_only_refuses_what_would_change_the_input(options):
    with pytest.raises(InputError, match="fill-only leaves the input"):
        amodal.complete("missing.ply", fill_only=True, **options)
