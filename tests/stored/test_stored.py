"""Files written in each released format must open, whole. Add a folder a version; change none."""

from pathlib import Path

import numpy as np
import pytest
import torch

import amodal
from amodal.training.checkpoint import load_checkpoint

VERSION_1 = Path(__file__).parent / "version_1"


def test_a_version_1_result_opens():
    result = amodal.load(VERSION_1 / "result.amodal")  # a ball, in millimetres
    best = result.best
    assert [len(surface.faces) for surface in (best, *result.samples)] == [200, 200]
    np.testing.assert_allclose(best.vertices.mean(0), [1001.899, 1010.808, 988.052], atol=1e-3)
    assert best.confidence.mean() == pytest.approx(0.94698, abs=1e-5)
    assert (best.colors == [200, 30, 10]).all()
    assert best.observed.all() and result.report["simplify"] == 0
    assert result.tolerance == pytest.approx(50)
    assert result.probability([1150, 1000, 1000]) == pytest.approx(0.98817, abs=1e-4)
    assert [len(steps) for steps in result.record.estimate.steps] == [3, 3]


def test_a_version_2_result_opens():
    result = amodal.load(VERSION_1.with_name("version_2") / "result.amodal")  # that ball, lighter
    record = result.record
    assert len(result.best.faces) == 40 and [len(m.faces) for m in record.completions] == [200, 200]
    assert record.inputs == (Path("/scans/ball.ply"),) and record.omitted.outvoted.tolist() == [
        2,
        5,
    ]
    assert result.state([3000, 1000, 1000]) == "surface"  # an outlier


def test_a_version_1_model_and_its_checkpoint_open():
    model = amodal.load_model(VERSION_1 / "tiny.safetensors")
    total = sum(float(weight.sum()) for weight in model.state_dict().values())
    assert total == pytest.approx(2.61117, abs=1e-4)

    trainer, budget = load_checkpoint(VERSION_1 / "tiny.state", torch.device("cpu"))
    assert (trainer.step, budget.steps, len(trainer.cohorts)) == (3, 3, 1)
    assert trainer.model.settings == model.settings
    assert trainer.optimisers[0].state
    torch.testing.assert_close(trainer.model.state_dict(), model.state_dict(), rtol=1e-3, atol=1e-4)
