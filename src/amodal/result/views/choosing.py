"""The views that would reveal the most, each allowing for those before it."""

from bisect import insort
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from amodal.result.views.camera import Camera
from amodal.result.views.visibility import Hidden

# The search tries a share of all places, then twice a few of those nearest to each leader.
FIRST_SHARE, FEWEST_FIRST, MOST_FIRST = 1 / 150, 150, 2000
LEADERS, FEW, NEAREST = 4, 10, (300, 30)
BATCH = 500  # places traced at a time
GAZE = Camera(fov=(90, 70))  # gives a direction to a sensor that sees all round


class Choice(NamedTuple):
    place: int
    aim: np.ndarray
    patches: np.ndarray  # those that it would be the first to see


class Chooser:
    """Greedy choice among places. `aims` fixes each one's direction, which is otherwise free."""

    def __init__(
        self, hidden: Hidden, camera: Camera, places: np.ndarray, aims: np.ndarray | None = None
    ) -> None:
        self._hidden, self._camera, self._places, self._aims = hidden, camera, places, aims
        self._unseen = np.ones(len(hidden.places), bool)
        self._in_sight: dict[int, np.ndarray] = {}  # of each place that was tried

    def among_all(self) -> Iterator[Choice]:
        """Every place is tried. Ends when none reveals anything more."""
        self._try(np.arange(len(self._places)))
        while choice := self._take():
            yield choice

    def by_search(self, rng: np.random.Generator) -> Iterator[Choice]:
        """The same for places that fill a space, and are too many to try."""
        count = len(self._places)
        self._try(
            rng.permutation(count)[: int(np.clip(FIRST_SHARE * count, FEWEST_FIRST, MOST_FIRST))]
        )
        columns = np.ascontiguousarray(self._places.T, np.float32)
        while True:
            for nearest in NEAREST:
                for leader in self._leaders(LEADERS):
                    gaps = np.square(columns - columns[:, leader.place, None]).sum(axis=0)
                    around = np.argpartition(gaps, min(nearest, count - 1))[:nearest]
                    self._try(rng.permutation(np.sort(around))[:FEW])
            if not (choice := self._take()):
                return
            yield choice

    def _try(self, places: np.ndarray) -> None:
        new = [place for place in places.tolist() if place not in self._in_sight]
        for start in range(0, len(new), BATCH):
            batch = new[start : start + BATCH]
            seen = self._hidden.seen_from(self._places[batch], *self._camera.range)
            self._in_sight.update(zip(batch, map(np.flatnonzero, seen), strict=True))

    def _take(self) -> Choice | None:
        leaders = self._leaders(1)
        if not leaders or not len(leaders[0].patches):
            return None
        (choice,) = leaders
        if self._camera.all_round and self._aims is None:
            choice = choice._replace(aim=self._aimed(choice.place, GAZE).aim)
        self._unseen[choice.patches] = False
        return choice

    def _leaders(self, count: int) -> list[Choice]:
        """The best of the places tried. What one sees all round bounds what any aim sees."""
        bounds = {p: np.count_nonzero(self._unseen[seen]) for p, seen in self._in_sight.items()}
        leaders: list[Choice] = []
        for place in sorted(bounds, key=lambda place: -bounds[place]):
            if len(leaders) >= count and bounds[place] <= len(leaders[count - 1].patches):
                break
            insort(leaders, self._aimed(place, self._camera), key=lambda c: -len(c.patches))
        return leaders[:count]

    def _aimed(self, place: int, camera: Camera) -> Choice:
        aims = camera.aims if self._aims is None else self._aims[place, None]
        patches = self._in_sight[place][self._unseen[self._in_sight[place]]]
        rays = self._hidden.places[patches] - self._places[place].astype(np.float32)
        covered = camera.covers(aims, rays)
        best = np.count_nonzero(covered, axis=1).argmax()
        return Choice(place, aims[best], patches[covered[best]])
