import io
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from amodal import InputError
from amodal.result.finishing.colors import RAMP
from amodal.view.cubes import cubes
from amodal.view.display import Display, Selection
from amodal.view.marks import marks_of


def read(content, format="glb"):
    return trimesh.load_mesh(io.BytesIO(content), format, process=False)


def test_the_export_is_what_is_shown_in_the_scans_frame(known_room):
    display, selection = Display(known_room()), Selection(completion=2, least_confidence=0.5)
    shown, exported = read(display.mesh(selection)), read(display.export(selection, "ply"), "ply")
    levelled = known_room().record.scan.frame.to_level(exported.vertices)
    assert np.allclose(levelled, shown.vertices, atol=1e-4)
    assert shown.bounds[1, 0] <= 2.5 and shown.bounds[1, 2] < 2.4  # doubt and ceiling are gone
    assert display.mesh(Selection(least_confidence=1)) is None
    whole = read(display.export(Selection(cut=None), "ply"), "ply")
    assert np.allclose(whole.vertices, known_room().best.vertices, atol=0.01)


def test_the_walls_that_are_cut_are_those_nearest_the_camera(known_room):
    display = Display(known_room())
    for turns in range(4):
        vertices = read(display.mesh(Selection(cut=turns))).vertices
        azimuth = np.radians(display.viewpoint.azimuth + 90 * turns)
        standing = vertices[vertices[:, 2] > 1, :2].mean(axis=0) - [2, 1.5]
        assert standing @ [np.cos(azimuth), np.sin(azimuth)] < -0.3


def test_each_colouring_has_its_own_colours(known_room):
    def colors(coloring):
        shape = read(Display(known_room()).export(Selection(coloring=coloring), "ply"), "ply")
        return {tuple(color) for color in shape.visual.vertex_colors[:, :3].tolist()}

    assert colors("Seen or guessed") == {(220, 215, 205), (64, 148, 250)}
    assert colors("Scan colours") == {(30, 160, 60)}
    assert len(colors("Confidence") - colors("Seen or guessed")) == 2


def test_only_what_samples_disagree_on_is_dark(known_room):
    selection = Selection(coloring="Where samples differ", least_confidence=0.1)
    shape = read(Display(known_room()).export(selection, "ply"), "ply")
    x, y, z = known_room().record.scan.frame.to_level(shape.vertices).T
    colors, crate = shape.visual.vertex_colors[:, :3], (abs(x - 3.5) < 0.31) & (abs(y - 0.5) < 0.31)
    assert (abs(colors[~crate] - RAMP[-1]) <= 1).all()
    assert (colors[crate & (abs(z - 0.6) < 0.01), 1] < RAMP[2, 1]).all()


def test_an_arrow_ends_on_guessed_surface_ahead_of_its_view(known_room):
    views, frame = known_room().next_views(), known_room().record.scan.frame
    away = replace(views[0], position=frame.to_scan([-1, 1, 1]), direction=-frame.rotation[0])
    *marks, idle = marks_of([*views, away], known_room(), known_room().record.estimate.best)
    targets = np.array([mark.target for mark in marks])
    assert (known_room().distance(frame.to_scan(targets)).best < 1).all()
    assert not known_room().support.sees(targets).any()
    for view, target in zip(views, frame.to_scan(targets), strict=True):
        assert (ray := target - view.position) @ view.direction > 0.6 * np.linalg.norm(ray)
    assert idle.target[0] < -1.5 and np.allclose(idle.target[1:], 1)


def test_a_large_result_is_lightened_for_display_only(known_room, monkeypatch):
    monkeypatch.setattr("amodal.view.display.MOST_FACES", 4000)
    monkeypatch.setattr("amodal.view.display.MOST_POINTS", 500)
    display, everything = Display(known_room()), Selection(cut=None)
    light = read(display.mesh(everything))
    assert display.lightened and 1000 < len(light.faces) <= 4000
    assert light.extents == pytest.approx([4, 3, 2.5], abs=0.05)
    assert len(display.scan(everything)[0]) == 500
    assert len(read(display.step(everything, 1)).faces) < 2 * 4000
    assert len(read(display.export(everything, "ply"), "ply").faces) == len(known_room().best.faces)
    close = read(display.mesh(Selection(cut=None, close_up=(0, 0))))
    assert close.bounds[1, 0] < 2.5 and close.edges_unique_length.max() <= 0.2


def test_voxels_show_only_their_open_sides():
    vertices, faces, voxel = cubes(np.array([[1, 1, 1], [1.5, 1, 1]]), 0.5, most=10)
    shape = trimesh.Trimesh(vertices, faces)
    assert len(faces) == 20 and shape.is_volume and shape.volume == pytest.approx(0.25)
    assert vertices[voxel == 1, 0].min() == 1.25


def test_a_missing_extra_is_named(known_room, monkeypatch):
    monkeypatch.setitem(sys.modules, "viser", None)
    with pytest.raises(InputError, match=r"amodal\[view\]"):
        known_room().show()
