"""Integer cells, in up to three dimensions, as single integers.

Moving a cell one step along an axis adds that axis's stride to its key.
"""

import numpy as np

BITS = 20  # for each axis, which leaves room to multiply a key by four
HALF = 1 << BITS - 1  # coordinates lie from -HALF to HALF - 1


def key_strides(dimensions: int = 3) -> np.ndarray:
    return 1 << BITS * np.arange(dimensions)


def keys_of(points: np.ndarray) -> np.ndarray:
    """The key of the unit cell that each of (n, d) points lies in."""
    return (np.floor(points).astype(np.int64) + HALF) @ key_strides(points.shape[1])


def cells_of(keys: np.ndarray, dimensions: int = 3) -> np.ndarray:
    return (keys[:, None] // key_strides(dimensions) & (1 << BITS) - 1) - HALF
