"""How large a scan the model takes, and what a run will cost. This imports no torch."""

import numpy as np
from numpy.typing import ArrayLike

from amodal.errors import InputError

ROOM_VOXEL = 0.05  # metres: that of the model's rooms and furniture, and of the figures below
MOST_VOXELS = 480_000_000  # in the scan's box, where each gets a plan and probabilities
_MARGIN = 0.7  # metres that the model adds to each side's length
# Fitted to `python benchmarks buildings`, on two cores. The surface is in m², and the box in m³.
_PLAN_SECONDS, _MESH_SECONDS = 0.005, 0.003  # a m², and a m² of each mesh
_BASE_BYTES, _PLAN_BYTES, _BOX_BYTES = 6e8, 1.1e5, 5e4  # in all, and two for each m³
_MESH_BYTES, _WAITING_BYTES = 1.05e5, 5e4  # a m² of each mesh: joined, and while tiles still run
_CHAIN_SECONDS, _CHAIN_BYTES = 0.02, 1e6  # of each mesh, however small the scan
_COPIES = 4  # meshes' worth that joining or saving one takes
_TILE_BYTES, _TILE_SURFACE = 3.7e6, 230.0  # a m² of the tile in hand, and the most that it holds
# Completed surface for each m² scanned. A sparse scan of a large box grows more, up to the second.
_GROWTH, _MOST_GROWTH, _SURFACE_IN_A_BOX = 1.4, 6.0, 0.7


def fits(extent: ArrayLike, voxel: float) -> bool:
    return _volume(np.asarray(extent) * ROOM_VOXEL / voxel) <= MOST_VOXELS * ROOM_VOXEL**3


def check_size(extent: ArrayLike, voxel: float) -> None:
    if not fits(extent, voxel):
        sides = " × ".join(f"{side:.3g}" for side in np.asarray(extent))
        raise InputError(
            f"it spans {sides} m, more than the {MOST_VOXELS * voxel**3:,.10g} m³ that cgca "
            f"completes at once in voxels of {voxel:g} m; check --units, give a larger --voxel, "
            "or complete a part with --region"
        )


def is_out_of_memory(error: BaseException) -> bool:
    """On a CPU torch raises a plain `RuntimeError`, which only its words tell from others."""
    signs = ("out of memory", "DefaultCPUAllocator", "bad_alloc")
    by_torch = isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
    return by_torch or isinstance(error, MemoryError)


def cost(
    extent: np.ndarray, scanned_area: float, samples: int, voxel: float
) -> tuple[float, float]:
    """Rough seconds and bytes."""
    extent, scanned_area = extent * ROOM_VOXEL / voxel, scanned_area * (ROOM_VOXEL / voxel) ** 2
    filled = _SURFACE_IN_A_BOX * _volume(extent)
    surface = min(max(filled, _GROWTH * scanned_area), _MOST_GROWTH * scanned_area)
    meshes = samples + 1
    working = _TILE_BYTES * min(surface, _TILE_SURFACE) + _PLAN_BYTES * _volume(extent)
    sampling = working + _WAITING_BYTES * surface * meshes
    joining = _MESH_BYTES * surface * (meshes + _COPIES)
    peak = _BASE_BYTES + _BOX_BYTES * _volume(extent) + max(sampling, joining)
    seconds = surface * (_PLAN_SECONDS + meshes * _MESH_SECONDS)
    return seconds + meshes * _CHAIN_SECONDS, peak + meshes * _CHAIN_BYTES


def _volume(extent: np.ndarray) -> float:
    return float(np.prod(np.asarray(extent) + _MARGIN))
