"""Measures of completions, on (n, 3) points."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

BINS = 10


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points that are searched many times."""

    points: np.ndarray

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    def gaps(self, places: np.ndarray, reach: float = np.inf) -> np.ndarray:
        """The distance from each place to the nearest point; infinite beyond `reach`."""
        workers = -1 if len(places) > 10_000 else 1
        return self._tree.query(places, distance_upper_bound=reach, workers=workers)[0]

    def reaches(self, places: np.ndarray, reach: float) -> np.ndarray:
        return np.isfinite(self.gaps(places, reach))


def chamfer(a: Cloud, b: Cloud) -> float:
    """CD: the sum of both directions' mean squared distance, which the paper calls Chamfer-L1."""
    return float(np.mean(a.gaps(b.points) ** 2) + np.mean(b.gaps(a.points) ** 2))


def total_mutual_distance(samples: Sequence[Cloud]) -> float:
    """TMD: the sum over two or more samples of each one's mean CD to the others."""
    return 2 / (len(samples) - 1) * sum(chamfer(*two) for two in itertools.combinations(samples, 2))


def hausdorff(scan: np.ndarray, samples: Sequence[Cloud]) -> float:
    """UHD: how far the worst-kept scan point is from a sample, averaged over the samples."""
    return float(np.mean([sample.gaps(scan).max() for sample in samples]))


def minimal_matching_distance(truths: Sequence[Cloud], samples: Sequence[Cloud]) -> float:
    """MMD: the mean CD from each true shape to the closest of all samples, whoever's they are."""
    return float(np.mean([min(chamfer(truth, sample) for sample in samples) for truth in truths]))


def f_score(right: np.ndarray, found: np.ndarray) -> float | None:
    """From which added points are right and which hidden ones were found; None if none hid."""
    if not len(found):
        return None
    precision, recall = right.mean() if len(right) else 0.0, found.mean()
    return float(2 * precision * recall / (precision + recall)) if precision and recall else 0.0


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float | None:
    """ECE: the mean gap between confidence and the share right, over ten equal bins."""
    if not len(right):
        return None
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def auroc(confidence: np.ndarray, right: np.ndarray) -> float | None:
    """The chance that a right point is trusted more than a wrong one; ties count half."""
    rights, wrongs = int(right.sum()), int((~right).sum())
    if not rights or not wrongs:
        return None
    return float((rankdata(confidence)[right].mean() - (rights + 1) / 2) / wrongs)
