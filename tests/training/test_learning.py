"""A post is scanned. Its hidden arm points one way or the other, and never both."""

import itertools

import numpy as np
import pytest
import torch

from amodal.cgca.inference import chain
from amodal.cgca.inference.noise import Noise
from amodal.cgca.networks import octants
from amodal.training.data.batches import Batch
from amodal.training.data.examples import OCCUPIED
from amodal.training.data.nearest import nearness
from amodal.training.settings import TrainingSettings
from amodal.training.starting import begin
from amodal.training.trainer import Trainer

SHAPE = (16, 8, 8)
POST = [(8, 4, z) for z in range(1, 6)]
ARMS = [[(8 + side * step, 4, 5) for step in range(1, 5)] for side in (-1, 1)]
TINY = {
    "autoencoder": {"code": 2, "width": 8, "features": 4},
    "transition": {"widths": [16, 16], "blocks": [1, 1], "radius": 1},
}
PLANNED = {
    "model": TINY | {"planner": {"widths": [8, 8], "blocks": [1, 1]}, "chain": {"steps": 4}},
    "buffer": {"oldest": 5},
    "optimiser": {"adam_rate": 0.01, "planner_alone": 0.3},
}
AS_PUBLISHED = {
    "model": TINY
    | {
        "planner": False,
        "transition": TINY["transition"] | {"reads_infusion": False},
        "chain": {"steps": 12, "mode_steps": 3, "infusion_start": 0.3, "infusion_rate": 0.03},
    },
    "loss": {"transition": "kl", "infuse_codes": True, "decoding_weight": 0},
    "buffer": {"oldest": 20, "linger": 4},
    "optimiser": {"adam_rate": 0.01},
}


def voxels(shapes):
    parts = [octants.voxelise(np.array(cells, np.float32) + 0.4, SHAPE) for cells in shapes]
    cells = [np.c_[np.full(len(part[0]), index), part[0]] for index, part in enumerate(parts)]
    return parts, np.concatenate(cells), np.concatenate([part[1] for part in parts])


def batch(count):
    truths, *truth = voxels([POST + ARMS[index % 2] for index in range(count)])
    labels = np.stack([nearness(*part, SHAPE) for part in truths])
    labels[tuple(truth[0].T)] |= OCCUPIED
    queries = np.c_[truth[0] + [0, 0.5, 0.5, 0.5], np.full((len(truth[0]), 3), -0.1)]
    scan = voxels([POST] * count)[1:]
    return Batch(
        *map(
            torch.from_numpy,
            [labels, np.zeros((count, 3), np.float32), *scan, *truth, queries.astype(np.float32)],
        )
    )


@pytest.mark.parametrize("config", [PLANNED, AS_PUBLISHED], ids=["planned", "as published"])
def test_a_tiny_model_learns_both_answers_and_samples_one_at_a_time(config):
    settings = TrainingSettings.model_validate(config)
    trainer, lesson, steps = (
        Trainer(begin(settings, "none", None, 0)[0], settings, 0),
        itertools.repeat(batch(12)),
        500,
    )
    for step in range(steps):
        trainer.update(lesson, step / steps)

    model, count = trainer.model, 40
    with torch.no_grad():
        scan, empty = batch(count).scan(), torch.zeros(count, *SHAPE, dtype=torch.bool)
        plan = model.planner(scan, empty)[0] if model.planner else None
        *_, (_, state) = chain.run(model, model.condition(scan, empty, plan), Noise((0,)), 1)
    drawn = [
        set(map(tuple, state.grid.cells[state.grid.scene == n].tolist())) for n in range(count)
    ]
    left, right = (sum(cells == set(POST + arm) for cells in drawn) for arm in ARMS)
    assert min(left, right) >= 8
    assert left + right >= 28  # cells drawn one by one would make a whole shape 1 time in 128
