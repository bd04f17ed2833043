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

from amodal.cgca import save_model
from amodal.evaluation import report, run
from amodal.evaluation.cases import SCAN_POINTS, object_case
from amodal.evaluation.contenders import Method
from amodal.evaluation.protocols import UNSEEN, Condition, Protocol
from amodal.scenes import surveys
from amodal.scenes.library import generate
from amodal.scenes.motion import motion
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
VARIANTS = {
    "GCA": ("gca", SHORT),
    "cGCA": ("cgca", merged(CODES, SHORT)),
    "conditioned": ("paper", merged(CODES, SHORT)),
    "planned": ("laptop", merged(CODES, PLANNED)),
}


@cache
def case(category, index, points):
    """Every condition scans the same objects, about the same places."""
    rng = np.random.default_rng([UNSEEN, index])
    return object_case(generate(category, rng).piece, rng, points)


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
        self.score("variants", "class", [self.cases("sofa")], *models, second)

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
        scans, rng = self.folder / "tables", np.random.default_rng(0)
        scans.mkdir(exist_ok=True)
        for index in range(SCANS):
            table = generate("table", rng)
            piece = table.piece.moved(motion(scale=1 / table.size.max()))
            scan = merge([surveys.views(piece, rng) for _ in range(2)])
            np.savez(scans / f"{index}.npz", points=scan.points, sensors=scan.sensors)
        before = self.variant("planned")
        go_on = partial(self.train, variant="planned", share=0.5, start=str(before.file))
        taught = go_on(
            "with scans", changes={"data": {"scans": {"folder": str(scans), "up": "+z"}}}
        )
        tables = [self.cases("table", category="table")]
        self.score("no-truth", "class", tables, before, go_on("more sofas"), taught)

    def variant(self, name):
        return self.train(name, name, 1)

    def train(self, name, variant, share, changes=None, start="none", autoencoder=None):
        file = self.folder / f"{name}.safetensors"
        if not file.exists():
            config, own = VARIANTS[variant]
            settings = read_config(config, "objects32", changes=merged(TINY, own))
            budget = Budget(minutes=share * self.minutes)
            settings = settings.changed(changes or {})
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
STUDIES = ("variants", "no_truth", "mode_steps", "steps", "sparsity")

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
