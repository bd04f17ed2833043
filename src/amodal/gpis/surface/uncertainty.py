"""The posterior's variance, and its draws, in the space around a scan.

Both are costly and vary slowly, so they come from a process on downsampled sites, on a coarse grid.
Each is kept as a multiple of the deviation that one site alone would leave, which depends only on
the distance to it. Multiplying that back in restores their dip to zero at the scan.
"""

from collections.abc import Iterator

import numpy as np

from amodal.gpis.kernels import ThinPlate
from amodal.gpis.posterior import DRAWS_AT_ONCE
from amodal.gpis.surface.lattices import DenseLattice, refined
from amodal.gpis.surface.signed_distance import ScanPrior, SignedDistance, coarse_rows
from amodal.gpis.surface.sites import downsample, tree_of

NODES_A_SITE, FEWEST_NODES, MOST_NODES = 60, 150_000, 2_000_000
STRIDE = 3  # nodes of the result's grid to one of the coarse grid. The variance takes twice that.


def lone_deviation(gaps: np.ndarray) -> np.ndarray:
    """Of a thin plate of unit scale, so far from where its value and slope are known."""
    return gaps * np.sqrt(8 * gaps)


class Uncertainty:
    def __init__(self, distance: SignedDistance, tolerance: float) -> None:
        extent, self.distance = np.ptp(distance.box, axis=0), distance
        count = np.clip(NODES_A_SITE * len(distance.sites.points), FEWEST_NODES, MOST_NODES)
        spacing = max((extent.prod() / count) ** (1 / 3), min(tolerance / 2, distance.size / 40))
        shape = 2 * STRIDE * np.ceil(extent / (2 * STRIDE * spacing)).astype(int) + 1
        self.grid = DenseLattice(distance.box[0], float(spacing), tuple(shape))
        self.coarse, self._coarser = self.grid.every(STRIDE), self.grid.every(2 * STRIDE)

        step = self.coarse.spacing
        self.sites, nodes = downsample(distance.sites, step), self.coarse.nodes()
        self.tree = tree_of(self.sites.points)
        self.gaps = self.tree.query(nodes, workers=-1)[0].reshape(self.coarse.shape)
        self.near = self.gaps < distance.reach + 2 * step  # all that a known point interpolates
        self._lone = lone_deviation(np.hypot(self.gaps, step / 3))

        rows = coarse_rows(self.sites, step)
        prior = ScanPrior(ThinPlate(), rows[:, 4] / distance.creased, "scalable")
        self._process = prior.fit(rows[:, :3], 0 * rows[:, 3], bounds=nodes[[0, -1]])
        near, self._shares = self.near[::2, ::2, ::2], np.ones(self._coarser.shape)
        deviation = np.sqrt(self._process.variance(self._coarser.nodes(near)))
        self._shares[near] = (deviation / self._lone[::2, ::2, ::2][near]).clip(0.05, 1)

    def share(self, queries: np.ndarray) -> np.ndarray:
        """Of `lone_deviation`: near 1 past an open edge, and less in a hole that is surrounded."""
        return self._coarser.at(self._shares, queries)

    def deviation(self, queries: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """The field's standard deviation, at queries that are `gaps` from the scan."""
        return self.distance.creased * lone_deviation(gaps) * self.share(queries)

    def draws(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """How samples differ from the mean at the nodes of `grid`, in units of `lone_deviation`."""
        nodes = self.coarse.nodes(self.near)
        for done in range(0, count, DRAWS_AT_ONCE):
            seed = int(rng.integers(2**63))
            for sample in self._process.sample(nodes, min(DRAWS_AT_ONCE, count - done), seed):
                values = np.zeros(self.coarse.shape)
                values[self.near] = sample
                yield refined(values / self._lone, STRIDE, smooth=True)
