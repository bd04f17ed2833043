"""Short names for the random draws that furniture recipes make by the dozen."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from amodal.scenes.chance import any_key, log_uniform

T = TypeVar("T")


@dataclass(frozen=True)
class Dice:
    rng: np.random.Generator

    def __call__(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def skewed(self, low: float, high: float) -> float:
        """Log-uniform: thin parts are commoner than thick ones."""
        return log_uniform(low, high, self.rng)

    def odds(self, probability: float) -> bool:
        return self.rng.random() < probability

    def maybe(self, probability: float, low: float, high: float) -> float:
        """A value in the range with the given probability, otherwise zero."""
        return self(low, high) if self.odds(probability) else 0.0

    def count(self, low: int, high: int) -> int:
        """A whole number, both ends included."""
        return int(self(low, high + 1))

    def pick(self, *options: T) -> T:
        return options[int(self(0, len(options)))]

    def weighted(self, weights: dict[T, float]) -> T:
        return any_key(weights, self.rng)
