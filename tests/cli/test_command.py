import errno
import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest
import trimesh

import amodal
from amodal.cli import main
from amodal.cli.names import folder_names
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.pipeline.job import Job

QUICK = ("--method", "gpis", "--samples", "1", "--up", "+z")


def write_dome(name, scale=0.1, shift=0.0):
    points = np.array(trimesh.creation.icosphere(3).vertices)
    points = scale * points[points[:, 2] > -0.2] + shift
    header = f"ply\nformat ascii 1.0\nelement vertex {len(points)}\n"
    header += "".join(f"property double {axis}\n" for axis in "xyz") + "end_header"
    Path(name).parent.mkdir(exist_ok=True)
    np.savetxt(name, points, header=header, comments="")
    return len(points)


def convex_hull(scan, *, samples, **_):
    """Stands in for a method, where a test is about the command."""
    hull = trimesh.convex.convex_hull(scan.points)
    vertices = np.array(hull.vertices, np.float32)
    mesh = Mesh(vertices, np.array(hull.faces, np.int32), np.ones(len(vertices), np.float32))
    nothing = np.zeros((2, 2, 2), np.float16)
    volume = Volume(np.zeros(3), 1.0, nothing, nothing, nothing > 0)
    return Estimate(mesh, (mesh,) * samples, volume, 0.01, ("Only a hull.",))


@pytest.fixture(autouse=True)
def in_a_folder_with_a_scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dome("dome.ply")


@pytest.fixture
def run(monkeypatch, capsys):
    """The command, in this process: its exit status, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["amodal", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    monkeypatch.setattr("amodal.gpis.estimate", convex_hull)
    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def test_a_scan_becomes_a_result(run):
    status, out, err = run("complete", "dome.ply", "-o", "out", *QUICK)
    assert status == 0
    assert "Reading the scan" in err and "Reading" not in out
    assert "m, assumed" in out and "gpis" in out and "Only a hull." in out
    assert out.endswith(f"{Path('out/preview.png')}\n")
    report = json.loads(Path("out/report.json").read_text())
    assert sorted(report["files"]) == sorted(path.name for path in Path("out").iterdir())
    assert len(trimesh.load("out/completed.ply").faces) == len(amodal.load("out").best.faces)


def test_one_light_file(run):
    assert run("complete", "dome.ply", "-o", "dome.glb", "--max-faces", "200", *QUICK)[0] == 0
    assert sorted(path.name for path in Path().iterdir()) == ["dome.glb", "dome.ply"]
    assert len(trimesh.load("dome.glb", force="mesh").faces) <= 200


def test_one_file_costs_no_samples_and_no_next_views(run, monkeypatch):
    monkeypatch.delattr(amodal.Result, "next_views")
    status, out, _ = run("complete", "dome.ply", "-o", "one.ply", *QUICK)
    assert status == 0 and "0 samples" in out and "half of the scan lies within" in out


def test_options_of_the_meshes_reach_the_report(run):
    options = "--colors", "Guessed", "--simplify", "0.001", "--fill-only"
    assert run("complete", "dome.ply", "-o", "out", *options, *QUICK)[0] == 0
    report = json.loads(Path("out/report.json").read_text())
    assert (report["colors"], report["simplify"], report["fill_only"]) == ("guessed", 0.001, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.ply -o out", "missing.ply"),
        ("dome.ply far.ply -o out", "--merge"),
        ("dome.ply -o out --align", "give both"),
        ("dome.ply -o out --merge --each", "not both"),
        ("dome.ply -o out.glb --each", "--format"),
        ("dome.ply -o out --method poisson", "method must"),
        ("dome.ply -o out --method gpis --model own.safetensors", "takes no model"),
        ("dome.ply -o out --samples many", "--samples"),
        ("dome.ply -o out --simplify yes", "--simplify must"),
        ("dome.ply -o out --format fbx", "format must"),
        ("dome.ply -o out --region 5,5,5,6,6,6", "region"),
        ("dome.ply -o far.ply", "--overwrite"),
        ("dome.ply -o ./dome.ply --overwrite", "is an input"),
        ("dome.ply -o far.ply/out", "not a folder"),
        ("far.ply -o far.stl", "32-bit"),
    ],
)
def test_bad_input_exits_2_before_the_work_starts(run, monkeypatch, arguments, cause):
    write_dome("far.ply", shift=5e6)
    monkeypatch.delattr(Job, "run")
    status, out, err = run("complete", *arguments.split())
    assert (status, out) == (2, "")
    assert cause in err.splitlines()[-1]
    assert sorted(path.name for path in Path().iterdir()) == ["dome.ply", "far.ply"]


@pytest.mark.parametrize(
    ("error", "said", "traceback"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "No space left", False),
        (MemoryError(), "--region", False),
        (ZeroDivisionError(), "ZeroDivisionError", True),
    ],
)
def test_other_failures_exit_1(run, monkeypatch, error, said, traceback):
    def fail(*_):
        raise error

    monkeypatch.setattr(Job, "run", fail)
    status, _, err = run("complete", "dome.ply", "-o", "out")
    assert (status, said in err, "Traceback" in err) == (1, True, traceback)


def test_a_bad_scan_does_not_stop_a_batch(run):
    write_dome("other/dome.ply")
    Path("empty.ply").touch()
    scans = "empty.ply", "dome.ply", "other/dome.ply"
    status, _, err = run("complete", *scans, "--each", "-o", "out", *QUICK)
    assert status == 2
    assert err.endswith("1 of 3 scans failed: empty.ply\n")
    names = {amodal.load(folder).report["scan"]["name"] for folder in Path("out").iterdir()}
    assert names == set(scans[1:])


def test_a_batch_of_one_still_gets_a_folder(run):
    assert run("complete", "dome.ply", "--each", "-o", "out", "--format", "GLB", *QUICK)[0] == 0
    assert Path("out/dome/sample_0.glb").is_file()


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("a.ply b.ply", "a b"),
        ("a.ply a.pcd", "a_ply a_pcd"),
        ("x/scan.ply y/Scan.ply", "x_scan y_Scan"),
        ("a.ply a.ply a_2.ply", "a a_2 a_2_2"),
        ("a.glb.ply ...ply", "a_glb __"),
    ],
)
def test_folder_names_never_collide(paths, names):
    assert folder_names([Path(path) for path in paths.split()]) == names.split()


def test_scans_that_do_not_line_up_are_refused_unless_they_are_aligned(run):
    shape = trimesh.util.concatenate(
        [trimesh.creation.box(bounds=[[0, 0, 0], far]) for far in ([1, 0.8, 0.5], [0.3, 0.2, 0.7])]
    )
    for seed, shift in enumerate((0, 0.15)):
        points = trimesh.sample.sample_surface(shape, 3000, seed=seed)[0]
        trimesh.PointCloud(points + shift).export(f"{seed}.ply")
    line = ("complete", "0.ply", "1.ply", "--merge", "-o", "out", *QUICK)
    status, *said = run(*line)
    assert status == 2 and "1.ply does not line up with 0.ply" in "".join(said)
    assert run(*line, "--align")[0] == 0
    extent = amodal.load("out").report["scan"]["extent"]
    np.testing.assert_allclose(extent, [1, 0.8, 0.7], atol=0.01)


def test_merged_scans_give_one_result(run):
    count = write_dome("beside.ply", shift=[0.15, 0, 0])
    assert run("complete", "dome.ply", "beside.ply", "--merge", "-o", "out", *QUICK)[0] == 0
    result = amodal.load("out")
    assert result.report["scan"]["points_read"] == 2 * count
    assert np.ptp(result.best.vertices[:, 0]) == pytest.approx(0.35, abs=0.01)


def test_a_survey_keeps_its_coordinate_system_and_place(run):
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.offsets, header.scales = [500_000, 5_000_000, 300], [0.001] * 3
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["UTM 33N"]'))
    survey = laspy.LasData(header)
    survey.xyz = amodal.read("dome.ply").points + header.offsets
    survey.write("survey.laz")
    assert run("complete", "survey.laz", "-o", "whole.laz", *QUICK)[0] == 0
    whole = laspy.read("whole.laz")
    assert whole.header.vlrs.get("WktCoordinateSystemVlr")[0].string == 'PROJCS["UTM 33N"]'
    np.testing.assert_allclose(whole.header.maxs, survey.xyz.max(axis=0), rtol=0, atol=1e-4)


def test_a_scan_too_large_is_named_with_the_option_to_give(run):
    write_dome("hall.ply", scale=200)
    status, _, err = run("complete", "hall.ply", "-o", "out", "--units", "m")
    assert status == 2
    assert err.splitlines()[-1].startswith("error: hall.ply: ") and "--region" in err


def test_demo_ends_by_naming_its_picture(run):
    status, out, _ = run("demo", "--samples", "0")
    assert status == 0
    assert Path(out.split()[-1]).read_bytes().startswith(b"\x89PNG")
    report = amodal.load("amodal-demo").report
    steps = amodal.load("amodal-demo").record.estimate.steps
    assert len(steps) == 1 + report["samples"] and len(steps[0][-1]) > 10_000
    assert report["method"] == "cgca" and report["best"]["guessed_m2"] > 5


def test_info(run):
    count = write_dome("big.ply", scale=2000)
    status, out, _ = run("info", "big.ply", "--units", "mm", "--up", "-y")
    assert status == 0
    for said in (f"{count} read", "mm, as given", "(0, -1, 0), as given", "cgca", "GB"):
        assert said in out


@pytest.mark.parametrize(
    ("rows", "said", "cause"),
    [
        (np.eye(3), ("3 read", "0,0,0,1,1,1"), "3 distinct points"),
        (5000 * np.indices((5, 5, 5)).reshape(3, -1).T, ("125 read", "0,20000,"), "--units"),
    ],
)
def test_info_says_what_it_read_of_a_scan_that_it_refuses(run, rows, said, cause):
    np.savetxt("odd.xyz", rows)
    status, out, err = run("info", "odd.xyz")
    assert status == 2 and cause in err
    assert all(words in out for words in ("odd.xyz", *said))


def test_one_sample_is_singular(run):
    _, out, err = run("complete", "dome.ply", "-o", "out", *QUICK)
    assert "1 sample," in out and "for 1 sample\n" in err


def test_file_names_stay_text(run):
    name = "[bold]é {x} \x1b[2J\nend_header.ply"
    write_dome(name)
    status, out, err = run("complete", name, "-o", "[red]out", *QUICK)
    assert status == 0
    assert "[bold]é {x} \\x1b[2J\\nend_header.ply" in out and "[red]out" in out
    assert "\x1b" not in out + err
    assert amodal.load("[red]out").report["scan"]["name"] == name
    assert len(trimesh.load("[red]out/completed.ply").faces)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_need_not_be_utf_8(run):
    name = os.fsdecode(b"caf\xe9.ply")
    Path("dome.ply").rename(name)
    assert run("complete", name, "-o", "out", *QUICK)[0] == 0
    assert amodal.load("out").report["scan"]["name"] == name


@pytest.mark.skipif(sys.platform != "linux", reason="memory is capped only on Linux")
@pytest.mark.parametrize("kind", ["empty", "truncated", "mislabelled", "overstated"])
def test_a_broken_file_exits_2_under_a_memory_cap(kind):
    whole = trimesh.creation.icosphere(3).export(file_type="ply")
    Path("broken.ply").write_bytes(
        {
            "empty": b"",
            "truncated": whole[:2000],
            "mislabelled": b"<!DOCTYPE html><title>Not found</title>",
            "overstated": whole.replace(b"vertex 642", b"vertex 900000000"),
        }[kind]
    )
    done = subprocess.run(
        [sys.executable, "-m", "amodal", "complete", "broken.ply", "-o", "out"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9)),
    )
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("error: broken.ply: ")
    assert not Path("out").exists()


def test_gpis_completes_a_file_without_torch():
    code = "import sys; sys.modules['torch'] = None; import amodal.cli; amodal.cli.main()"
    command = [sys.executable, "-c", code, "complete", "dome.ply", "-o", "out", *QUICK]
    subprocess.run(command, check=True)
    assert amodal.load("out").state([0, 0, 0.1]) == "surface"
    mesh = trimesh.load("out/completed.ply")
    radii = np.linalg.norm(mesh.vertices[mesh.vertices[:, 2] > 0], axis=1)
    np.testing.assert_allclose(radii, 0.1, atol=0.002)


def test_being_stopped_while_saving_leaves_nothing(run, monkeypatch):
    monkeypatch.setattr(
        "amodal.result.result.write_archive", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    assert run("complete", "dome.ply", "-o", "out", *QUICK)[0] == 130
    assert [path.name for path in Path().iterdir()] == ["dome.ply"]


def test_compiling_is_announced_once(monkeypatch, capsys):
    import numba

    from amodal.cli import progress

    monkeypatch.setattr(progress, "COMPILE_NOTICE", progress.CompileNotice())
    with progress.showing_progress():
        assert not capsys.readouterr().err
        for _ in range(2):
            numba.njit(lambda: 1)()
    assert capsys.readouterr().err.count("Compiling") == 1
