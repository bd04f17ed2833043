"""Ray marching through a voxel grid in steps of one length, clipped by the slab method (Kay and
Kajiya 1986).

Lengths are in voxels, and voxel [i, j, k] spans from (i, j, k) to (i + 1, j + 1, k + 1).
"""

import numpy as np

from amodal.geometry.vectors import Vector, inlined, inner, minus, plus_scaled

Ray = tuple[Vector, Vector]  # an origin and a unit direction
MARGIN = 1e-6  # within the grid's far sides, so that rounding takes no step out of it


@inlined
def ray_between(origin: Vector, target: Vector) -> tuple[Ray, float]:
    """The ray and its length."""
    x, y, z = offset = minus(target, origin)
    length = np.sqrt(inner(offset, offset))
    scale = 1 / (length + 1e-300)
    return (origin, (scale * x, scale * y, scale * z)), length


@inlined
def march(shape: tuple[int, int, int], ray: Ray, start: float, stop: float, step: float) -> range:
    """Each n for which `start + n * step` is short of `stop` and in the grid. NaN gives none."""
    (origin, direction), near, far = ray, start, stop
    if not np.isfinite(inner(origin, direction)):
        return range(0)
    for axis in range(3):
        low, high = -origin[axis], shape[axis] - MARGIN - origin[axis]
        scale = 1 / (direction[axis] or 1e-300)
        near = max(near, min(low * scale, high * scale))
        far = min(far, max(low * scale, high * scale))
    if not near < far:
        return range(0)
    return range(int(np.ceil((near - start) / step)), int(np.ceil((far - start) / step)))


@inlined
def voxel_at(ray: Ray, along: float) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Only for the steps that `march` gives. Unsigned indices spare numba's test for negatives."""
    x, y, z = plus_scaled(ray[0], ray[1], along)
    return np.uint64(int(x)), np.uint64(int(y)), np.uint64(int(z))
