"""The cGCA paper's comparisons, with tiny models trained for equal CPU time on generated sofas.

OMP_NUM_THREADS=1 python benchmarks/paper_studies.py FOLDER [STUDY...] [--minutes 5] [--count 16]

Models and tables are kept in FOLDER, and those that are there already are not made again.
"""

import argparse
import itertools
import json
import time
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from scipy.stats import sem

from amodal.cgca import save_model
from amodal.evaluation import report, run
from amodal.evaluation.cases import SCAN_POINTS, Case, object_case
from amodal.evaluation.contenders import Method
from amodal.evaluation.protocols import (
    UNSEEN,
    Protocol,
    ProtocolCondition,
    generated_data,
    protocol_of,
)
from amodal.evaluation.shapes import Shape, some
from amodal.scenes.library import generate
from amodal.scenes.pieces import exterior
from amodal.scenes.scanning import surveys
from amodal.scenes.scanning.scanners import merge_returns
from amodal.training.checkpoint import Budget
from amodal.training.config_file import read_config
from amodal.training.data.sources import GENERATED
from amodal.training.run import TrainingRun
from amodal.training.settings import merged

SAMPLES, STEPS = 5, (3, 6, 10, 20, 32)
SCANS, VIEWINGS = 60, 5  # to learn from with no truth
SHIPPED = Method("shipped", "cgca", device="cpu")
# All that the studies change in the paper's settings: the data, and the U-Net's size.
TINY = {
    "model": {"transition": {"widths": [16, 32, 48], "blocks": [1, 1, 1]}},
    "data": {"classes": ["sofa"], "generated_pieces": 100},
}
PLANNED = {  # the shipped design at that size
    "model": {
        "autoencoder": {"code": 8},
        "planner": {"widths": [16, 32, 48], "blocks": [1, 1, 2], "least_chance": 0.1},
        "chain": {"steps": 1},
    },
    "data": {
        "windows": [[48, 48, 40]],
        "batch_voxels": 2 * 48 * 48 * 40,
        "chain_voxels": 48 * 48 * 40,
    },
    "optimiser": {"planner_alone": 0.4},
    "buffer": {"oldest": 4},
}
OUR_LOSSES = {"loss": {"transition": "cross-entropy", "infuse_codes": False, "code_weight": 0.0005}}
BRIEF = {  # small batches of lone objects for the shipped model
    "data": {
        "generated_pieces": 25,
        "windows": [[32, 32, 32]],
        "batch_voxels": 4 * 32**3,
        "chain_voxels": 32**3,
        "scenes": {"holes": 0, "sweeps": 0, "frames": 0, "whole": 0},
    },
}
VARIANTS = {
    "GCA": (["gca"], {}),
    "cGCA": (["cgca", "signed"], {}),
    "conditioned": (["paper", "signed"], {}),
    "our losses": (["paper", "signed"], OUR_LOSSES),
    "planned": (["laptop"], PLANNED),
}


def settings_of(variant):
    if variant == "shipped":
        return read_config("laptop", changes=BRIEF)
    names, own = VARIANTS[variant]
    return read_config(*names, "objects32", changes=merged(TINY, own))


@cache
def sofa(index, points):
    """Every condition scans the same objects, about the same places."""
    rng = np.random.default_rng([UNSEEN, index])
    return object_case(generate("sofa", rng).piece, rng, points)


def chair(rng):
    return generate("chair", rng).piece


def rings(rng):
    """Three crossing rings, which are like no furniture."""
    tori = (
        trimesh.creation.torus(rng.uniform(0.3, 0.5), rng.uniform(0.08, 0.14)) for _ in range(3)
    )
    parts = [torus.triangles @ Rotation.random(None, rng).as_matrix() for torus in tori]
    return exterior(np.concatenate(parts) + np.array([0, 0, 0.65]), rng)


@cache
def viewed(make, index):
    rng = np.random.default_rng([UNSEEN, index])
    piece = make(rng)
    unit = float(np.ptp(piece.bounds, axis=0).max() / 2)
    scan = surveys.views(piece, rng).points
    return Case(scan, piece.points, 2048, unit, unit / 32, (*piece.bounds.mean(axis=0),))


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
        models = map(self.variant, ["GCA", "cGCA", "conditioned", "planned"])
        self.score("variants", "class", [self.cases("sofa")], *models, ScanAlone())

    def stages(self):
        """The autoencoder gets a tenth of the two stages' time."""
        for name in ("conditioned", "planned"):
            first = self.train(f"{name} autoencoder", name, 0.1, {"trains": "autoencoder"})
            second = self.train(f"{name} in two stages", name, 0.9, autoencoder=str(first.file))
            cases = [self.cases("sofa", times=3)]
            self.score(f"stages-{name}", "class", cases, second, self.variant(name), samples=0)

    def losses(self):
        self.score("losses", "class", [self.cases("sofa")], self.variant("our losses"))

    def mode_steps(self):
        rows = [self.cases(n, chain={"mode_steps": n}) for n in (0, 1)]
        self.score("mode-steps", "mode-seeking steps", rows, self.variant("conditioned"))

    def sparsity(self):
        rows = [self.cases(128, points=128)]
        self.score("sparsity", "points", rows, *map(self.variant, ["GCA", "cGCA", "conditioned"]))

    def steps(self):
        rows = [self.cases(n, chain=in_all(n)) for n in STEPS]
        methods = map(self.variant, ["conditioned", "planned"])
        self.score("steps", "steps", rows, *methods, samples=0)

    def steps_shipped(self):
        count = self.count // 2
        rooms = protocol_of("steps", generated_data(count, 0), count, 0).conditions[0].cases
        rows = [ProtocolCondition(n, partial(iter, [*rooms()]), in_all(n)) for n in STEPS]
        self.score("steps-shipped", "steps", rows, SHIPPED, samples=1, objects=False)

    def no_truth(self):
        """The shipped model goes on with scans of rings, or as a control with furniture alone."""
        go_on = partial(self.train, variant="shipped", share=0.3, start=None)
        bolder, scans = {"optimiser": {"fine_tuning": 0.2}}, self.scans()
        methods = [
            SHIPPED,
            go_on("control", changes=bolder),
            go_on("scans", changes=merged(bolder, scans)),
            go_on("scans, default rates", changes=scans),
        ]
        for make, count in (rings, 3 * self.count), (chair, 2 * self.count):
            cases = ProtocolCondition(
                "one viewing", partial(map, partial(viewed, make), range(count))
            )
            name = f"no-truth-{make.__name__}"
            self.score(name, "scan", [cases], *methods, samples=0, objects=False)

    def scans(self):
        folder, rng = self.folder / "rings", np.random.default_rng(0)
        folder.mkdir(exist_ok=True)
        for index in range(SCANS):
            piece = rings(rng)
            scan = merge_returns([surveys.views(piece, rng) for _ in range(VIEWINGS)])
            scan = scan.only(some(np.arange(len(scan.points)), 30_000, rng))
            np.savez(folder / f"{index}.npz", points=scan.points, sensors=scan.sensors)
        return {"data": {"scans": {"folder": str(folder), "up": "+z"}}}

    def variant(self, name):
        return self.train(name, name, 1)

    def train(self, name, variant, share, changes=None, start="none", autoencoder=None):
        file = self.folder / f"{name}.safetensors"
        if not file.exists():
            budget = Budget(minutes=share * self.minutes)
            settings = settings_of(variant).changed(changes or {})
            job = TrainingRun.new(
                GENERATED, file, budget, settings, start, 0, "cpu", True, autoencoder
            )
            last = []
            job.train(last.append, clock=time.process_time)
            print(name, last[-1], flush=True)
            save_model(job.trainer.model, file)  # no study reads the confidence
        return Method(name, "cgca", file, "cpu")

    def cases(self, value, points=SCAN_POINTS, chain=None, times=1):
        cases = partial(map, partial(sofa, points=points), range(times * self.count))
        return ProtocolCondition(value, cases, chain or {})

    def score(self, name, varies, conditions, *methods, samples=SAMPLES, objects=True):
        if not (self.folder / f"{name}.md").exists():
            protocol = Protocol(name, varies, tuple(conditions), samples, objects)
            shown = SHOWN if samples else ("cd", "hidden_f")
            rows = [
                replace(row, figures={key: row.figures.get(key) for key in shown})
                for row in run.evaluate(protocol, methods)
            ]
            report.save(self.folder, protocol, rows, {"minutes": self.minutes})
        print(name, (self.folder / f"{name}.md").read_text(), sep="\n")
        print_differences(json.loads((self.folder / f"{name}.json").read_text())["rows"])


def in_all(steps):
    """A chain of this many steps, of which two seek the mode."""
    return {"steps": steps - 2, "mode_steps": 2}


def print_differences(rows):
    """Each row less each earlier one, case by case, with the standard error."""
    for first, second in itertools.combinations(rows, 2):
        if first["method"] != second["method"] and first["condition"] != second["condition"]:
            continue
        before, after = (
            {name.split("-")[-2]: case for name, case in row["cases"].items()}
            for row in (first, second)
        )
        print(*(f"{row['method']} ({row['condition']})" for row in (second, first)), sep=" less ")
        for figure in ("cd", "cd_avg", "hidden_f"):
            pairs = [(before[n][figure], after[n][figure]) for n in before.keys() & after.keys()]
            heading, factor = report.COLUMNS[figure]
            gaps = factor * np.array([b - a for a, b in pairs if None not in (a, b)])
            print(f"  {heading} {gaps.mean():+.3f} ± {sem(gaps):.3f}", flush=True)


SHOWN = ("cd", "cd_min", "cd_avg", "mmd", "tmd", "uhd", "hidden_f")
STUDIES = (
    "variants",
    "stages",
    "losses",
    "mode_steps",
    "sparsity",
    "steps",
    "steps_shipped",
    "no_truth",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", help=", ".join(STUDIES))
    parser.add_argument("--minutes", type=float, default=5, help="of CPU time for each model")
    parser.add_argument("--count", type=int, default=16, help="test objects")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for study in given.studies or STUDIES:
        getattr(Studies(given.folder, given.minutes, given.count), study)()
