"""One method's figures under one condition, gathered case by case."""

from dataclasses import dataclass, field

import numpy as np

from amodal.evaluation import metrics
from amodal.evaluation.cases import Case
from amodal.evaluation.contenders import TOLERANCE
from amodal.evaluation.metrics import Cloud
from amodal.evaluation.shapes import Shape, some
from amodal.scenes.pieces import DENSITY

SEEN = 0.075  # metres: what lies farther from the scan is hidden, or added
CALIBRATION_POINTS = 5000  # added points of each case that count towards calibration

Figures = dict[str, float | None]


@dataclass
class Accumulator:
    objects: bool
    cases: dict[str, Figures] = field(default_factory=dict)
    _truths: list[Cloud] = field(default_factory=list)
    _samples: list[Cloud] = field(default_factory=list)
    _outcomes: list[np.ndarray] = field(default_factory=list)  # rows of confidence and rightness

    def add(self, name: str, case: Case, shapes: list[Shape], seed: int) -> Figures:
        """Score a best guess and its samples. With no samples, it stands in for one."""
        rng = np.random.default_rng(seed)

        def scaled(points: np.ndarray) -> np.ndarray:
            return (points - case.origin) / case.unit

        # The truth comes first, so that every method is compared with the same points.
        truth = None if case.truth is None else Cloud(scaled(some(case.truth, case.count, rng)))
        best, *samples = (Cloud(scaled(s.grid_points(case.voxel, case.count, rng))) for s in shapes)
        samples = samples or [best]
        figures: Figures = {
            "tmd": metrics.total_mutual_distance(samples) if len(samples) > 1 else None,
            "uhd": metrics.hausdorff(scaled(case.scan), samples),
        }
        if truth is not None:
            distances = [metrics.chamfer(truth, sample) for sample in samples]
            figures |= {
                "cd": metrics.chamfer(truth, best),
                "cd_min": min(distances),
                "cd_avg": float(np.mean(distances)),
                "hidden_f": self._hidden_f_score(case, shapes[0].surface_points(DENSITY, rng), rng),
            }
            if self.objects:
                self._truths.append(truth)
                self._samples += samples
        self.cases[name] = figures
        return figures

    def summary(self) -> Figures:
        """Means over the cases; MMD and the figures of confidence are over all at once."""
        figures: Figures = {}
        for name in next(iter(self.cases.values())):
            values = [value for case in self.cases.values() if (value := case[name]) is not None]
            figures[name] = float(np.mean(values)) if values else None
        if self._truths:
            figures["mmd"] = metrics.minimal_matching_distance(self._truths, self._samples)
        if self._outcomes:
            confidence, right = np.concatenate(self._outcomes).T
            figures["ece"] = metrics.calibration_error(confidence, right > 0)
            figures["auroc"] = metrics.auroc(confidence, right > 0)
        return figures

    def _hidden_f_score(self, case: Case, guess: Shape, rng: np.random.Generator) -> float | None:
        """Also records the confidence of the added points, for ECE and AUROC."""
        assert case.truth is not None
        scan = Cloud(case.scan)
        hidden, added = ~scan.is_near(case.truth, SEEN), ~scan.is_near(guess.vertices, SEEN)
        right = Cloud(case.truth).is_near(guess.vertices[added], TOLERANCE)
        if guess.confidence is not None:
            self._outcomes.append(
                some(np.c_[guess.confidence[added], right], CALIBRATION_POINTS, rng)
            )
        return metrics.f_score(right, Cloud(guess.vertices).is_near(case.truth[hidden], TOLERANCE))
