"""One exact process over a set of inducing points, for questions that span many patches."""

import numpy as np

from amodal.gpis.compiling import compiled
from amodal.gpis.kernels import Form
from amodal.gpis.solvers.inducing_points import KEPT, InducingPoints, process_around

# Where the overview starts to count and where it takes over, in diagonals of the nearest cluster.
NEAR, FAR = 0.5, 2.0


class Overview:
    """Sees the constraints in most detail near `boxes` (m, 2, 3)."""

    def __init__(self, form: Form, inducing: InducingPoints, boxes: np.ndarray, size: int) -> None:
        self.items, self.solver = process_around(form, inducing, boxes, size)
        tree = inducing.tree
        firsts = self.items[self.items >= len(tree.order)][::KEPT] - len(tree.order)
        clusters = tree.box[np.flatnonzero(tree.child)[firsts // KEPT]]
        low, high = clusters.transpose(1, 2, 0).copy()
        self.centre, self.half = (low + high) / 2, (high - low) / 2
        self.fineness = 1 / np.square(high - low).sum(0).clip(1e-24)

    def share(self, at: np.ndarray) -> np.ndarray:
        """From 0 next to a summarised cluster, to 1 where no detail of any can be made out."""
        nearness = np.empty(at.shape[1])
        _fill_nearness(self.centre, self.half, self.fineness, at, nearness)
        distance = nearness ** (-1 / 16)  # a smooth minimum
        rise = ((distance - NEAR) / (FAR - NEAR)).clip(0, 1)
        return rise * rise * (3 - 2 * rise)


@compiled
def _fill_nearness(
    centre: np.ndarray, half: np.ndarray, fineness: np.ndarray, at: np.ndarray, sums: np.ndarray
) -> None:
    """The sum over boxes of the distance to each, in its own diagonals, to the power of -16."""
    for i in range(len(sums)):
        x, y, z, total = at[0, i], at[1, i], at[2, i], 1e-30
        for j in range(len(fineness)):
            dx = max(abs(x - centre[0, j]) - half[0, j], 0.0)
            dy = max(abs(y - centre[1, j]) - half[1, j], 0.0)
            dz = max(abs(z - centre[2, j]) - half[2, j], 0.0)
            total += 1 / ((dx * dx + dy * dy + dz * dz) * fineness[j] + 1e-6) ** 8
        sums[i] = total
