"""What the calibration is told of a voxel's neighbourhood, and of the whole scan."""

import numpy as np
import torch
from scipy import ndimage, special
from torch.nn import functional

from amodal.cgca.networks.planner import WITHIN_A_VOXEL
from amodal.cgca.tiling.planning import UNCORRECTED, Evidence

_SLABS = (1, 9, 9), (9, 1, 9), (9, 9, 1)  # cells: two walls and a floor


def surroundings(
    plan: np.ndarray, scanned: np.ndarray, evidence: Evidence, chosen: np.ndarray
) -> np.ndarray:
    """Features, up to about 4 in size, for the voxels with these flat indices.

    They are taken on cells of 2×2×2 voxels, and reach no farther than a tile's halo.
    """
    cells = tuple(axis // 2 for axis in np.unravel_index(chosen, scanned.shape))

    def mean(volume: np.ndarray, window: int | tuple[int, ...]) -> np.ndarray:
        return ndimage.uniform_filter(volume, window, mode="constant")[cells].clip(0)

    def pooled(volume: torch.Tensor) -> np.ndarray:
        return functional.avg_pool3d(volume[None], 2)[0].numpy()

    corner = special.expit(plan[::2, ::2, ::2, WITHIN_A_VOXEL])
    scan_and_doubt = [
        16 * np.sqrt(mean(volume, window))
        for volume in (pooled(torch.from_numpy(scanned)), corner * (1 - corner))
        for window in (5, 11)
    ]
    hints = [np.full(len(chosen), 4 * hint) for hint in (*evidence.hints, evidence.has_floor)]

    fine, second = (torch.from_numpy(plan[..., i]).sigmoid() for i in (WITHIN_A_VOXEL, UNCORRECTED))
    near = pooled(fine)
    along_x, along_y, level = (16 * mean(near, slab) for slab in _SLABS)
    flatness = np.maximum(along_x, along_y), np.minimum(along_x, along_y), level
    second_opinion = (
        plan.reshape(scanned.size, -1)[chosen, UNCORRECTED].clip(-8, 8),
        4 * mean(pooled((fine - second).abs_()), 3) / (0.1 + mean(near, 3)),
    )
    return np.stack([*scan_and_doubt, *hints, *flatness, *second_opinion], 1, dtype=np.float32)
