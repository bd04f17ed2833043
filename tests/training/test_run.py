import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import trimesh

from amodal.cgca import load_model
from amodal.cgca.model_file import SHIPPED
from amodal.cli import main
from amodal.errors import InputError
from amodal.training import loop
from amodal.training.checkpoint import Budget
from amodal.training.config_file import read_config
from amodal.training.run import TrainingRun
from amodal.training.starting import begin

SMALL = Path(__file__).with_name("small.toml").read_text()
QUICK = SMALL[SMALL.index("[data]") :].replace("16", "24")  # for the shipped sizes
PLANNERS = {
    "planned": "[model.planner]\nwidths = [4]\nblocks = [1]",
    "plain": "[model]\nplanner = false",
}


def settings_file(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text)
    return str(tmp_path / "settings.toml")


@pytest.mark.parametrize("kind", PLANNERS)
def test_a_killed_run_resumes_to_the_weights_of_one_left_alone(tmp_path, meshes, monkeypatch, kind):
    settings = read_config(settings_file(tmp_path, SMALL + PLANNERS[kind]))
    alone = TrainingRun.new(
        meshes, tmp_path / "alone.safetensors", Budget(12), settings, device="cpu"
    )
    alone.train(lambda report: None)

    def kill(report):
        if report.step == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_REPORT_SECONDS", 0)
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    output = tmp_path / "killed.safetensors"
    with pytest.raises(KeyboardInterrupt):
        TrainingRun.new(meshes, output, Budget(12), settings, device="cpu").train(kill)
    assert not output.exists()
    resumed = TrainingRun.resumed(meshes, output, None, "cpu")
    assert resumed.trainer.step == 6
    resumed.train(lambda report: None)
    alone.finish()
    resumed.finish()
    assert output.exists()
    states = (run.trainer.model.state_dict() for run in (resumed, alone))
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_an_existing_model_is_not_replaced_unasked(tmp_path, meshes):
    (tmp_path / "mine").write_text("precious")
    with pytest.raises(InputError, match="mine exists"):
        TrainingRun.new(meshes, tmp_path / "mine", Budget(1), read_config("laptop"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[data]\necko = 3", "data.ecko: unknown setting; did you mean echo"),
        ("[model.chain]\nsteps = 0", "model.chain.steps: Input should be greater than 0"),
        ("[model.planner]\nwidths = [8]", "one entry for each level"),
        ("[data]\nwindows = [[20, 16, 16]]", "multiples of 8"),
        ("[data]\nwindows = [[32, 32, 16]]", "at least 24"),
        ("steps 3", "not readable as TOML"),
    ],
)
def test_bad_settings_name_the_key(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_config(settings_file(tmp_path, text))


def amodal(*arguments):
    with mock.patch("sys.argv", ["amodal", *map(str, arguments)]), pytest.raises(SystemExit) as end:
        main()
    return end.value.code or 0


def same_weights(first, second, network=""):
    states = (load_model(path).get_submodule(network).state_dict() for path in (first, second))
    return all(map(torch.equal, *(state.values() for state in states)))


def test_a_process_killed_at_a_random_moment_resumes_to_the_same_weights(tmp_path, meshes):
    config = settings_file(tmp_path, SMALL + PLANNERS["plain"])
    options, killed = ["--config", config, "--steps", "40"], tmp_path / "killed"
    eager = (
        "from amodal.training import loop; from amodal.cli import main;"
        "loop._REPORT_SECONDS = loop._CHECKPOINT_SECONDS = 0; main()"
    )
    command = [sys.executable, "-c", eager, "train", meshes, "-o", killed, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("step 5 " in line for line in process.stderr)
        time.sleep(np.random.default_rng().uniform(0, 0.05))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not killed.exists()
    assert amodal("train", meshes, "-o", killed, "--resume") == 0
    assert amodal("train", meshes, "-o", tmp_path / "alone", *options) == 0
    assert same_weights(killed, tmp_path / "alone")


def test_three_meshes_fine_tune_the_shipped_model_which_then_completes(tmp_path, meshes, capsys):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    quick = settings_file(tmp_path, QUICK + "[optimiser]\nfine_tuning = 1")
    mine, logs, scan = tmp_path / "mine.safetensors", tmp_path / "logs", meshes / "0.ply"
    assert (
        amodal("train", meshes, "-o", mine, "--minutes", 0.01, "--config", quick, "--logs", logs)
        == 0
    )
    assert "fine-tuning" in capsys.readouterr().err
    assert not same_weights(mine, SHIPPED, "planner")
    assert (tmp_path / "mine.safetensors.preview.png").exists()
    tags = events.EventAccumulator(str(logs)).Reload().Tags()
    assert {"loss/plan", "validation/CD"} <= set(tags["scalars"])
    assert tags["images"] == ["validation"]
    assert amodal("complete", scan, "-o", tmp_path / "out.ply", "--model", mine) == 0
    bounds = trimesh.load(tmp_path / "out.ply").bounds
    np.testing.assert_allclose(bounds, trimesh.load(scan).bounds, atol=0.08)


def test_no_steps_only_calibrate(tmp_path, meshes, capsys):
    quick = settings_file(tmp_path, QUICK)
    command = ["train", meshes, "-o", tmp_path / "mine", "--config", quick, "--steps", 0]
    assert amodal(*command, "--start", "none") == 2
    assert "needs a trained model" in capsys.readouterr().err
    assert amodal(*command, "--start", SHIPPED) == 0
    for network in ("encoder", "decoder", "planner", "transition", "calibration"):
        assert same_weights(tmp_path / "mine", SHIPPED, network) == (network != "calibration")


def test_an_autoencoder_is_trained_alone_and_reused_as_it_is(tmp_path, meshes, capsys):
    config = settings_file(tmp_path, SMALL + PLANNERS["plain"])
    first, second = tmp_path / "first", tmp_path / "second"
    command = ["train", meshes, "--config", config, "--steps", 6]
    assert amodal(*command, "-o", first, "--config", "autoencoder", "--config", "sine") == 0
    assert "surface CD" in capsys.readouterr().err
    assert amodal(*command, "-o", second, "--autoencoder", first) == 0
    assert load_model(second).settings.autoencoder.activation == "sine"
    for network in ("encoder", "decoder", "transition"):
        assert same_weights(first, second, network) == (network != "transition")


def test_rates_are_lowered_only_for_weights_that_fit():
    fresh = read_config("laptop").optimiser
    _, settings, trained = begin(read_config("laptop"), None, None, 0)
    assert trained
    assert settings.optimiser.muon_rate == fresh.fine_tuning * fresh.muon_rate
    _, settings, trained = begin(read_config("sine"), None, None, 0)  # its sizes are the same
    assert not trained
    assert settings.optimiser == fresh


def test_the_layout_recipe_changes_that_network_and_the_calibration_alone(tmp_path, meshes):
    quick, mine = (
        settings_file(tmp_path, QUICK.replace("[data]", "[data]\nheld_out = 0")),
        tmp_path / "mine",
    )
    assert (
        amodal("train", meshes, "-o", mine, "--config", "layout", "--config", quick, "--steps", 3)
        == 0
    )
    for network in ("encoder", "decoder", "planner", "transition", "layout", "calibration"):
        assert same_weights(mine, SHIPPED, network) == (network not in ("layout", "calibration"))
