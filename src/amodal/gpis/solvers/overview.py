"""One exact process over a set of inducing points, for questions that span many patches."""

import numpy as np

from amodal.gpis.compiling import compiled
from amodal.gpis.kernels import Form
from amodal.gpis.solvers.exact import ExactSolver
from amodal.gpis.solvers.inducing_points import KEPT, InducingPoints, view_from

ITEMS = 2400
# Where the overview starts to count and where it takes over, in diagonals of the nearest cluster.
NEAR, FAR = 0.5, 2.0


class Overview:
    """Sees the constraints in most detail near `boxes` (m, 2, 3)."""

    def __init__(self, form: Form, inducing: InducingPoints, boxes: np.ndarray) -> None:
        items, tree = np.empty(ITEMS, np.int32), inducing.tree
        view_from(inducing, boxes, items)
        self.items = items[items >= 0]
        points = inducing.points[self.items].T.copy()
        self.solver = ExactSolver(form, points, inducing.noise[self.items])
        firsts = self.items[self.items >= len(tree.order)][::KEPT] - len(tree.order)
        clusters = tree.box[np.flatnonzero(tree.child)[firsts // KEPT]]
        low, high = clusters.transpose(1, 2, 0).copy()
        self.centre, self.half = (low + high) / 2, (high - low) / 2
        self.fineness = 1 / np.square(high - low).sum(0).clip(1e-24)

    def share(self, at: np.ndarray) -> np.ndarray:
        """From 0 next to a summarised cluster, to 1 where no detail of any can be made out."""
        distance = _least_gaps(self.centre, self.half, self.fineness, at)
        rise = ((distance - NEAR) / (FAR - NEAR)).clip(0, 1)
        return rise * rise * (3 - 2 * rise)


@compiled
def _least_gaps(
    centre: np.ndarray, half: np.ndarray, fineness: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """A smooth minimum over boxes of the distance to each, in its own diagonals."""
    least = np.empty(at.shape[1])
    for i in range(len(least)):
        x, y, z, total = at[0, i], at[1, i], at[2, i], 1e-30
        for j in range(len(fineness)):
            dx = abs(x - centre[0, j]) - half[0, j]
            dy = abs(y - centre[1, j]) - half[1, j]
            dz = abs(z - centre[2, j]) - half[2, j]
            squared = ((dx + abs(dx)) ** 2 + (dy + abs(dy)) ** 2 + (dz + abs(dz)) ** 2) / 4
            total += 1 / (squared * fineness[j] + 1e-6) ** 8
        least[i] = total ** (-1 / 16)
    return least
