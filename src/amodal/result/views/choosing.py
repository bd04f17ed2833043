"""Next-best views by greedy maximum coverage: each sees the most that those before it miss."""

from bisect import insort
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from amodal.result.views.camera import Camera
from amodal.result.views.visibility import Hidden

# The search tries a share of all positions, then a few near each of the best, in two rounds.
FIRST_SHARE, FEWEST_FIRST, MOST_FIRST = 1 / 150, 150, 2000
LEADERS, FEW, NEAREST = 4, 10, (300, 30)
BATCH = 500  # positions traced at a time
GAZE = Camera(fov=(90, 70))  # gives a direction to a sensor that sees all round


class Choice(NamedTuple):
    viewpoint: int
    aim: np.ndarray
    patches: np.ndarray  # those that it would be the first to see


class Chooser:
    """Greedy choice among positions. `aims` fixes each one's direction, which is otherwise free."""

    def __init__(
        self, hidden: Hidden, camera: Camera, positions: np.ndarray, aims: np.ndarray | None = None
    ) -> None:
        self._hidden, self._camera, self._positions, self._aims = hidden, camera, positions, aims
        self._unseen = np.ones(len(hidden.positions), bool)
        self._in_sight: dict[int, np.ndarray] = {}  # of each viewpoint that was tried

    def among_all(self) -> Iterator[Choice]:
        """Every viewpoint is tried. Ends when none reveals anything more."""
        self._try(np.arange(len(self._positions)))
        while choice := self._take():
            yield choice

    def by_search(self, rng: np.random.Generator) -> Iterator[Choice]:
        """The same for positions that fill a space, and are too many to try."""
        count = len(self._positions)
        self._try(
            rng.permutation(count)[: int(np.clip(FIRST_SHARE * count, FEWEST_FIRST, MOST_FIRST))]
        )
        columns = np.ascontiguousarray(self._positions.T, np.float32)
        while True:
            for nearest in NEAREST:
                for leader in self._leaders(LEADERS):
                    gaps = np.square(columns - columns[:, leader.viewpoint, None]).sum(axis=0)
                    around = np.argpartition(gaps, min(nearest, count - 1))[:nearest]
                    self._try(rng.permutation(np.sort(around))[:FEW])
            if not (choice := self._take()):
                return
            yield choice

    def _try(self, positions: np.ndarray) -> None:
        new = [viewpoint for viewpoint in positions.tolist() if viewpoint not in self._in_sight]
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            seen = self._hidden.seen_from(self._positions[batch], *self._camera.range)
            self._in_sight.update(zip(batch, map(np.flatnonzero, seen), strict=True))

    def _take(self) -> Choice | None:
        leaders = self._leaders(1)
        if not leaders or not len(leaders[0].patches):
            return None
        (choice,) = leaders
        if self._camera.all_round and self._aims is None:
            choice = choice._replace(aim=self._aimed(choice.viewpoint, GAZE).aim)
        self._unseen[choice.patches] = False
        return choice

    def _leaders(self, count: int) -> list[Choice]:
        """The best of the positions tried. What one sees all round bounds what any aim sees."""
        bounds = {p: np.count_nonzero(self._unseen[seen]) for p, seen in self._in_sight.items()}
        leaders: list[Choice] = []
        for viewpoint in sorted(bounds, key=lambda viewpoint: -bounds[viewpoint]):
            if len(leaders) >= count and bounds[viewpoint] <= len(leaders[count - 1].patches):
                break
            insort(leaders, self._aimed(viewpoint, self._camera), key=lambda c: -len(c.patches))
        return leaders[:count]

    def _aimed(self, viewpoint: int, camera: Camera) -> Choice:
        aims = camera.aims if self._aims is None else self._aims[viewpoint, None]
        patches = self._in_sight[viewpoint][self._unseen[self._in_sight[viewpoint]]]
        rays = self._hidden.positions[patches] - self._positions[viewpoint].astype(np.float32)
        covered = camera.covers(aims, rays)
        best = np.count_nonzero(covered, axis=1).argmax()
        return Choice(viewpoint, aims[best], patches[covered[best]])
