"""The paper's models, and learning with no truth."""

import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import trimesh

import amodal
from amodal.cgca import save_model
from amodal.cgca.inference import chain
from amodal.cgca.inference.noise import Noise
from amodal.cgca.networks.autoencoder import Field
from amodal.cgca.networks.transition import Proposal
from amodal.scenes import SceneSettings
from amodal.scenes.pieces import exterior, sample_surface
from amodal.scenes.scanning.scanners import Returns
from amodal.scenes.scene import assemble
from amodal.scenes.space import EVERYWHERE, Prism, Space
from amodal.sparse import cube
from amodal.training.config_file import read_config
from amodal.training.data import examples
from amodal.training.data.batches import cut_batch
from amodal.training.data.scans import Scans
from amodal.training.data.sides import inside
from amodal.training.objective import buffer
from amodal.training.objective.infusion import Target
from amodal.training.objective.losses import PlanTarget
from amodal.training.settings import ScanSettings
from amodal.training.starting import begin
from amodal.training.trainer import Trainer
from amodal.training.validation import validate

BALL = trimesh.creation.icosphere(2, radius=0.2)
SMALL_NETWORK = {"widths": [16], "blocks": [1], "radius": 1}
SMALL = {
    "model": {"transition": SMALL_NETWORK, "chain": {"steps": 2}},
    "buffer": {"cohorts": 1, "oldest": 3},
    # So high a rate must rise and fall, or the last few updates decide the result.
    "optimiser": {"adam_rate": 0.01, "warm_up": 0.02, "cool_down": 0.6},
}


def ball_scene(space=None):
    piece = exterior(BALL.triangles, np.random.default_rng(0))
    return assemble("whole", [piece], [], Returns(piece.points, piece.faces), space or Space())


def trained(settings, steps, copies=1):
    rng, signed = np.random.default_rng(0), settings.model.autoencoder.field == "signed"
    example = examples.make_example(ball_scene(), 0.05, rng, True, signed)
    lessons = [cut_batch([example] * copies, (32, 32, 32), 0, rng) for _ in range(8)]
    lessons = [scene_set._replace(queries=scene_set.queries[::5]) for scene_set in lessons]
    trainer, batches = Trainer(*begin(settings, "none", None, 0)[:2], 0), itertools.cycle(lessons)
    for step in range(steps):
        trainer.update(batches, (step + 0.5) / steps)
    return trainer, lessons[0]


@pytest.mark.parametrize(
    "names", [["gca"], ["cgca", "unsigned"], ["paper", "signed"]], ids=" ".join
)
def test_each_variant_learns_a_ball_and_completes_it_from_its_file(tmp_path, names):
    trainer, _ = trained(read_config(*names, changes=SMALL), 100)
    save_model(trainer.model, tmp_path / "mine")
    scan = ball_scene().scan
    best = amodal.complete(scan, samples=0, units="m", up="+z", model=tmp_path / "mine").best
    errors = np.abs(np.linalg.norm(best.vertices, axis=1) - 0.2)
    assert errors.mean() < 0.05  # a voxel
    assert np.ptp(best.vertices, axis=0).min() > 2 * (0.2 - 0.05)


@pytest.mark.parametrize("name", ["signed", "unsigned", "sine"])
def test_an_autoencoder_reconstructs_to_well_within_a_voxel(name):
    trainer, _ = trained(read_config("autoencoder", name, changes=SMALL), 400)
    figures = validate(trainer.model, [ball_scene()], 0, autoencoder=True).figures
    assert figures["surface CD"] < 2 * 0.02**2


@pytest.mark.parametrize("squash", [torch.nn.Identity(), torch.abs], ids=["signed", "unsigned"])
def test_a_distance_field_gives_the_vector_to_its_plane(squash):
    normal, corners = torch.tensor([2.0, -1, 2]) / 3, torch.tensor(cube(0, 1)).float()
    level = SimpleNamespace(corners=torch.arange(8)[None], features=corners @ normal[:, None] - 0.5)
    positions = torch.rand(200, 3, generator=torch.Generator().manual_seed(0))
    heights = positions @ normal - 0.5
    vectors = Field([level], squash)(torch.zeros(200).long(), positions)
    clear = heights.abs() > 0.1  # of the unsigned field's crease
    torch.testing.assert_close(vectors[clear], -heights[clear, None] * normal)


def test_the_full_size_networks_take_a_step_and_a_sample():
    settings = read_config("paper", "full")
    trainer, scene_set = trained(settings, 2)
    model = trainer.model
    assert 40e6 < sum(weight.numel() for weight in model.transition.parameters()) < 43e6
    assert all(weight.grad.abs().sum() > 0 for weight in model.transition.parameters())
    with torch.no_grad():
        condition = model.condition(
            scene_set.scan(), torch.zeros_like(scene_set.labels).bool(), None
        )
        steps = list(chain.run(model, condition, Noise((0,)), variety=1))
    assert len(steps) == 25
    assert len(steps[0][1].grid) > 0
    assert steps[-1][1].values.shape[1] == 32


@pytest.mark.parametrize(
    ("name", "cells", "radius", "steps"),
    [
        ("objects32", 32, 2, 30),
        ("objects64", 64, 3, 30),
        ("rooms", 20, 2, 20),
        ("synthetic-rooms", 20, 2, 15),
    ],
)
def test_named_data_has_the_papers_constants(name, cells, radius, steps):
    model = read_config("paper", "full", name).model
    assert (1 / model.voxel, model.transition.radius, model.chain.steps) == (cells, radius, steps)


def steps_trained(settings, within_reach):
    """Of a chain that never grows past its scan, and whose neighbourhood may hold the truth."""
    trainer, _ = trained(settings.changed({"model": {"transition": SMALL_NETWORK}}), 1)
    (cohort,) = trainer.cohorts
    near = cohort.truth.grid
    rows = torch.arange(len(near))
    near = near if within_reach else near.select(rows < len(near) // 2)
    held = rows[: len(near)] < 5
    codes = torch.zeros(len(near), settings.model.autoencoder.code)
    proposal, target = Proposal(near, 60.0 * held - 30, codes), Target(held.float(), codes)
    steps = []
    while cohort:
        steps.append(cohort.step)
        cohort = buffer.advance(cohort, proposal, target, settings, Noise((0,)))
    return steps


@pytest.mark.parametrize(
    ("names", "last", "linger"),
    [
        (["paper"], 20, 10),
        (["cgca", "rooms"], 20, 10),
        (["paper", "synthetic-rooms"], 15, 10),
        (["gca", "objects32"], 30, 20),
        (["paper", "objects64"], 30, 20),
    ],
)
def test_chains_retire_at_step_t_or_linger_once_the_truth_is_in_reach(names, last, linger):
    settings = read_config(*names)
    assert steps_trained(settings, within_reach=False) == [*range(last + 1)]
    assert steps_trained(settings, within_reach=True) == [*range(linger + 1)]


@pytest.mark.parametrize("spent", [0.001, 0.5, 0.999])
def test_the_paper_takes_plain_adam_at_a_constant_rate(spent):
    trainer, scene_set = trained(read_config("paper"), 0)
    trainer.update(iter([scene_set]), spent)
    (adam,) = trainer.optimisers
    assert [(group["lr"], group["weight_decay"]) for group in adam.param_groups] == [(5e-4, 0)]


def test_gca_has_its_own_loss_and_no_mode_seeking():
    settings = read_config("gca", "objects64")
    assert (settings.loss.transition, settings.model.chain.mode_steps) == ("cross-entropy", 0)


def test_the_studies_keep_the_papers_settings():
    studies = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/paper_studies.py"))
    for variant, name in {"GCA": "gca", "cGCA": "cgca", "conditioned": "paper"}.items():
        found, named = studies["settings_of"](variant), read_config(name, "objects32")
        assert found.model.chain == named.model.chain
        assert found.model.autoencoder.code == named.model.autoencoder.code
        for table in ("buffer", "optimiser", "loss"):
            assert getattr(found, table) == getattr(named, table)


def test_a_cohort_takes_the_chains_that_fit_its_cells():
    def chains(cells):
        settings = read_config("paper", changes={"buffer": {"cells": cells}})
        return len(trained(settings, 1, copies=3)[0].cohorts[0].variety)

    each = len(trained(read_config("paper"), 0)[1].truth_cells)
    assert [chains(cells) for cells in (1, 2 * each + 1, 3 * each)] == [1, 2, 3]


def test_inside_is_within_furniture_or_behind_the_shell():
    scene = ball_scene(Space((Prism(EVERYWHERE.corners, -0.3, 9),)))
    positions = np.random.default_rng(0).uniform(-0.4, 0.4, (3000, 3))
    radii = np.linalg.norm(positions, axis=1)
    clear = np.abs(radii - 0.2) > 0.01
    assert (inside(scene, positions) == (radii < 0.2) | (positions[:, 2] < -0.3))[clear].all()


def test_a_scan_teaches_nothing_of_space_that_it_never_saw(tmp_path):
    rng = np.random.default_rng(0)
    floor = sample_surface(trimesh.creation.box([1.5, 1.5, 0]).triangles, rng).points
    np.savez(tmp_path / "floor.npz", points=floor, sensors=np.tile([0, 0, 1.0], (len(floor), 1)))
    (tmp_path / "broken.ply").write_text("ply\n")
    scans = Scans.open(ScanSettings(folder=str(tmp_path), up="+z"))
    assert ["broken.ply" in cause for cause in scans.skipped] == [True]

    example = scans.example(0.05, SceneSettings(), rng)
    assert len(example.scan[0]) < 0.9 * len(example.truth[0])
    labels = torch.from_numpy(example.labels)[None]
    plan = torch.zeros(*labels.shape, 5, requires_grad=True)
    PlanTarget.of(labels, torch.ones_like(labels, dtype=torch.bool)).loss(plan).backward()
    x, y, z = np.median(example.truth[0], axis=0).astype(int)
    push = -plan.grad[0, x, y, :, 0]
    assert push[z - 1 : z + 2].max() > 0  # the floor
    assert (push[z + 2 : z + 15] < 0).all()  # the free space that the rays crossed
    assert not push[: z - 2].any()
    assert not plan.grad[..., 4].any()


@pytest.mark.parametrize("sensor", [[0.0, 0, 2], [np.nan] * 3], ids=["known", "unknown"])
def test_most_examples_hide_a_whole_viewpoint_where_there_is_a_choice(sensor):
    rng = np.random.default_rng(0)
    points = exterior(3 * BALL.triangles, rng).points
    right = points[:, :1] > 0

    def halved(sensors):
        scans = Scans([Returns(points, np.zeros(len(points), np.int32), np.float32(sensors))], ())
        still = SceneSettings(aligned=1)
        made = (scans.example(0.05, still, rng) for _ in range(20))
        shares = [(np.ptp(e.scan[0], axis=0) / np.ptp(e.truth[0], axis=0)) for e in made]
        return sum(share.min() < 0.6 and np.sort(share)[1] > 0.9 for share in shares)

    assert halved(np.where(right, [2, 0, 0], [-2, 0, 0])) >= 14
    assert halved(np.tile(sensor, (len(points), 1))) <= 3
