"""A guard on the shipped weights and all that runs them: seeded scenes keep their scores."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import amodal
from amodal.scenes import Library, SceneSettings, draw_scene

SETTINGS = SceneSettings(ceilings=0, generated=1)


@pytest.fixture(scope="module")
def library():
    return Library.build([], 50, seed=123)


def verdicts(scene):
    """Hidden furniture found; added points right, and their confidence; errors where seen."""
    unit = 0.05 * scene.voxel_scale
    best = amodal.complete(scene.scan, "cgca", 0, units="m", up="+z", tolerance=unit).best
    mesh = best.to_trimesh()
    points, faces = trimesh.sample.sample_surface(mesh, int(5 * mesh.area / unit**2), seed=0)
    scan, (errors, nearest) = KDTree(scene.scan), KDTree(scene.points).query(points)
    furniture = scene.points[scene.furniture][::3]
    hidden = furniture[scan.query(furniture)[0] > 1.5 * unit]
    gaps = scan.query(points)[0]
    added = (gaps > 1.5 * unit) & (scene.furniture[nearest] | (errors > unit))
    if scene.kind == "tabletop":  # a table that goes on is not judged
        added &= points[:, 2] > np.median(scene.points[~scene.furniture, 2]) + 3 * unit
    seen = np.flatnonzero(gaps < unit / 2)[::10]
    feet = trimesh.triangles.closest_point(
        scene.triangles[scene.faces[nearest[seen]]], points[seen]
    )
    return (
        KDTree(points).query(hidden)[0] < unit,
        errors[added] < unit,
        best.confidence[best.faces[faces[added]]].mean(1),
        np.linalg.norm(feet - points[seen], axis=1) / unit,
    )


# Each limit lies a little past today's figure. The last is for mean confidence less precision.
@pytest.mark.parametrize(
    ("kind", "count", "least_f", "most_error", "most_bias"),
    [
        ("holes", 2, 0.82, 0.08, 0.11),
        ("object", 6, 0.81, 0.105, 0.21),
        ("part", 8, 0.57, 0.085, 0.19),
        ("tabletop", 3, 0.41, 0.18, 0.24),
    ],
)
def test_accuracy_and_calibration_have_not_slipped(
    library, kind, count, least_f, most_error, most_bias
):
    rng = np.random.default_rng(7)
    scenes = [verdicts(draw_scene(library, rng, SETTINGS, kind)) for _ in range(count)]
    found, right, confidence, errors = (
        np.concatenate(column) for column in zip(*scenes, strict=True)
    )
    recall, precision = found.mean(), right.mean()
    assert 2 * recall * precision / (recall + precision) > least_f
    assert errors.mean() < most_error  # in voxels
    assert confidence.mean() == pytest.approx(precision, abs=most_bias)
