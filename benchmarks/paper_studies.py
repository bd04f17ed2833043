"""The cGCA paper's comparisons, with tiny models trained for equal CPU time on generated sofas.

OMP_NUM_THREADS=1 python benchmarks/paper_studies.py FOLDER [STUDY...] [--minutes 1] [--count 8]

Models and tables are kept in FOLDER, and those that are there already are not made again.
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from amodal.cgca import save_model
from amodal.evaluation import report, run
from amodal.evaluation.cases import SCAN_POINTS, object_case
from amodal.evaluation.contenders import Method
from amodal.evaluation.protocols import UNSEEN, Condition, Protocol
from amodal.evaluation.shapes import Shape
from amodal.scenes import surveys
from amodal.scenes.library import generate
from amodal.scenes.motion import motion
from amodal.scenes.pieces import exterior
from amodal.scenes.scanners import merge
from amodal.training.checkpoint import Budget
from amodal.training.config_file import read_config
from amodal.training.run import Run
from amodal.training.settings import merged
from amodal.training.sources import GENERATED

SAMPLES, SCANS = 5, 30
TINY = {
    "model": {"transition": {"widths": [16, 32, 48], "blocks": [1, 1, 1]}},
    "data": {
        "classes": ["sofa"],
        "generated_pieces": 50,
        "windows": [[48, 48, 40]],
        "batch_voxels": 2 * 48 * 48 * 40,
        "chain_voxels": 48 * 48 * 40,
    },
    "buffer": {"cohorts": 16},
    "optimiser": {"adam_rate": 2e-3, "muon_rate": 1e-3, "fine_tuning": 0.3},
}
CODES = {"model": {"autoencoder": {"code": 8, "features": 16, "levels": 1, "field": "vector"}}}
PLANNED = {
    "model": {
        "planner": {"widths": [16, 32, 48], "blocks": [1, 1, 2], "least_chance": 0.1},
        "chain": {"steps": 1},
    },
    "optimiser": {"planner_alone": 0.4},
    "buffer": {"cohorts": 6},
}
# The paper's chains are so long that a minute would show a model only a few dozen scans.
SHORT = {"model": {"chain": {"steps": 15, "infusion_rate": 0.02}}, "buffer": {"oldest": 20}}
BRIEF = {  # small batches of lone objects for the shipped model
    "data": {
        "generated_pieces": 25,
        "windows": [[32, 32, 32]],
        "batch_voxels": 3 * 32**3,
        "chain_voxels": 32**3,
        "scenes": {"holes": 0, "sweeps": 0, "frames": 0, "whole": 0},
    },
    "optimiser": {"fine_tuning": 0.1},
}
VARIANTS = {
    "GCA": ("gca", SHORT),
    "cGCA": ("cgca", merged(CODES, SHORT)),
    "conditioned": ("paper", merged(CODES, SHORT)),
    "planned": ("laptop", merged(CODES, PLANNED)),
}


def settings_of(variant):
    if variant == "shipped":
        return read_config("laptop", changes=BRIEF)
    config, own = VARIANTS[variant]
    return read_config(config, "objects32", changes=merged(TINY, own))


@cache
def case(category, index, points):
    """Every condition scans the same objects, about the same places."""
    rng = np.random.default_rng([UNSEEN, index])
    return object_case(generate(category, rng).piece, rng, points)


def table(rng):
    model = generate("table", rng)
    return model.piece.moved(motion(scale=1 / model.size.max()))


def rings(rng):
    """Three crossing rings, which are like no furniture."""
    tori = (
        trimesh.creation.torus(rng.uniform(0.3, 0.5), rng.uniform(0.08, 0.14)) for _ in range(3)
    )
    parts = [torus.triangles @ Rotation.random(None, rng).as_matrix() for torus in tori]
    return exterior(np.concatenate(parts) + np.array([0, 0, 0.65]), rng)


def viewed(make, index):
    rng = np.random.default_rng([UNSEEN, index])
    piece = make(rng)
    return replace(object_case(piece, rng), scan=surveys.views(piece, rng).points)


class ScanAlone:
    """What doing nothing scores."""

    name = "the scan alone"

    def complete(self, attempt):
        return [Shape(attempt.scan, np.empty((0, 3), int))]


@dataclass(frozen=True)
class Studies:
    folder: Path
    minutes: float
    count: int

    def variants(self):
        """The autoencoder gets a fifth of the two stages' time."""
        models = [*map(self.variant, VARIANTS)]
        first = self.train("autoencoder", "conditioned", 0.2, {"trains": "autoencoder"})
        second = self.train("two stages", "conditioned", 0.8, autoencoder=str(first.file))
        self.score("variants", "class", [self.cases("sofa")], *models, second, ScanAlone())

    def mode_steps(self):
        rows = [self.cases(n, chain={"mode_steps": n}) for n in (0, 1, 5)]
        self.score("mode-steps", "mode-seeking steps", rows, self.variant("conditioned"))

    def sparsity(self):
        rows = [self.cases(points, points=points) for points in (64, 256)]
        self.score("sparsity", "points", rows, *map(self.variant, ["GCA", "cGCA", "conditioned"]))

    def steps(self):
        """Counted with their two mode-seeking steps."""
        rows = [self.cases(n, chain={"steps": n - 2, "mode_steps": 2}) for n in (3, 6, 20)]
        self.score("steps", "steps", rows, *map(self.variant, ["conditioned", "planned"]))

    def no_truth(self):
        """The model of sofas goes on with scans of tables, or as a control with sofas alone."""
        before = self.variant("planned")
        go_on = partial(self.train, variant="planned", share=0.5, start=str(before.file))
        taught = go_on("with scans", changes=self.scans(table))
        methods = before, go_on("more sofas"), taught, ScanAlone()
        self.score("no-truth", "scan", [self.cases("one ball", category="table")], *methods)
        self.score("no-truth-views", "scan", [self.views(table)], *methods)

    def no_truth_shipped(self):
        """The shipped model goes on with scans of rings, or as a control with furniture alone."""
        go_on = partial(self.train, variant="shipped", share=0.5, start=None)
        tuned = go_on("more furniture"), go_on("with rings", changes=self.scans(rings))
        methods = Method("shipped", "cgca", device="cpu"), *tuned, ScanAlone()
        self.score("no-truth-shipped", "scan", [self.views(rings)], *methods)

    def scans(self, make):
        folder, rng = self.folder / make.__name__, np.random.default_rng(0)
        folder.mkdir(exist_ok=True)
        for index in range(SCANS):
            piece = make(rng)
            scan = merge([surveys.views(piece, rng) for _ in range(2)])
            np.savez(folder / f"{index}.npz", points=scan.points, sensors=scan.sensors)
        return {"data": {"scans": {"folder": str(folder), "up": "+z"}}}

    def views(self, make):
        cases = [viewed(make, index) for index in range(2 * self.count)]
        return Condition("one view", partial(iter, cases))

    def variant(self, name):
        return self.train(name, name, 1)

    def train(self, name, variant, share, changes=None, start="none", autoencoder=None):
        file = self.folder / f"{name}.safetensors"
        if not file.exists():
            budget = Budget(minutes=share * self.minutes)
            settings = settings_of(variant).changed(changes or {})
            job = Run.new(GENERATED, file, budget, settings, start, 0, "cpu", True, autoencoder)
            last = []
            job.train(last.append, clock=time.process_time)
            print(name, last[-1], flush=True)
            save_model(job.trainer.model, file)  # no study reads the confidence
        return Method(name, "cgca", file, "cpu")

    def cases(self, value, category="sofa", points=SCAN_POINTS, chain=None):
        cases = [case(category, index, points) for index in range(self.count)]
        return Condition(value, partial(iter, cases), chain or {})

    def score(self, name, varies, conditions, *methods):
        if not (self.folder / f"{name}.md").exists():
            protocol = Protocol(name, varies, tuple(conditions), SAMPLES, objects=True)
            rows = [
                replace(row, figures={key: row.figures.get(key) for key in SHOWN})
                for row in run.evaluate(protocol, methods)
            ]
            report.save(self.folder, protocol, rows, {"minutes": self.minutes})
        print(name, (self.folder / f"{name}.md").read_text(), sep="\n", flush=True)


SHOWN = ("cd", "cd_min", "cd_avg", "mmd", "tmd", "uhd", "hidden_f")
STUDIES = ("variants", "no_truth", "no_truth_shipped", "mode_steps", "steps", "sparsity")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", help=", ".join(STUDIES))
    parser.add_argument("--minutes", type=float, default=1, help="of CPU time for each model")
    parser.add_argument("--count", type=int, default=8, help="test objects")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for study in given.studies or STUDIES:
        getattr(Studies(given.folder, given.minutes, given.count), study)()
