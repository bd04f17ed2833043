"""Finer levels: where they run, and how they are joined to the coarse surface."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal.cgca.refinement import regions
from amodal.cgca.refinement.joining import with_patches
from amodal.cgca.refinement.regions import Region, find_regions
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.bvh import BVH
from amodal.geometry.meshes.mesh import Mesh
from amodal.scenes.scanning.scanners import range_find

VOXEL, EYE = 0.05, np.array([0, -0.6, 0.6])
CUP = 0.045  # its radius; it is 0.1 high


def board(height=lambda x, y: 0 * x, size=0.6, cell=VOXEL / 2):
    """A stand-in for a learned mesh: a grid that faces up."""
    count = round(size / cell) + 1
    x, y = np.meshgrid(*[np.linspace(-size / 2, size / 2, count)] * 2, indexing="ij")
    corner = np.arange(count**2).reshape(count, count)[:-1, :-1].reshape(-1, 1)
    faces = corner + np.array([0, count, count + 1, 0, count + 1, 1])
    vertices = np.stack([x, y, height(x, y)], axis=-1).reshape(-1, 3).astype(np.float32)
    return Mesh(vertices, faces.reshape(-1, 3).astype(np.int32), np.full(count**2, 0.5, "f"))


def estimate_of(best, *samples):
    return Estimate(best, samples, Volume(np.zeros(3), VOXEL, None, None, np.ones(1)), VOXEL / 2)


def look(soup, noise=0.0005, pitch=0.003, reach=0.3):
    ticks = np.arange(-reach, reach, pitch)
    aims = np.stack(np.meshgrid(ticks, ticks, [0.0]), axis=-1).reshape(-1, 3) - EYE
    rays = aims / np.linalg.norm(aims, axis=1, keepdims=True)
    found = range_find(soup.astype(np.float32), EYE, rays, noise, np.random.default_rng(0))
    return found.points.astype(float)


def cup_on(table):
    wall = trimesh.creation.cylinder(CUP, segment=[[0, 0, 0], [0, 0, 0.1]], sections=64)
    return np.r_[wall.triangles[np.abs(wall.face_normals[:, 2]) < 0.5], table.vertices[table.faces]]


LUMP = board(lambda x, y: 0.1 * np.clip((0.08 - np.hypot(x, y)) / 0.03, 0, 1))


def test_a_cup_that_the_mesh_misses_gets_a_region_and_the_table_does_not():
    (region,) = find_regions(estimate_of(LUMP), look(cup_on(board())))
    assert region.fine <= 0.01
    assert region.contains(np.array([[0, -CUP, 0.05], [0, CUP, 0.09]])).all()
    assert not region.reads(np.array([[0.29, 0.29, 0], [-0.29, 0, 0], [0, 0, 1]])).any()


@pytest.mark.parametrize("scan", [{"noise": 0.008}, {"pitch": 0.03}])
def test_a_cup_that_is_scanned_badly_gets_none(scan):
    assert not find_regions(estimate_of(LUMP), look(cup_on(board()), **scan))


def test_past_the_budget_voxels_are_larger_and_then_there_are_none(monkeypatch):
    points = look(cup_on(board()))
    (free,) = find_regions(estimate_of(LUMP), points)
    monkeypatch.setattr(regions, "_BUDGET", free.cost / 2)
    (bound,) = find_regions(estimate_of(LUMP), points)
    assert bound.fine > free.fine and bound.cost <= free.cost / 2
    monkeypatch.setattr(regions, "_BUDGET", 0)
    assert not find_regions(estimate_of(LUMP), points)


def flaws():
    rng = np.random.default_rng(0)
    flat = np.c_[rng.uniform(-0.3, 0.3, (30_000, 2)), np.zeros(30_000)]
    x, y, _ = flat.T
    up = np.array([0, 0, 1])
    yield "clean", flat
    yield "noise", flat + rng.normal(0, 0.008, flat.shape)
    yield "ripples", flat + 0.012 * (np.sin(70 * x) * np.sin(90 * y))[:, None] * up
    yield "steps", flat + 0.05 * np.round(np.sin(20 * x) * np.sin(14 * y))[:, None] * up
    for slope in (0.1, 0.4, 1.0):  # depth steps across a wall that is seen at a slant
        depth = 0.025 * np.round(slope * x / 0.025)
        turn = trimesh.transformations.rotation_matrix(np.arctan(slope), [0, 1, 0])[:3, :3]
        stepped = np.c_[x, y, depth] @ turn.T
        yield f"slanted-steps-{slope}", stepped[np.abs(stepped[:, 0]) < 0.3]
    for noise in (0.001, 0.003):
        lines = np.c_[np.round((x - 0.6 * y) / 0.04) * 0.04 + 0.6 * y, y, 0 * x]
        yield f"scan-lines-{noise}", lines + rng.normal(0, noise, (len(x), 1)) * up
    yield "sparse", flat[:100] + 0.02 * up
    yield "few", flat[:10]


@pytest.mark.parametrize("points", [pytest.param(points, id=name) for name, points in flaws()])
def test_a_sensors_flaws_leave_a_flat_wall_alone(points):
    assert not find_regions(estimate_of(board()), points)


@pytest.mark.parametrize("seed", range(5))
def test_levels_join_with_no_crack_whatever_the_region(open_loops, seed):
    rng = np.random.default_rng(seed)
    mask = np.pad(rng.random((3, 3, 1)).repeat(2, 0).repeat(2, 1).repeat(4, 2) < 0.7, 1)
    region = Region(mask, rng.uniform(-0.02, 0.02, 3) - [0.2, 0.2, 0.15], VOXEL, 0.01)
    fine = board(lambda x, y: 0.004 * np.sin(90 * x), 0.5, 0.005)
    coarse = estimate_of(board(), board(lambda x, y: 0.01 + 0 * x))
    joined = with_patches(coarse, [(region, fine)], fine.vertices)
    for mesh in (joined.best, *joined.samples):
        assert open_loops(mesh) == 1
        from_above = trimesh.Trimesh(mesh.vertices * [1, 1, 0], mesh.faces, process=False)
        assert from_above.area == pytest.approx(0.6**2, rel=0.01)
        inside = fine.vertices[region.contains(fine.vertices)]
        assert np.median(KDTree(mesh.vertices).query(inside)[0]) == 0


def test_a_cup_on_a_wide_floor_is_round_and_open(open_loops):
    floor = board(size=3, cell=3)
    far = np.c_[np.random.default_rng(0).uniform(-1.5, 1.5, (8000, 2)), np.zeros(8000)]
    wall = np.c_[far[:3000, 0], np.full(3000, 1.5), (far[:3000, 1] + 1.5) / 3]
    points = np.r_[look(cup_on(floor)), far[np.abs(far).max(axis=1) > 0.3], wall]
    result = amodal.complete(amodal.Scan(points, sensors=EYE), "cgca", 0, units="m", up="+z")
    estimate, frame = result.record.estimate, result.record.scan.frame
    assert estimate.volume.spacing == VOXEL and "finer detail" in estimate.notes[0]
    mesh = Mesh(frame.to_scan(estimate.best.vertices), estimate.best.faces, None)
    cup = points[(points[:, 2] > 0.01) & (points[:, 1] < 1)]
    assert np.quantile(BVH(mesh).distance(cup), 0.9) < 0.002
    assert BVH(mesh).distance(np.array([[0, 0, 0.1]])) > 0.02  # no lid
    assert open_loops(estimate.best) <= 2


def test_the_stereo_mug_is_followed_and_its_wall_does_not_run_on(data):
    result = amodal.complete(amodal.read(data / "scans/stereo_table_mug.pcd"), samples=0)
    points, best = result.record.scan.points, result.record.estimate.best
    assert np.median(BVH(best).distance(points[::5])) < 0.002
    assert np.quantile(KDTree(points).query(best.vertices[::20])[0], 0.99) < 0.3
