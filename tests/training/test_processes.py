"""Real processes on the loopback address. torchrun also runs this file, to record their steps."""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
import torch
import trimesh
from safetensors.torch import load_file, save_file

from amodal.cli import main
from amodal.errors import InputError
from amodal.scenes.pieces import exterior
from amodal.scenes.scanning.scanners import Returns
from amodal.scenes.scene import assemble
from amodal.scenes.space import Space
from amodal.training import loop, processes
from amodal.training.checkpoint import Budget
from amodal.training.config_file import read_config
from amodal.training.data.batches import Batch, cut_batch
from amodal.training.data.examples import make_example
from amodal.training.run import TrainingRun
from amodal.training.starting import begin
from amodal.training.trainer import Trainer

SMALL = str(Path(__file__).with_name("small.toml"))
PLANNERS = {"planned": {"widths": [4], "blocks": [1]}, "plain": False}
STEPS = 8
TORCHRUN = [
    *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"),
    *("--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"),
]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the loopback's name is Linux's")


def torchrun(*arguments):
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command = [*TORCHRUN, *map(str, arguments)]
    return subprocess.Popen(
        command, env=loopback, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finished(*arguments):
    with torchrun(*arguments) as process:
        said = process.stdout.read()
    assert process.returncode == 0, said
    return said


def batch_of(rank):
    rng = np.random.default_rng(rank)
    piece = exterior(trimesh.creation.box([0.3, 0.2 + 0.2 * rank, 0.3]).triangles, rng)
    scene = assemble("whole", [piece], [], Returns(piece.points, piece.faces), Space())
    return cut_batch([make_example(scene, 0.05, rng, True)], (16, 16, 16), 0, rng)


def batches_of(rank):
    """The second process starts its chains a step late, so the two use different networks."""
    batch = batch_of(rank)
    late = batch._replace(truth_cells=batch.truth_cells[:0], truth_octants=batch.truth_octants[:0])
    return itertools.chain([late] * rank, itertools.repeat(batch))


def gradients(kind, batches, seed=0, steps=STEPS):
    """Of each step. No weight is changed, so that lone processes meet the same model as a pair."""
    changes = {"model": {"planner": PLANNERS[kind]}, "optimiser": {"clip": 1e9}}
    model, settings, _ = begin(read_config(SMALL, changes=changes), "none", None, 0)
    trainer, found = Trainer(model, settings, seed), {}
    trainer.optimisers.clear()
    with mock.patch("amodal.training.trainer.fast_precision", nullcontext):
        for step in range(steps):
            trainer.update(batches, 0.5)
            weights = model.named_parameters()
            found |= {f"{step}/{name}": w.grad.clone() for name, w in weights if w.grad is not None}
    return found


def record(folder):
    with processes.joined("cpu"):
        rank = processes.rank()
        for kind in PLANNERS:
            save_file(gradients(kind, batches_of(rank)), folder / f"{kind}{rank}")
        settings = read_config(SMALL, changes={"model": {"planner": PLANNERS["planned"]}})
        run = TrainingRun.new(
            folder / "meshes", folder / "timed", Budget(minutes=1), settings, device="cpu"
        )
        run.train(print, clock=itertools.count(step=25 if rank else 10).__next__)
        weights = run.trainer.model.state_dict() | {"steps": torch.tensor(run.trainer.step)}
        save_file(weights, folder / f"timed{rank}")


def test_two_processes_learn_as_one_with_both_batches_and_stop_together(tmp_path, meshes):
    assert finished(__file__, tmp_path).count("Report(step=6") == 1
    for kind in PLANNERS:
        first, second = (gradients(kind, batches_of(rank), rank << 64) for rank in range(2))
        assert first.keys() - second.keys()
        means = {name: (first.get(name, 0) + second.get(name, 0)) / 2 for name in first | second}
        for rank in range(2):
            torch.testing.assert_close(load_file(tmp_path / f"{kind}{rank}"), means)

    first, second = batch_of(0), batch_of(1)
    for numbered in (second.scan_cells, second.truth_cells, second.queries):
        numbered[:, 0] = 1
    whole = gradients(
        "planned", iter([Batch(*map(torch.cat, zip(first, second, strict=True)))]), steps=1
    )
    shared = {k: v for k, v in load_file(tmp_path / "planned0").items() if k.startswith("0/")}
    torch.testing.assert_close(shared, whole)

    leader, other = (load_file(tmp_path / f"timed{rank}") for rank in range(2))
    assert leader["steps"] == 6  # a minute of the leader's clock
    torch.testing.assert_close(leader, other, rtol=0, atol=0)


def test_two_processes_resume_exactly_after_one_is_killed_and_one_can_go_on(tmp_path, meshes):
    (plain := tmp_path / "plain.toml").write_text("[model]\nplanner = false")
    options = ["--config", SMALL, "--config", plain, "--steps", 60, "--device", "cpu"]
    command, killed = ["-m", "--", "amodal", "train", meshes, "-o"], tmp_path / "killed"
    said = finished(*command, tmp_path / "whole", *options, "--start", "none")
    assert [said.count(words) for words in ("Wrote", "validation at", "step 60 (")] == [1, 1, 1]
    whole = load_file(tmp_path / "whole.checkpoint")
    own = [whole[f"{prefix}cohort/0/truth.keys"] for prefix in ("", "process/1/")]
    assert not torch.equal(*own)

    with torchrun(__file__, "train", meshes, "-o", killed, *options) as process:
        assert any("step 10 " in line for line in process.stdout)
        psutil.Process(process.pid).children()[-1].send_signal(signal.SIGKILL)
        process.stdout.read()
    assert process.returncode
    assert not killed.exists()
    finished(*command, killed, "--resume", "--device", "cpu")
    torch.testing.assert_close(load_file(tmp_path / "killed.checkpoint"), whole, rtol=0, atol=0)

    alone = TrainingRun.resumed(meshes, killed, Budget(64), "cpu")
    alone.train(lambda report: None)
    assert alone.trainer.step == 64


def test_each_process_takes_the_gpu_of_its_local_rank(monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "test")
    monkeypatch.setenv("LOCAL_RANK", "1")
    with (
        mock.patch.multiple(torch.cuda, is_available=lambda: True, device_count=lambda: 2),
        mock.patch("torch.cuda.set_device") as set_device,
        mock.patch("torch.distributed.init_process_group") as join,
        mock.patch("torch.distributed.destroy_process_group"),
    ):
        with processes.joined("auto") as device:
            assert device == "cuda:1"
        set_device.assert_called_once_with(torch.device("cuda:1"))
        assert "cuda:nccl" in join.call_args.args[0]
        with (
            pytest.raises(InputError, match="gives each process a GPU"),
            processes.joined("cuda:0"),
        ):
            pass
        monkeypatch.setenv("LOCAL_RANK", "2")
        with pytest.raises(InputError, match="'cuda:2' is not available"), processes.joined("cuda"):
            pass


if __name__ == "__main__":
    if sys.argv[1] == "train":  # the command, with a checkpoint after each step
        loop._REPORT_SECONDS = loop._CHECKPOINT_SECONDS = 0
        main()
    else:
        record(Path(sys.argv[1]))
