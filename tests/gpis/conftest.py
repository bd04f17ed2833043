import numpy as np
import pytest


@pytest.fixture(scope="session")
def sphere():
    """Random points on the unit sphere in `dimensions`, which are their own normals."""

    def points(count, dimensions=3, seed=0):
        vectors = np.random.default_rng(seed).normal(size=(count, dimensions))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return points
