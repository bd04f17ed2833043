"""Measures of completions, on (n, 3) points.

CD, TMD, UHD and MMD are those of Zhang et al., "Probabilistic Implicit Scene Completion", 2022.
"""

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

    def distances(self, queries: np.ndarray, radius: float = np.inf) -> np.ndarray:
        """The distance from each query point to the nearest point; infinite beyond `radius`."""
        workers = -1 if len(queries) > 10_000 else 1
        return self._tree.query(queries, distance_upper_bound=radius, workers=workers)[0]

    def is_near(self, queries: np.ndarray, radius: float) -> np.ndarray:
        return np.isfinite(self.distances(queries, radius))


def chamfer(a: Cloud, b: Cloud) -> float:
    """Chamfer distance (CD), the paper's Chamfer-L1: both directions' mean squares, summed."""
    return float(np.mean(a.distances(b.points) ** 2) + np.mean(b.distances(a.points) ** 2))


def total_mutual_distance(samples: Sequence[Cloud]) -> float:
    """TMD: the sum over two or more samples of each one's mean CD to the others."""
    return 2 / (len(samples) - 1) * sum(chamfer(*two) for two in itertools.combinations(samples, 2))


def hausdorff(scan: np.ndarray, samples: Sequence[Cloud]) -> float:
    """Unidirectional Hausdorff distance (UHD) from the scan to a sample, averaged over samples."""
    return float(np.mean([sample.distances(scan).max() for sample in samples]))


def minimal_matching_distance(truths: Sequence[Cloud], samples: Sequence[Cloud]) -> float:
    """MMD: the mean CD from each true shape to the closest of all samples, whoever's they are."""
    return float(np.mean([min(chamfer(truth, sample) for sample in samples) for truth in truths]))


def f_score(right: np.ndarray, found: np.ndarray) -> float | None:
    """From masks of the right added points and the recovered hidden ones; None if none hid."""
    if not len(found):
        return None
    precision, recall = right.mean() if len(right) else 0.0, found.mean()
    return float(2 * precision * recall / (precision + recall)) if precision and recall else 0.0


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float | None:
    """Expected calibration error (ECE): the gap between confidence and accuracy, in ten bins."""
    if not len(right):
        return None
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def auroc(confidence: np.ndarray, right: np.ndarray) -> float | None:
    """The probability that a right point is trusted more than a wrong one; ties count half."""
    rights, wrongs = int(right.sum()), int((~right).sum())
    if not rights or not wrongs:
        return None
    return float((rankdata(confidence)[right].mean() - (rights + 1) / 2) / wrongs)
