"""The views that vote: a few for each place and direction, however long a sensor lingers there."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from amodal.scan.fusion.range_image import RangeImage

PLACE = 50  # cells across
KEPT = 6  # views of each place and direction


class Keyframes:
    def __init__(self) -> None:
        self._groups: dict[tuple[float, ...], list[tuple[int, RangeImage]]] = defaultdict(list)
        self._cell = 0.0

    def __iter__(self) -> Iterator[tuple[int, RangeImage]]:
        """Each with its number, oldest first."""
        views = (view for group in self._groups.values() for view in group)
        return iter(sorted(views, key=lambda view: view[0]))

    def add(self, number: int, image: RangeImage, cell: float) -> None:
        """The newest always stays, and the others stay spread over time."""
        if cell != self._cell:
            earlier, self._groups, self._cell = list(self), defaultdict(list), cell
            for view in earlier:
                self.add(*view, cell)
        place, direction = np.rint(image.sensor / (PLACE * cell)), np.rint(1.5 * image.axes[2])
        group = self._groups[*place, *direction]
        group.append((number, image))
        if len(group) > KEPT:
            numbers = np.array([number for number, _ in group])
            del group[1 + int(np.argmin(numbers[2:] - numbers[:-2]))]
