"""Where the true surface may be, on a grid around the scan."""

import numpy as np
from scipy import ndimage, special

from amodal.estimate import Volume
from amodal.geometry.free_space import FreeSpace
from amodal.gpis.surface.signed_distance import SignedDistance

NODES_A_SITE, FEWEST_NODES, MOST_NODES = 60, 150_000, 2_000_000
STRIDE = 3  # variance is costly and varies slowly, so it is evaluated at every third node


class Probabilities:
    def __init__(self, distance: SignedDistance, free: FreeSpace | None, tolerance: float) -> None:
        self.distance, self.tolerance = distance, tolerance
        self.free = free and free.eroded()  # once more, so that it is empty beyond doubt
        self.origin, extent = distance.box[0], np.ptp(distance.box, axis=0)
        nodes = np.clip(NODES_A_SITE * distance.sites.n, FEWEST_NODES, MOST_NODES)
        finest = (extent.prod() / nodes) ** (1 / 3)
        self.spacing = float(max(finest, min(tolerance / 2, distance.size / 40)))
        coarse = np.ceil(extent / (STRIDE * self.spacing)).astype(int) + 1
        shape = tuple(STRIDE * (coarse - 1) + 1)

        vacant = np.ones(shape, bool)
        vacant[self._nearest_nodes(distance.sites.data)] = False
        self.gap = self.spacing * ndimage.distance_transform_edt(vacant)
        self.known = self.gap <= distance.reach

        queries = self.origin + STRIDE * self.spacing * np.argwhere(np.ones(coarse, bool))
        # The cube root of a thin plate's variance grows with distance, so it interpolates well.
        self.coarse_spread = np.cbrt(distance.creased.variance(queries)).reshape(coarse)
        self.coarse_mean = distance.smooth.mean(queries).reshape(coarse)

    def deviation(self, queries: np.ndarray) -> np.ndarray:
        """The standard deviation of the field."""
        step = STRIDE * self.spacing
        at = (queries - self.origin).T / step
        spread = ndimage.map_coordinates(self.coarse_spread, at, order=1, mode="nearest")
        gap = self.distance.sites.query(queries, distance_upper_bound=step, workers=-1)[0]
        # The grid misses the dips at the sites, where one site's value and slope set a bound.
        field = self.distance.creased
        bound = np.median(field.noise) ** 2 + 8 * field.kernel.scale**2 * gap**3
        return np.sqrt(np.minimum(spread**3, bound)).clip(1e-12)

    def near_surface(self, mean: np.ndarray | float, deviation: np.ndarray) -> np.ndarray:
        """The probability that a signed distance is within the tolerance of zero."""
        below = special.ndtr((self.tolerance - mean) / deviation)
        return below - special.ndtr((-self.tolerance - mean) / deviation)

    def around(self, queries: np.ndarray, radius: float) -> np.ndarray:
        """The known nodes within about `radius` of some queries or of the scan."""
        marked = self.gap == 0
        marked[self._nearest_nodes(queries)] = True
        return self.known & ndimage.maximum_filter(marked, 2 * int(radius / self.spacing) + 3)

    def allows(self, nodes: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Which queries are at one of `nodes`, and were not seen to be empty."""
        low, high = self.distance.box
        reached = ((queries > low) & (queries < high)).all(1) & nodes[self._nearest_nodes(queries)]
        return reached if self.free is None else reached & ~self.free.contains(queries)

    def volume(self) -> Volume:
        mean, spread = _refined(self.coarse_mean), _refined(self.coarse_spread)
        close = self.gap <= STRIDE * self.spacing / 2
        queries = self.origin + self.spacing * np.argwhere(close)
        deviation = spread**1.5
        mean[close], deviation[close] = self.distance.smooth.mean(queries), self.deviation(queries)
        surface, inside = np.zeros((2, *mean.shape), np.float16)
        judged = self.known.copy()
        if self.free is not None:
            nodes = self.origin + self.spacing * np.argwhere(self.known)
            judged[self.known] = ~self.free.contains(nodes)
        mean, deviation = mean[judged], deviation[judged].clip(1e-12)
        surface[judged] = self.near_surface(mean, deviation)
        inside[judged] = special.ndtr(-mean / deviation)
        return Volume(self.origin, self.spacing, surface, inside, self.known)

    def _nearest_nodes(self, queries: np.ndarray) -> tuple[np.ndarray, ...]:
        steps = (queries.clip(*self.distance.box) - self.origin) / self.spacing
        return tuple(np.rint(steps).astype(int).T)


def _refined(grid: np.ndarray) -> np.ndarray:
    """Trilinear values at `STRIDE` times the resolution."""
    for axis, count in enumerate(grid.shape):
        hats = np.arange(STRIDE * (count - 1) + 1)[:, None] / STRIDE - np.arange(count)
        grid = np.moveaxis(np.tensordot((1 - np.abs(hats)).clip(0), grid, (1, axis)), 0, axis)
    return grid
