"""Which source rows feed which target rows of a convolution."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torch import Tensor

Layout = TypeVar("Layout")


@dataclass(frozen=True, eq=False)
class KernelMap:
    """Target row i reads, through weight j, the source row whose key is target[i] + steps[j].

    It holds keys and never grids, so a grid can cache it without making a reference cycle.
    """

    source: Tensor
    target: Tensor
    steps: Tensor
    sign: int = 1  # -1 in a transposed map, which subtracts the steps
    _layouts: dict[tuple[Callable, int], Any] = field(default_factory=dict, repr=False)

    def transposed(self) -> "KernelMap":
        """The same pairs with source and target swapped. The two maps share one cache."""
        return KernelMap(self.target, self.source, self.steps, -self.sign, self._layouts)

    def layout(self, build: Callable[["KernelMap"], Layout]) -> Layout:
        """The pairs in the form that `build` gives them, built on first use."""
        key = (build, self.sign)
        if key not in self._layouts:
            self._layouts[key] = build(self)
        return self._layouts[key]
