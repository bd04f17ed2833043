"""The size of voxel that suits a scan. This imports no torch."""

from amodal.scan import Findings

ROOM_VOXEL = 0.05  # metres
VOXELS = (0.002, 0.5)  # the sides that may be asked for


def choose_voxel(found: Findings) -> float:
    longest = max(found.extent)
    if found.floor is None:
        voxel = longest / 26 if longest < 0.7 else max(ROOM_VOXEL, longest / 40) if longest < 6 else ROOM_VOXEL
    else:
        voxel = min(ROOM_VOXEL, longest / 80)
    return max(voxel, min(2 * found.spacing, ROOM_VOXEL), VOXELS[0])
