import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from amodal.scan import Scan, as_scan, read


def grid_faces(height, width):
    pixels = np.arange(height * width).reshape(height, width)
    a, b, c, d = (
        part.ravel()
        for part in (pixels[:-1, :-1], pixels[:-1, 1:], pixels[1:, :-1], pixels[1:, 1:])
    )
    return np.concatenate([np.column_stack([a, c, b]), np.column_stack([b, c, d])])


def unprojected(camera, depth):
    fx, fy, cx, cy = camera.intrinsics
    rows, columns = np.indices(depth.shape)
    return np.dstack([(columns - cx) / fx * depth, (rows - cy) / fy * depth, depth]).reshape(-1, 3)


def area(mesh):
    return trimesh.triangles.area(mesh.points[mesh.faces]).sum()


def area_in_the_air(mesh, surface):
    triangles = mesh.points[mesh.faces]
    far = KDTree(surface).query(triangles.mean(axis=1))[0] > 0.08
    return trimesh.triangles.area(triangles[far]).sum()


@pytest.mark.parametrize("frame", ["camera", "world"])
@pytest.mark.parametrize("missing", ["none", "at the camera", "at the origin"])
@pytest.mark.parametrize("noise", [0, 0.004])
def test_a_meshed_depth_image_loses_its_bridges(camera, room, frame, missing, noise):
    pose, rng = camera.pose(), np.random.default_rng(0)
    depth = camera.depth(pose) * rng.normal(1, noise, (120, 160))
    holes = np.zeros(depth.shape, bool)
    if missing != "none":
        holes[20:30, 100:130] = holes[rng.integers(120, size=40), rng.integers(160, size=40)] = True
    points, surface = (
        unprojected(camera, np.where(holes, 0, depth)),
        room(ceiling=True, density=2000),
    )
    if frame == "world":
        points = points @ pose[:3, :3].T + pose[:3, 3]
    else:
        surface = (surface - pose[:3, 3]) @ pose[:3, :3]
    if missing == "at the origin":
        points[holes.ravel()] = 0
    given = Scan(points, faces=grid_faces(120, 160))
    mesh = as_scan(given)
    assert area_in_the_air(given, surface) > 3 and area_in_the_air(mesh, surface) < 0.1
    assert len(mesh.faces) > 0.94 * len(given.faces)
    assert mesh.source.notes[0].startswith(f"{len(given.faces) - len(mesh.faces):,} triangles")
    assert len(as_scan(mesh).source.notes) == 1


@pytest.mark.parametrize("suffix", ["ply", "stl", "glb"])
def test_holes_in_a_wall_do_not_reach_to_the_camera(camera, tmp_path, suffix):
    depth = np.full((120, 160), 2.0)
    depth[50:60, 70:80] = 0
    mesh = trimesh.Trimesh(unprojected(camera, depth), grid_faces(120, 160), process=False)
    mesh.export(path := tmp_path / f"wall.{suffix}")
    scan = read(path)
    assert scan.points[:, 2].min() == 2
    assert area(scan) == pytest.approx(0.02**2 * (159 * 119 - 11 * 11 + 1))


def test_a_floor_at_a_grazing_angle_stays(camera):
    rows = np.indices((120, 160))[0] - camera.intrinsics[3]
    depth = 0.4 * camera.intrinsics[1] / np.maximum(rows, 8)  # 0.4 m over a floor, to a wall at 5 m
    given = Scan(unprojected(camera, depth), faces=grid_faces(120, 160))
    mesh = as_scan(given)
    near = [(scan.points[scan.faces, 2].max(axis=1) < 4.9).sum() for scan in (given, mesh)]
    assert near[0] == near[1] > 10_000


def test_steps_in_a_fine_images_depth_are_no_jumps():
    rows, columns = (np.indices((200, 200)) - 100) / 600
    depth = (2 + rows + columns) // 0.02 * 0.02
    points = np.dstack([columns * depth, rows * depth, depth]).reshape(-1, 3)
    assert not as_scan(Scan(points, faces=grid_faces(200, 200))).source.notes


def terrain_with_cliffs():
    rows, columns = np.indices((60, 60))
    heights = 3.0 * ((abs(rows - 30) < 10) & (abs(columns - 25) < 12))
    points = np.column_stack([0.1 * columns.ravel(), 0.1 * rows.ravel(), heights.ravel()])
    return trimesh.Trimesh(points, grid_faces(60, 60), process=False)


def turned(profile):
    return trimesh.creation.revolve(np.array(profile), sections=128)


SIDE = [(1, z) for z in np.linspace(1, 2, 20)]
DOME = [(np.sin(a), np.cos(a)) for a in np.linspace(0.7, 0.3, 12)]
MODELS = {
    "vase": turned([(0, 0), *np.subtract(SIDE, (0, 1))]),
    "funnel": turned([(0, 0), *SIDE]),
    "sector": turned([(0, 0), *DOME, (0, 1)]),
    "pipe": trimesh.creation.annulus(0.1, 0.11, 5, sections=64),
    "capsule": trimesh.creation.capsule(4, 0.2),
    "terrain": terrain_with_cliffs(),
    "terrain over the origin": terrain_with_cliffs().apply_translation((-3, -3, 2)),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_keeps_its_long_triangles(name):
    scan = as_scan(MODELS[name])
    assert len(scan.faces) == len(MODELS[name].faces) and not scan.source.notes
