import pytest
import torch
import trimesh

from amodal.errors import InputError
from amodal.training import loop
from amodal.training.checkpoint import Budget
from amodal.training.config_file import read_config
from amodal.training.run import Run

SMALL = """
[model.autoencoder]
code = 4
width = 8
[model.transition]
widths = [8, 32]
blocks = [1, 1]
[data]
generated_pieces = 0
windows = [[16, 16, 16]]
batch_voxels = 9000
calibration_scenes = 1
[data.scenes]
holes = 0
sweeps = 0
frames = 0
whole = 0
[buffer]
cohorts = 2
"""
PLANNERS = {
    "planned": "[model.planner]\nwidths = [4]\nblocks = [1]",
    "plain": "[model]\nplanner = false",
}


@pytest.fixture
def meshes(tmp_path):
    folder = tmp_path / "meshes"
    folder.mkdir()
    for index in range(3):
        trimesh.creation.box([0.5, 0.4 + 0.1 * index, 0.6]).export(folder / f"{index}.ply")
    return folder


def settings_file(tmp_path, text):
    (tmp_path / "settings.toml").write_text(text)
    return str(tmp_path / "settings.toml")


@pytest.mark.parametrize("kind", PLANNERS)
def test_a_killed_run_resumes_to_the_weights_of_one_left_alone(tmp_path, meshes, monkeypatch, kind):
    settings = read_config(settings_file(tmp_path, SMALL + PLANNERS[kind]))
    alone = Run.new(meshes, tmp_path / "alone.safetensors", Budget(12), settings, device="cpu")
    alone.train(lambda report: None)

    def kill(report):
        if report.step == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_REPORT_SECONDS", 0)
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    output = tmp_path / "killed.safetensors"
    with pytest.raises(KeyboardInterrupt):
        Run.new(meshes, output, Budget(12), settings, device="cpu").train(kill)
    assert not output.exists()
    resumed = Run.resumed(meshes, output, None, "cpu")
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
        Run.new(meshes, tmp_path / "mine", Budget(1), read_config("laptop"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[data]\necko = 3", "data.ecko: unknown setting; did you mean echo"),
        ("[model.chain]\nsteps = 0", "model.chain.steps: Input should be greater than 0"),
        ("[model.planner]\nwidths = [8]", "one entry for each level"),
        ("[data]\nwindows = [[20, 16, 16]]", "multiples of 8"),
        ("steps 3", "not readable as TOML"),
    ],
)
def test_bad_settings_name_the_key(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_config(settings_file(tmp_path, text))
