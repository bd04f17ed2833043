import errno
import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import amodal
from amodal import InputError
from amodal.result import archive, staging

FILES = {"completed.ply", "preview.png", "report.json", "result.amodal"}


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def test_load_brings_back_the_whole_result(ball, tmp_path):
    offset = np.array([5e8, 5e9, 0])
    crs = ((34735, bytes(range(256))),)
    saved = ball(offset, 0.001, "+y", sensor=offset + np.array([3000, 0, 0]), crs=crs)
    saved.save(tmp_path / "deep" / "out")
    loaded = amodal.load(tmp_path / "deep" / "out")
    for a, b in zip((saved.best, *saved.samples), (loaded.best, *loaded.samples), strict=True):
        for name in vars(a):
            np.testing.assert_array_equal(getattr(b, name), getattr(a, name), strict=True)
    places = offset + np.random.default_rng(0).uniform(-900, 900, (2000, 3))
    np.testing.assert_array_equal(loaded.probability(places), saved.probability(places))
    np.testing.assert_array_equal(loaded.state(places), saved.state(places))
    assert (loaded.report, loaded.record.crs) == (saved.report, crs)
    loaded.save(tmp_path / "again")
    assert contents(tmp_path / "again") == contents(tmp_path / "deep" / "out")


def test_a_folder_holds_what_its_report_lists(ball, tmp_path):
    ball().save(tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["format_version"] == 1
    assert set(report["files"]) == FILES | {"sample_0.ply", "sample_1.ply"}
    assert set(report["files"]) == {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:],
        lambda data: pickle.dumps({}),
    ],
)
def test_a_damaged_file_is_named(ball, tmp_path, spoil):
    ball().save(tmp_path)
    path = tmp_path / "result.amodal"
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=r"result\.amodal: is damaged"):
        amodal.load(path)


def test_missing_newer_and_oversized_files_are_refused(ball, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"holds no result\.amodal"):
        amodal.load(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 2)
        ball().save(tmp_path)
    with pytest.raises(InputError, match="format version 2"):
        amodal.load(tmp_path)
    monkeypatch.setattr(archive, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="does not unpack to at most"):
        amodal.load(tmp_path)


@pytest.mark.parametrize("name", ["out", "ball.glb"])
def test_nothing_is_replaced_unless_asked(ball, tmp_path, name):
    ball().save(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        ball((1, 0, 0)).save(tmp_path / name)
    assert contents(tmp_path) == before
    ball((1, 0, 0)).save(tmp_path / name, overwrite=True)
    assert contents(tmp_path) != before
    assert contents(tmp_path).keys() == before.keys()


def test_overwriting_removes_stale_meshes_and_nothing_else(ball, tmp_path):
    ball(samples=3).save(tmp_path, format="obj")
    own = {"notes.txt", "sample_7.obj", "completed.stl"}
    for name in own:
        (tmp_path / name).write_text("mine")
    report = json.loads((tmp_path / "report.json").read_text())
    (tmp_path / "report.json").write_text(json.dumps({"files": [*report["files"], "notes.txt"]}))
    ball(samples=1).save(tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == FILES | own | {"sample_0.ply"}


def test_stale_samples_go_even_when_the_report_is_lost(ball, tmp_path):
    ball().save(tmp_path)
    (tmp_path / "report.json").unlink()
    ball(samples=0).save(tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == FILES


@pytest.mark.parametrize("name", ["completed.ply", "sample_1.ply"])
def test_an_input_is_neither_overwritten_nor_removed_as_stale(ball, tmp_path, name):
    ball().save(tmp_path / "out")
    (tmp_path / "link").symlink_to("out")
    before = contents(tmp_path)
    result = ball(samples=0, inputs=(tmp_path / "link" / name,))
    for target in (tmp_path / "out", tmp_path / "out" / name):
        with pytest.raises(InputError, match="is an input"):
            result.save(target, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "format", "cause"),
    [
        ("file", None, "is not a folder"),
        ("file/out", None, "is not a folder"),
        ("taken", None, "is a folder"),
        ("chair.fbx", None, "cannot write .fbx"),
        ("chair.glb", "obj", "does not go with"),
        ("out", "fbx", "format must be"),
    ],
)
def test_unusable_places_are_refused(ball, tmp_path, name, format, cause):
    (tmp_path / "file").touch()
    (tmp_path / "taken" / "preview.png").mkdir(parents=True)
    with pytest.raises(InputError, match=cause):
        ball().save(tmp_path / name, overwrite=True, format=format)


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("step", ["write_archive", "draw_preview"])
def test_a_full_disk_changes_nothing(ball, tmp_path, monkeypatch, earlier, step):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    if earlier:
        ball().save(tmp_path / "deep" / "out")
    before = contents(tmp_path)
    monkeypatch.setattr(f"amodal.result.result.{step}", fail)
    with pytest.raises(OSError, match=r"No space.*out"):
        ball((1, 0, 0)).save(tmp_path / "deep" / "out", overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("renames", [1, 2, 3, 4])
def test_ctrl_c_after_any_rename_is_undone(tmp_path, monkeypatch, renames):
    for name in "abz":
        (tmp_path / name).write_text("old")
    before, calls, rename = contents(tmp_path), itertools.count(1), Path.rename

    def interrupted(source, target):
        rename(source, target)
        if next(calls) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    replaced = [tmp_path / "a", tmp_path / "b"]
    with pytest.raises(KeyboardInterrupt), staging.staged(tmp_path, replaced) as folder:
        for name in "bc":
            (folder / name).write_text("new")
    assert contents(tmp_path) == before


def test_a_new_folder_has_ordinary_permissions(ball, tmp_path):
    (tmp_path / "plain").mkdir()
    ball().save(tmp_path / "out")
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "plain").stat().st_mode
