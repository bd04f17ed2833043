"""Where completions differ."""

from collections.abc import Sequence

import numpy as np

from amodal.geometry.meshes.bvh import BVH
from amodal.geometry.meshes.mesh import Mesh


def spread(
    points: np.ndarray, completions: Sequence[Mesh], own: int, unit: float = 1.0
) -> np.ndarray:
    """(n,) float32: the mean distance to all completions but the points' own, or else zeros."""
    others = [mesh for number, mesh in enumerate(completions) if number != own and len(mesh.faces)]
    total = sum((BVH(mesh).distance(points) for mesh in others), np.zeros(len(points)))
    return (total / (max(len(others), 1) * unit)).astype(np.float32)
