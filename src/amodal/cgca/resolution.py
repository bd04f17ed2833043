"""The size of voxel that suits a scan. This imports no torch."""

import numpy as np

from amodal.cgca.limits import ROOM_VOXEL, fits
from amodal.scan import Findings

# Metres. A few fixed sizes, so that two savings of one scan get the same.
VOXELS = np.array([0.002, 0.003, 0.005, 0.007, 0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2])
_FURNITURE = (0.65, 2.6)  # metres: the lengths of lone scans that may be of furniture
LARGEST_THING = 6.0
# Voxels along a small thing, along a large one, up what stands on a table, and across that table.
_SMALL, _LARGE, _TALL, _WIDE = 21, 28, 24, 110
_TABLE, _OUTDOORS = (0.5, 1.2), 15.0  # metres


def is_tabletop(found: Findings) -> bool:
    """Low things on a plane, which may be too cluttered to have been found as a floor."""
    width, depth, height = found.extent
    if found.floor is not None:
        return height < _FURNITURE[0]
    side = min(width, depth)
    return max(2.5 * height, _TABLE[0]) < side < _TABLE[1] and found.spacing < side / _WIDE


def choose_voxel(found: Findings) -> float:
    """The voxel at which a scan is most like those that the model learned from."""
    longest, height, wanted = max(found.extent), found.extent[2], ROOM_VOXEL
    if is_tabletop(found):
        wanted = min(max(height / _TALL, longest / _WIDE, 2 * found.spacing), ROOM_VOXEL)
    elif longest < _FURNITURE[0]:  # a sparse one is more likely a part of something larger
        wanted = min(max(longest / _SMALL, 3 * found.spacing), ROOM_VOXEL)
    elif (
        found.floor is None and found.up_from != "walls" and _FURNITURE[1] < longest < LARGEST_THING
    ):
        # A dense one may be a camera's view of a room, with no floor in it.
        wanted = max(min(longest / _LARGE, 5 * found.spacing), ROOM_VOXEL)
    elif longest > _OUTDOORS:
        wanted = max(found.spacing / 2, ROOM_VOXEL)
    nearest = np.abs(np.log(VOXELS / wanted)).argmin()
    fitting = (size for size in VOXELS[nearest:] if fits(found.extent, size))
    return float(next(fitting, VOXELS[-1]))
