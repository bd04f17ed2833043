import errno
import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zstandard

import amodal
from amodal import InputError
from amodal._util import atomic_files
from amodal.result.files import archive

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
    positions = offset + np.random.default_rng(0).uniform(-900, 900, (2000, 3))
    np.testing.assert_array_equal(loaded.probability(positions), saved.probability(positions))
    np.testing.assert_array_equal(loaded.state(positions), saved.state(positions))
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
        patch.setattr(archive, "FORMAT_VERSION", 99)
        ball().save(tmp_path)
    with pytest.raises(InputError, match="format version 99"):
        amodal.load(tmp_path)
    ball().save(tmp_path, overwrite=True)
    monkeypatch.setattr(archive, "MOST_BYTES", 1000)
    assert len(amodal.load(tmp_path).samples) == 2  # however large, what was saved opens
    (tmp_path / "result.amodal").write_bytes(zstandard.compress(bytes(10**6)))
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
def test_unusable_destinations_are_refused(ball, tmp_path, name, format, cause):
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


OLD, NEW = {"a": "old", "b": "old", "z": "mine"}, {"b": "new", "c": "new", "z": "mine"}
KILLED = """
import itertools, os, sys
from pathlib import Path
from amodal._util import atomic_files
folder, steps = Path(sys.argv[1]), itertools.count(1)
def die(event, _):
    if event in ("os.mkdir", "os.rename", "os.remove") and next(steps) == int(sys.argv[2]):
        os._exit(9)
sys.addaudithook(die)
with atomic_files.staged(folder, [folder / "a", folder / "b"]) as draft:
    for name in "bc":
        (draft / name).write_text("new")
"""


def texts(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def fill(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def test_a_kill_at_any_step_leaves_the_old_files_or_the_new_and_no_litter(tmp_path):
    outcomes = []
    for step in itertools.count(1):
        fill(folder := tmp_path / str(step), OLD)
        command = [sys.executable, "-c", KILLED, folder, str(step)]
        status = subprocess.run(command).returncode
        assert status in (0, 9) and (folder / "b").exists()
        atomic_files.recover(folder)
        outcomes.append(texts(folder))
        if status == 0:
            break
    assert all(outcome in (OLD, NEW) for outcome in outcomes)
    assert outcomes.count(OLD) > 2 and outcomes.count(NEW) > 3


def test_loading_finishes_a_swap_that_was_cut_short(ball, tmp_path):
    ball().save(tmp_path / "out")
    ball((1, 0, 0)).save(tmp_path / "new")
    swap = shutil.copytree(
        tmp_path / "new", tmp_path / "out" / atomic_files.SWAP / atomic_files.NEW
    )
    (swap / "completed.ply").replace(tmp_path / "out" / "completed.ply")
    assert amodal.load(tmp_path / "out").best.vertices[:, 0].min() > 0.4
    assert contents(tmp_path / "out") == contents(tmp_path / "new")


@pytest.mark.parametrize("renames", [1, 2, 3])
def test_ctrl_c_among_the_renames_still_leaves_a_whole_result(tmp_path, monkeypatch, renames):
    fill(tmp_path, OLD)
    calls, rename = itertools.count(1), os.replace

    def interrupted(source, target):
        rename(source, target)
        if next(calls) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    monkeypatch.setattr(Path, "replace", interrupted)
    replaced = [tmp_path / "a", tmp_path / "b"]
    with pytest.raises(KeyboardInterrupt), atomic_files.staged(tmp_path, replaced) as folder:
        fill(folder, {"b": "new", "c": "new"})
    assert texts(tmp_path) == NEW


@pytest.mark.parametrize("earlier", [None, {}, {"b": "old"}])
def test_of_two_writers_to_one_place_the_second_is_refused(tmp_path, earlier):
    out = tmp_path / "out"
    if earlier is not None:
        fill(out, earlier)
    replaced = [out / name for name in earlier or ()]
    with (
        pytest.raises(InputError, match="something else"),
        atomic_files.staged(out, replaced) as slow,
    ):
        fill(slow, {"b": "slow", "c": "slow"})
        with atomic_files.staged(out, replaced) as quick:
            fill(quick, {"b": "quick"})
    assert texts(out) == {"b": "quick"} and list(tmp_path.iterdir()) == [out]


def test_writers_of_different_files_share_a_folder(tmp_path):
    with atomic_files.staged(tmp_path / "out", []) as slow:
        fill(slow, {"a": "slow"})
        with atomic_files.staged(tmp_path / "out", []) as quick:
            fill(quick, {"b": "quick"})
    assert texts(tmp_path / "out") == {"a": "slow", "b": "quick"}


def test_files_reach_the_disk_before_they_take_their_names(tmp_path, monkeypatch):
    flushed = {}
    monkeypatch.setattr(
        os, "fsync", lambda fd: flushed.update({os.fstat(fd).st_ino: texts(tmp_path)})
    )
    (tmp_path / ".a.part").write_text("left by a kill")
    atomic_files.write_whole(tmp_path / "a", b"one")
    with atomic_files.staged(tmp_path, []) as folder:
        fill(folder, {"b": "two"})
    assert texts(tmp_path) == {"a": "one", "b": "two"}
    assert all(name not in flushed[(tmp_path / name).stat().st_ino] for name in "ab")


def test_a_loaded_result_still_spares_its_scan(ball, tmp_path):
    (scan := tmp_path / os.fsdecode(b"sc\xe4n.ply")).write_text("mine")
    ball(inputs=(scan,)).save(tmp_path / "out")
    with pytest.raises(InputError, match="is an input"):
        amodal.load(tmp_path / "out").save(scan, overwrite=True)


@pytest.mark.parametrize("step", ["propose", "draw_preview"])
def test_a_failed_extra_does_not_discard_the_run(ball, tmp_path, monkeypatch, step):
    ball().save(tmp_path)
    monkeypatch.setattr(f"amodal.result.result.{step}", lambda *_: 1 / 0)
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
        ball((1, 0, 0)).save(tmp_path, overwrite=True)
    report = json.loads((tmp_path / "report.json").read_text())
    assert "ZeroDivisionError" in report["notes"][-1]
    assert set(report["files"]) == {path.name for path in tmp_path.iterdir()}
    assert ("preview.png" in report["files"]) == (step == "propose")
    assert amodal.load(tmp_path).best.vertices[:, 0].min() > 0.4


def test_a_new_folder_has_ordinary_permissions(ball, tmp_path):
    (tmp_path / "plain").mkdir()
    ball().save(tmp_path / "out")
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "plain").stat().st_mode
