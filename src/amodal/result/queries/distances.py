"""How far queries are from each completion."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Distance:
    """Unsigned distances to a mesh or a measured point, in the scan's units, one a point."""

    best: np.ndarray
    """To the best guess."""
    samples: np.ndarray
    """(samples, ...): to each sample."""
    mean: np.ndarray
    """Over the best guess and the samples."""
    spread: np.ndarray
    """Their standard deviation; NaN for a result with no samples."""

    @classmethod
    def of(cls, each: np.ndarray) -> "Distance":
        """From the distances to the best guess and then to each sample."""
        spread = each.std(axis=0, ddof=1) if len(each) > 1 else np.full(each.shape[1:], np.nan)
        return cls(each[0], each[1:], each.mean(axis=0), spread)
