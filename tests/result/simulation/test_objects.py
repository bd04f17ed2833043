from dataclasses import replace

import numpy as np
import pytest
import trimesh

from amodal import Result
from amodal.geometry.meshes.mesh import keep_vertices
from amodal.result.objects.outline import Outline
from amodal.result.objects.winding import winding_number


def levelled(study, surface):
    """As a reader would have it, with the vertices welded that share a place."""
    return trimesh.Trimesh(study.frame.to_level(surface.vertices), surface.faces)


def test_what_stands_is_found_largest_first(study):
    shapes = [levelled(study, thing.best) for thing in study.result.objects()]
    on_floor = np.array([[1, 1, 0], [1, 1, 1]])
    truths = study.crate, study.top * on_floor, study.seat * on_floor, study.can
    assert len(shapes) == 4  # and so neither the cupboard nor a wall
    for shape, truth in zip(shapes, truths, strict=True):
        assert shape.bounds == pytest.approx(truth, abs=0.02)
    assert shapes[0].volume > 0.7 * np.ptp(study.crate, axis=0).prod()  # though it has no back
    assert not shapes[1].contains([[0.95, 0.85, 0.4]])[0]  # under the table


def test_each_is_closed_with_its_weight_over_a_flat_base(study):
    for thing in study.result.objects():
        for surface in (thing.best, *thing.samples):
            shape = levelled(study, surface)
            assert shape.is_volume and len(surface.confidence) == len(surface.vertices)
            feet = shape.vertices[shape.vertices[:, 2] < shape.bounds[0, 2] + 1e-5, :2]
            towards = feet - shape.center_mass[:2]
            bearings = np.sort(np.arctan2(*towards.T))
            assert np.diff(bearings, append=bearings[0] + 2 * np.pi).max() < np.pi - 0.05


def test_a_leg_that_was_added_has_no_confidence(study):
    stool = study.result.objects()[2].best
    _, y, z = study.frame.to_level(stool.vertices).T
    added = (y > 1.65) & (z < 0.3)
    assert added.any() and not stool.confidence[added].any()


def test_samples_are_cut_from_their_own_completion(study):
    crate = study.result.objects()[0]
    [deeper] = crate.samples
    gain = levelled(study, deeper).extents - levelled(study, crate.best).extents
    assert gain == pytest.approx([0, 0.15, 0], abs=0.02)


def test_an_object_that_a_sample_lacks_keeps_its_best_guess(study):
    record = study.result.record
    [sample] = record.estimate.samples
    emptied = keep_vertices(sample, sample.vertices[:, 0] > 1.6)
    result = Result(replace(record, estimate=replace(record.estimate, samples=(emptied,))))
    can = result.objects()[3]
    assert np.array_equal(can.samples[0].vertices, can.best.vertices)


def test_a_lone_object_stands_on_its_lowest_point(ball):
    [thing] = ball().objects()
    assert thing.best.to_trimesh().extents == pytest.approx(1, abs=0.03)


def test_a_bare_floor_has_none(study):
    record = study.result.record
    floor = keep_vertices(record.estimate.best, record.estimate.best.vertices[:, 2] == 0)
    estimate = replace(record.estimate, best=floor, samples=())
    assert Result(replace(record, estimate=estimate)).objects() == []


def test_the_winding_number_is_the_share_of_the_view_that_the_surface_fills():
    shape = trimesh.creation.icosphere(4)
    kept = shape.triangles_center[:, 0] < 0.6
    points, areas = shape.triangles_center[kept], shape.triangles_cross[kept] / 2
    queries = np.outer([-1.3, -0.6, 0, 0.6, 1.0], [1, 0, 0])
    offsets = points - queries[:, None]
    plain = ((offsets * areas).sum(2) / np.linalg.norm(offsets, axis=2) ** 3).sum(1) / (4 * np.pi)
    assert winding_number(points, areas, 0.1)(queries) == pytest.approx(plain, abs=0.07)


def test_a_narrow_bridge_is_a_web_only_if_it_was_not_measured():
    x, y = np.mgrid[0:40:0.5, -8:8:0.5].reshape(2, -1)
    bridge = (np.abs(x - 20) < 6) & (np.abs(y) < 1)
    kept = bridge | (np.abs(x - 20) >= 6)
    outline, bridge = Outline(np.c_[x, y][kept], 1.0), bridge[kept]
    webs = outline.webs(np.ones(len(bridge)), 1.0 * ~bridge)
    assert webs[bridge].mean() > 0.6 and not webs[~bridge].any()
    assert not outline.webs(np.ones(len(bridge)), np.ones(len(bridge))).any()
