"""A batch that is run again keeps just those results that it would make again."""

import os
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

import amodal
from amodal.cgca.model_file import SHIPPED
from amodal.cli import app, resuming
from amodal.estimate import Estimate, Volume
from amodal.geometry.meshes.mesh import Mesh
from amodal.pipeline.job import Job

COMMAND = "complete a.xyz b.xyz c.xyz --each -o out --samples 1 --up +z"


def write_dome(name, radius):
    points = np.array(trimesh.creation.icosphere(2).vertices)
    np.savetxt(name, radius * points[points[:, 2] > -0.2])


def files():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The exit status, and the scans that a stand-in for the methods was given."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(amodal.Result, "preview", lambda _: Image.new("L", (1, 1)))  # for speed
    monkeypatch.setattr(amodal.Result, "next_views", lambda _: [])
    for name, radius in zip("abc", (0.1, 0.11, 0.12), strict=True):
        write_dome(f"{name}.xyz", radius)

    def run(more="", stop_at=None, stop=KeyboardInterrupt):
        def hull(job, *_):
            if job.source.name[0] == stop_at:
                raise stop
            completed.append(job.source.name[0])
            shape = trimesh.convex.convex_hull(job.scan.points)
            vertices, nothing = np.float32(shape.vertices), np.zeros((2, 2, 2), np.float16)
            mesh = Mesh(vertices, np.int32(shape.faces), np.ones(len(vertices), np.float32))
            volume = Volume(np.zeros(3), 1.0, nothing, nothing, nothing > 0)
            return Estimate(mesh, (mesh,) * job.settings.samples, volume, 0.01)

        completed = []
        monkeypatch.setattr(Job, "_estimate", hull)
        return app(f"{COMMAND} {more}".split(), standalone_mode=False), "".join(completed)

    return run


@pytest.mark.parametrize("more", ["", "--overwrite"])
def test_an_interrupted_batch_carries_on(run, capsys, more):
    assert run(more, stop_at="b") == (130, "a")
    before = files()
    os.utime("a.xyz", (0, 0))
    assert run(more) == (0, "bc")
    assert before.items() <= files().items()
    assert f"Kept       {Path('out/a')}" in capsys.readouterr().out
    assert run(more) == (0, "")


@pytest.mark.parametrize(
    "change",
    [
        lambda: write_dome("b.xyz", 0.111),
        lambda: Path("out/b/sample_0.ply").unlink(),
        lambda: Path("out/b/report.json").write_text("[]"),
        lambda: Path("out/b/result.amodal").write_bytes(b""),
        lambda: Path("out/b/completed.ply").write_bytes(Path("out/c/completed.ply").read_bytes()),
        lambda: amodal.load("out/c").save("out/b", overwrite=True),
        lambda: amodal.load("out/b").save("out/b", overwrite=True, format="glb"),
    ],
)
def test_any_other_result_is_refused_until_it_may_be_overwritten(run, capsys, change):
    run()
    change()
    before = files()
    assert run() == (2, "")
    assert "--overwrite" in capsys.readouterr().err and files() == before
    assert run("--overwrite") == (0, "b")


@pytest.mark.parametrize(
    "more", ["--seed 1", "--samples 0", "--format obj", "--sensor 0,0,1", "--max-faces 5000"]
)
def test_other_settings_keep_nothing(run, more):
    run()
    assert run(more) == (2, "")
    assert run(f"{more} --overwrite") == (0, "abc")


def test_other_weights_or_code_keep_nothing(run, monkeypatch):
    model, more = amodal.load_model(SHIPPED), "--model own.safetensors --overwrite"
    amodal.cgca.save_model(model, Path("own.safetensors"))
    assert [run(more), run(more)] == [(0, "abc"), (0, "")]
    next(model.parameters()).data += 1
    amodal.cgca.save_model(model, Path("own.safetensors"))
    assert run(more) == (0, "abc")
    monkeypatch.setattr(resuming, "_program", lambda: ("another",))
    assert run(more) == (0, "abc")


def test_a_lost_cluster_ends_the_batch(run):
    with pytest.raises(ConnectionAbortedError):
        run(stop_at="b", stop=ConnectionAbortedError)
    assert run() == (0, "bc")
