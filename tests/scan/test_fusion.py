"""Frames of a box room, whose truth is known exactly."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal import Scan
from amodal.geometry.voxel_keys import keys_of
from amodal.scan import limits
from amodal.scan.fusion.cells import OFFSET, WEIGHT
from amodal.scan.fusion.fusion import Fusion
from amodal.scan.fusion.keyframes import KEPT
from amodal.scenes.raster import cast

FLOOR, LEG = [[-0.8, -0.8, -0.1], [0.8, 0.8, 0]], [[0.2, 0.1, 0], [0.212, 0.112, 0.5]]
BOARD, PERSON = [[-0.4, 0, 0], [0, 0.02, 0.5]], [[0.1, -0.45, 0], [0.3, -0.25, 0.7]]
ROOM = [[-1.6, -1.6, -0.01], [1.6, 1.6, 2]]  # a ray that meets nothing says nothing
PIXELS = np.stack(np.meshgrid(*[np.linspace(-0.45, 0.45, 120)] * 2, [1]), -1).reshape(-1, 3)


def frame(angle, *boxes, noise=0.0, drift=0.0, seed=0, distance=1.2):
    rng, level = np.random.default_rng(seed), np.array([np.cos(angle), np.sin(angle), 0])
    eye, ahead = distance * (level + np.array([0, 0, 0.9])), -0.8 * level - [0, 0, 0.6]
    right = np.cross(ahead, [0, 0, 1]) / 0.8
    rays = PIXELS @ np.array([right, np.cross(ahead, right), ahead])
    triangles = np.vstack([trimesh.creation.box(bounds=box).triangles for box in (FLOOR, *boxes)])
    depth = cast(triangles, eye, rays)[0] + rng.normal(0, noise, len(rays))
    eye = eye + rng.normal(0, drift, 3)
    return Scan(eye + (rays * depth[:, None])[np.isfinite(depth)], sensors=eye)


def orbit(count, *boxes, **faults):
    return [frame(2 * np.pi * at / count, *boxes, seed=at, **faults) for at in range(count)]


def on(box, points, margin=0.02):
    """Away from the floor."""
    near = (np.abs(points - np.mean(box, axis=0)) < np.ptp(box, axis=0) / 2 + margin).all(axis=1)
    return points[near & (points[:, 2] > 0.1)]


def test_cells_hold_the_weighted_means_of_their_readings():
    points = np.random.default_rng(0).normal([3, -2, 1], 0.03, (150, 3))  # too few for normals
    fusion, eyes = Fusion(0.05, 0.05), np.array([[3, -2, 2], [3, 1, 1.0]])
    for half, eye in zip(np.split(points, 2), eyes, strict=True):
        fusion.add(Scan(half, sensors=eye))
    cells = (points - fusion.origin) / 0.05
    weights = 1 / np.square(points - np.repeat(eyes, 75, axis=0)).sum(axis=1)
    assert sorted(fusion.cells.keys) == sorted(set(keys_of(cells)))
    for key, sums in zip(fusion.cells.keys, fusion.cells.sums, strict=True):
        own = keys_of(cells) == key
        mean = np.average(cells[own] % 1, axis=0, weights=weights[own])
        np.testing.assert_allclose(sums[OFFSET:WEIGHT] / sums[WEIGHT], mean, atol=0.02)


def test_more_frames_make_a_noisy_floor_flatter_and_not_thicker():
    errors, counts = [], []
    for count in (3, 12, 48):
        points = amodal.merge(orbit(count, noise=0.008, drift=0.005)).points
        heights = points[(np.abs(points[:, :2]) < 0.4).all(axis=1), 2]
        errors.append(heights.std())
        counts.append(len(heights))
    piled = np.vstack([each.points for each in orbit(12, noise=0.008, drift=0.005)])[:, 2].std()
    assert piled > errors[0] > errors[1] > errors[2] and errors[2] < piled / 4
    assert max(counts) < 2.2 * 80**2


def test_a_near_view_outweighs_a_far_one():
    near, far = frame(0, distance=0.7), frame(0, distance=1.4)
    points = amodal.merge([near, replace(far, points=far.points + np.array([0, 0, 0.012]))]).points
    assert np.median(points[(np.abs(points[:, :2]) < 0.2).all(axis=1), 2]) < 0.002


def test_a_thin_leg_and_both_faces_of_a_thin_board_stay():
    points = amodal.merge(orbit(24, LEG, BOARD, noise=0.002, drift=0.002)).points
    heights = np.linspace(0.12, 0.48, 20)
    axis = np.c_[np.full(20, 0.206), np.full(20, 0.106), heights]
    assert KDTree(points).query(axis)[0].max() < 0.015
    across = on([[-0.35, 0, 0], [-0.05, 0.02, 0.4]], points)[:, 1]
    assert (np.abs(across) < 0.004).mean() > 0.35 and (np.abs(across - 0.02) < 0.004).mean() > 0.35


def test_the_back_of_a_board_stays_though_it_was_seen_far_less():
    back = frame(np.pi / 2, BOARD, distance=1.4)
    points = amodal.merge([*[frame(-np.pi / 2, BOARD, distance=0.6)] * 10, back]).points
    face = on([[-0.35, 0.02, 0], [-0.05, 0.02, 0.4]], back.points)
    assert np.median(KDTree(points).query(face)[0]) < 0.005


def test_a_small_thing_seen_from_afar_keeps_its_detail():
    sheet = np.random.default_rng(0).uniform(0, [0.1, 0.1, 0], (20_000, 3))
    merged = amodal.merge(
        [Scan(sheet[::2], sensors=[0, 0, 2]), Scan(sheet[1::2], sensors=[1, 0, 2])]
    )
    assert KDTree(merged.points).query(sheet)[0].max() < 0.002


@pytest.mark.parametrize(("when", "moving"), [(0, True), (10, True), (5, False), (10, False)])
def test_someone_who_walked_by_is_gone_whenever_it_was(when, moving):
    frames = [
        frame(moving * at / 2, ROOM, *[PERSON] * (at - when in (0, 1)), BOARD, noise=0.002, seed=at)
        for at in range(12)
    ]
    merged = amodal.merge(frames)
    assert len(on(PERSON, merged.points)) < 0.02 * len(on(PERSON, frames[when].points))
    assert len(on(BOARD, merged.points)) > 100 and "contradict" in merged.source.notes[-1]


def test_one_view_does_not_outvote_another():
    first = frame(0, ROOM, PERSON)
    merged = amodal.merge([first, frame(1, ROOM)])
    assert KDTree(merged.points).query(on(PERSON, first.points))[0].max() < 0.01 * 3**0.5


def test_every_viewpoint_keeps_rays_and_colours_come_from_the_frames_that_have_them():
    frames = orbit(6)
    frames[0] = replace(frames[0], colors=np.tile([200, 0, 0], (len(frames[0].points), 1)))
    merged = amodal.merge(frames)
    gaps, owners = KDTree([each.sensors for each in frames]).query(merged.sensors)
    assert gaps.max() < 1e-6 and np.bincount(owners).min() > len(owners) / 12
    assert np.unique(merged.colors, axis=0).tolist() == [[160, 160, 160], [200, 0, 0]]


@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (1, [5e5, 5.4e6, 300])])
def test_units_and_map_coordinates_change_little(scale, shift):
    frames = orbit(4, BOARD)
    moved = (Scan(scale * f.points + shift, sensors=scale * f.sensors + shift) for f in frames)
    here, there = amodal.merge(frames).points, (amodal.merge(moved).points - shift) / scale
    assert KDTree(here).query(there)[0].max() < 0.01 and 0.9 < len(here) / len(there) < 1.1


def test_memory_follows_the_scene(monkeypatch):
    fusion, view = Fusion(), frame(0, BOARD)
    fusion.add(view)
    cells = len(fusion.cells)
    for _ in range(320):
        fusion.add(view)
    assert len(fusion.cells) == cells and len(list(fusion.keyframes)) == KEPT
    monkeypatch.setattr(limits, "FUSED_CELLS", cells // 2)
    fusion.add(view)
    assert len(fusion.cells) <= cells // 2
    assert KDTree(fusion.fused().points).query(view.points)[0].max() < 1.8 * fusion.cell


def test_a_fused_scan_does_not_vote_again():
    once = amodal.merge(orbit(12, LEG))
    twice = amodal.merge([once, once])
    assert KDTree(twice.points).query(once.points)[0].max() < 0.02


def test_what_has_no_sensor_is_kept_and_what_is_absurdly_far_is_counted():
    first, second = orbit(2)
    sensors = np.tile(first.sensors, (len(first.points), 1))
    sensors[:5] = np.nan
    stray = Scan(np.vstack([second.points, [1e30, 0, 0]]), sensors=second.sensors)
    merged = amodal.merge([replace(first, sensors=sensors), stray])
    np.testing.assert_array_equal(merged.points[np.isnan(merged.sensors[:, 0])], first.points[:5])
    assert merged.source.notes[-1].startswith("1 readings far")
    with pytest.raises(amodal.InputError, match="in one frame"):
        amodal.merge([first, Scan(second.points + 1e5, sensors=second.sensors + 1e5)])
