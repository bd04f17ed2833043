"""The sizes of voxel that suit a scan. This imports no torch."""

from typing import Literal, NamedTuple

import numpy as np

from amodal.cgca.limits import ROOM_VOXEL, check_size, fits
from amodal.cgca.settings import ModelSettings
from amodal.geometry.components import clusters
from amodal.geometry.voxel_grid import group_cells
from amodal.scan import Findings, Levelled

# Metres. A few fixed sizes, so that two savings of one scan get the same.
VOXELS = np.array([0.002, 0.003, 0.005, 0.007, 0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2])
_FURNITURE = (0.65, 2.6)  # metres: the lengths of lone scans that may be of furniture
LARGEST_THING = 6.0
# Voxels along a small thing, along a large one, up what stands on a table, and across that table.
_SMALL, _LARGE, _TALL, _WIDE = 21, 28, 24, 110
_TABLE, _OUTDOORS = (0.5, 1.2), 15.0  # metres
_APART, _SHARE = 0.2, 0.1  # metres between a foreground and a backdrop, and the least share of each


class Levels(NamedTuple):
    """The voxels' sides, in metres."""

    main: float
    first: float | None  # fine voxels do not reach far, so such a level closes the large holes
    stands: bool  # the scan shows what its things stand on, so it is not one lone thing
    refined: bool  # finer levels follow where the scan shows more


def choose_levels(
    scan: Levelled, voxel: float | Literal["auto"], model: ModelSettings | None = None
) -> Levels:
    """For a model, or else the shipped one. Refuses a scan that is too large."""
    model = model or ModelSettings()
    # Only a layout network is told the voxel's size, and the rules are made for rooms at 5 cm.
    any_size = model.layout is not None and model.voxel == ROOM_VOXEL
    found, close_up = scan.findings, _is_close_up(scan)
    suited = choose_voxel(found, close_up) if any_size else model.voxel
    main = suited if voxel == "auto" else voxel
    check_size(found.extent, main)
    first = suited if main <= suited / 2 else None
    stands = found.floor is not None or close_up or _is_tabletop(found)
    return Levels(main, first, stands, any_size and voxel == "auto")


def _is_close_up(scan: Levelled) -> bool:
    """A dense view of a scene's foreground and backdrop, of the size of a piece of furniture."""
    found, longest = scan.findings, max(scan.findings.extent)
    if found.floor is not None or found.up_from != "walls":
        return False
    if not max(_FURNITURE[0], 2 * _WIDE * found.spacing) < longest < _FURNITURE[1]:
        return False
    cells = scan.points[group_cells(scan.points, ROOM_VOXEL).firsts]
    return (np.bincount(clusters(cells, _APART)) > _SHARE * len(cells)).sum() > 1


def _is_tabletop(found: Findings) -> bool:
    """Low things on a plane, which may be too cluttered to have been found as a floor."""
    width, depth, height = found.extent
    if found.floor is not None:
        return height < _FURNITURE[0]
    side = min(width, depth)
    return max(2.5 * height, _TABLE[0]) < side < _TABLE[1] and found.spacing < side / _WIDE


def choose_voxel(found: Findings, close_up: bool = False) -> float:
    """The voxel at which a scan is most like those that the model learned from."""
    longest, height, wanted = max(found.extent), found.extent[2], ROOM_VOXEL
    if close_up:
        wanted = longest / _WIDE
    elif _is_tabletop(found):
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
    fitting = (size for size in voxels_from(wanted) if fits(found.extent, size))
    return float(next(fitting, VOXELS[-1]))


def voxels_from(wanted: float) -> np.ndarray:
    """The fixed size that is nearest to this one, and all larger ones."""
    return VOXELS[np.abs(np.log(VOXELS / wanted)).argmin() :]
