"""Steps of fine-tuning the shipped model on generated furniture, with the default settings."""

import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import AMODAL, Options, command_seconds, peak_gb

from amodal.training.checkpoint import Budget
from amodal.training.config_file import read_config
from amodal.training.run import TrainingRun

# No validation, and little to prepare or calibrate on, so that the steps are what is timed.
SETTINGS = """
base = "laptop"
validation = {{ scenes = 0, times = 1 }}
data = {{ generated_pieces = {pieces}, calibration_scenes = 1, batch_voxels = {voxels} }}
"""


def steps(options: Options) -> None:
    count, voxels = options.size((30, 400_000), quick=(2, 200_000))
    with tempfile.TemporaryDirectory() as folder:
        config, model = Path(folder, "settings.toml"), Path(folder, "model.safetensors")
        config.write_text(SETTINGS.format(pieces=options.size(50, quick=8), voxels=voxels))
        settings = read_config(str(config))
        run = TrainingRun.new(
            Path("generated"), model, Budget(count), settings, device=options.device
        )
        ticks = []

        def clock() -> float:  # read before the first step, and after each
            ticks.append(time.monotonic())
            return ticks[-1]

        run.train(lambda report: None, clock=clock)
        seconds = np.diff(ticks[: count + 1])
        print(f"{voxels:,} voxels a batch, with its scenes made in the same process")
        print(f"first step {seconds[0]:.2f} s, peak {peak_gb():.2f} GB")
        print(f"later steps {seconds[count // 3 or 1 :].mean():.2f} s each", flush=True)

        line = [*AMODAL, "train", "generated", "-o", model, "--config", config, "--overwrite"]
        whole = command_seconds([*line, "--steps", "1", "--device", options.device])
        print(f"amodal train, one step and calibration on one scene: {whole:.1f} s")
