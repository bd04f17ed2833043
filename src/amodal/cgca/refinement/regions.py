"""The regions that get a finer level, and the size of voxel for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from amodal.cgca.inference.lattice import interpolate
from amodal.cgca.refinement.misfits import find_misfits
from amodal.cgca.resolution import voxels_from
from amodal.estimate import Estimate

_SPACINGS, _THICKNESSES = 1.3, 5.0  # that a fine voxel spans
_FINEST, _COARSEST = 1 / 8, 0.45  # of the coarse voxel
_BUDGET = 2_000_000  # fine voxels that all regions may read, and as many again as the coarse level
_LARGEST_BOX = 40_000_000  # fine voxels


@dataclass(frozen=True)
class Region:
    """Some coarse voxels. Points are in metres."""

    mask: np.ndarray  # (x, y, z) bool, false all round its sides
    corner: np.ndarray
    coarse: float  # the side of the mask's voxels
    fine: float

    @property
    def cost(self) -> float:
        """The fine voxels that its level reads, or infinity if their box is too large."""
        each = (self.coarse / self.fine) ** 3
        return self._widened.sum() * each if self.mask.size * each < _LARGEST_BOX else np.inf

    def contains(self, points: np.ndarray) -> np.ndarray:
        """With the mask's corners rounded off."""
        return interpolate(self._blurred, self._in_voxels(points))[:, 0] > 0.45

    def reads(self, points: np.ndarray) -> np.ndarray:
        """Which points lie in it or a voxel round it, where its level must meet the coarse one."""
        cells, wide = (self._in_voxels(points) + 1).astype(np.int32), self._widened
        return wide.take(np.ravel_multi_index(tuple(cells.T), wide.shape, mode="clip"))

    @cached_property
    def _blurred(self) -> np.ndarray:
        return ndimage.uniform_filter(self.mask.astype(np.float32), 3, mode="constant")[..., None]

    @cached_property
    def _widened(self) -> np.ndarray:
        return np.pad(ndimage.maximum_filter(self.mask, 3), 1)

    def _in_voxels(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.corner) / self.coarse).astype(np.float32)


def find_regions(coarse: Estimate, points: np.ndarray) -> list[Region]:
    """Where the scan's points show more than the best guess holds, most points first.

    Past the budget a region gets larger voxels, or is left as it is.
    """
    volume, best = coarse.volume, coarse.best
    if not len(best.faces):
        return []
    scaled = replace(best, vertices=best.vertices / np.float32(volume.spacing))
    if (misfits := find_misfits(points / volume.spacing, scaled)) is None:
        return []
    regions, budget = [], float(_BUDGET + volume.known.size)
    wanted = max(_SPACINGS * misfits.spacing, _THICKNESSES * misfits.thickness, _FINEST)
    sizes = voxels_from(wanted * volume.spacing)
    sizes = sizes[sizes <= _COARSEST * volume.spacing].tolist()
    for mask, corner in _masks_round(misfits.points):
        options = (Region(mask, corner * volume.spacing, volume.spacing, size) for size in sizes)
        if chosen := next((option for option in options if option.cost <= budget), None):
            regions.append(chosen)
            budget -= chosen.cost
    return regions


def _masks_round(points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Masks with their corners: a voxel round the points, with the gaps between them closed."""
    cells = np.floor(points).astype(int)
    low = cells.min(axis=0) - 3
    cells -= low
    mask = np.zeros(cells.max(axis=0) + 4, bool)
    mask[tuple(cells.T)] = True
    wide = ndimage.maximum_filter(mask, 5)
    labels, mask = ndimage.label(wide, np.ones((3, 3, 3)))[0], ndimage.minimum_filter(wide, 3)
    boxes = ndimage.find_objects(labels)
    for index in np.argsort(-np.bincount(labels[tuple(cells.T)] - 1), kind="stable"):
        box = boxes[index]
        yield mask[box] & (labels[box] == index + 1), low + [side.start for side in box]
