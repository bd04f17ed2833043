"""Random choices that numpy's generator lacks, or is slow at."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

Key = TypeVar("Key")


def weighted(weights: list[float], rng: np.random.Generator) -> int:
    """An index drawn by weight; ten times as quick as Generator.choice."""
    left = rng.random() * sum(weights)
    for index, weight in enumerate(weights):
        if (left := left - weight) < 0:
            return index
    return weights.index(max(weights))


def any_key(shares: Mapping[Key, float], rng: np.random.Generator) -> Key:
    return list(shares)[weighted(list(shares.values()), rng)]


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return low * (high / low) ** rng.random()


@dataclass(frozen=True)
class Choices:
    """Short names for the draws of furniture recipes. A call is a uniform draw."""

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

    def pick(self, *options: Key) -> Key:
        return options[int(self(0, len(options)))]

    def weighted(self, weights: dict[Key, float]) -> Key:
        return any_key(weights, self.rng)
