"""The small networks that judge a scan's layout. benchmarks/fit_layout.py fits them."""

from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy

WEIGHTS = Path(__file__).with_name("layout.safetensors")


def log_odds(network: Literal["up", "feet"], features: np.ndarray) -> np.ndarray:
    """The mean of a few perceptrons with one hidden layer, held as one wide layer."""
    hidden, bias, output = (
        _weights()[f"{network}.{part}"] for part in ("hidden", "bias", "output")
    )
    return np.tanh(features @ hidden + bias) @ output


@cache
def _weights() -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(WEIGHTS)
