"""How large a scan the model takes, and what a run will cost. This imports no torch."""

import numpy as np

from amodal.errors import InputError

MOST_VOLUME = 12_000.0  # m³ of the scan's box: some 200 rooms
_MARGIN = 0.7  # metres that the model adds to each side's length
# Fitted to benchmarks/completion.py, on two cores.
_PLAN_SECONDS, _MESH_SECONDS = 0.004, 0.004  # for each m³
_BASE_BYTES, _BYTES, _MESH_BYTES = 4e8, 2.5e6, 1e5  # the last two for each m³


def check_size(extent: np.ndarray) -> None:
    if _volume(extent) > MOST_VOLUME:
        sides = " × ".join(f"{side:.3g}" for side in extent)
        raise InputError(
            f"it spans {sides} m, more than the {MOST_VOLUME:,.0f} m³ that cgca completes at once; "
            "check --units, or complete a part with --region"
        )


def cost(extent: np.ndarray, samples: int) -> tuple[float, float]:
    """Rough seconds and bytes."""
    volume, meshes = _volume(extent), samples + 1
    seconds = volume * (_PLAN_SECONDS + meshes * _MESH_SECONDS)
    return seconds, _BASE_BYTES + volume * (_BYTES + meshes * _MESH_BYTES)


def _volume(extent: np.ndarray) -> float:
    return float(np.prod(np.asarray(extent) + _MARGIN))
