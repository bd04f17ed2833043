"""An object's plan, as seen from above, and what morphology on it finds."""

import numpy as np
from scipy import ndimage

from amodal.result.objects.planes import AROUND

WIDEST_WEB = 3.0  # columns, from its middle
SPARSE = 0.4  # a web has under this share of the measured points that its area would


class Outline:
    """The columns that hold some points, with those that they shut in."""

    def __init__(self, points: np.ndarray, column: float) -> None:
        self._column, self._corner = column, points[:, :2].min(axis=0) - 3 * column
        at = ((points[:, :2] - self._corner) / column).astype(int)
        self._homes, plan = tuple(at.T), np.zeros(at.max(axis=0) + 4, bool)
        plan[self._homes] = True
        self._plan = ndimage.binary_fill_holes(ndimage.binary_closing(plan, AROUND))

    def ring(self) -> np.ndarray:
        """(n, 2) the centres of the columns just around it."""
        around = ndimage.binary_dilation(self._plan, AROUND) & ~self._plan
        return self._corner + self._column * (np.argwhere(around) + 0.5)

    def webs(self, areas: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """Which points are in a narrow offshoot that was hardly measured.

        A depth camera leaves a trail of mixed pixels behind an edge. A completion makes that a fin,
        which may join two objects.
        """
        depth = ndimage.distance_transform_edt(self._plan)
        radius = min(WIDEST_WEB, depth.max() / 2)
        body = ndimage.distance_transform_edt(depth <= radius) <= radius + 1
        parts = ndimage.label(self._plan & ~body, AROUND)[0][self._homes]
        expected = np.bincount(parts, areas) * measured.sum() / areas.sum()
        return (parts > 0) & (np.bincount(parts, measured) < SPARSE * expected)[parts]
