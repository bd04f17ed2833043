"""Weighted sums of readings in the cells of a sparse grid.

It is point-based fusion (Keller et al., "Real-time 3D Reconstruction in Dynamic Scenes using
Point-based Fusion", 2013) with the points held in a spatial hash. Unlike a signed distance field,
it keeps what is thinner than its noise. Lengths are in cells, from the grid's origin.
"""

import numba
import numpy as np

from amodal.geometry.vectors import Vector, inlined, inner, minus, plus_scaled, vector
from amodal.geometry.voxel_keys import BITS, HALF, cells_of

# The columns of a cell's row. Those before SENSOR are sums, each term times its weight.
OFFSET, WEIGHT, NORMAL, COLOR, COLOR_WEIGHT = 0, 3, 4, 7, 10
SENSOR, PRIORITY, LAST_VIEW, COLUMNS = 11, 14, 15, 16

LEAST_COSINE = 0.1  # in the weight of a reading at a grazing angle, or with no normal

_WITHIN_BLOCK = 3 | 3 << BITS | 3 << 2 * BITS
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Cells:
    """Rows in order of first appearance, with a hash table from keys to rows."""

    def __init__(self, keys: np.ndarray | None = None, sums: np.ndarray | None = None) -> None:
        self._keys = np.empty(0, np.int64) if keys is None else keys
        self._sums = np.empty((0, COLUMNS), np.float32) if sums is None else sums
        self.table, self._count = np.empty(0, np.int32), len(self._keys)
        self._reserve(0)

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: self._count]

    @property
    def sums(self) -> np.ndarray:
        return self._sums[: self._count]

    def positions(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        sums = self.sums[rows, : WEIGHT + 1]
        return cells_of(self.keys[rows]) + (sums[:, :WEIGHT] / sums[:, WEIGHT:]).clip(0, 1)

    def add(
        self,
        points: np.ndarray,
        origin: np.ndarray,
        cell: float,
        sensors: np.ndarray,
        colors: np.ndarray,
        pixels: np.ndarray,
        normals: np.ndarray,
        view: int,
    ) -> None:
        """Readings in their own units. `sensors` may have one row, and `colors` none.

        A reading's normal is `normals[pixels[row]]`. All must lie within `HALF` cells.
        """
        self._reserve(len(points))
        grid = self.table, self._keys, self._sums, self._count
        readings = points, origin, 1 / cell, sensors, colors, pixels, normals
        self._count = _add(*grid, *readings, np.float32(view))

    def pooled(self, rows: np.ndarray, positions: np.ndarray) -> "Cells":
        """New cells, from some of these moved to other positions."""
        new = Cells()
        new._reserve(len(rows))
        new._count = _pool(new.table, new._keys, new._sums, self._sums, rows, positions)
        return new

    def doubled(self) -> "Cells":
        """The same readings in cells of twice the side."""
        new = self.pooled(np.arange(len(self)), self.positions() / 2)
        new.sums[:, SENSOR : SENSOR + 3] /= 2
        new.sums[:, :SENSOR] *= 4  # weights go by the square of the range in cells
        new.sums[:, PRIORITY] *= 4
        return new

    def _reserve(self, more: int) -> None:
        needed = self._count + more
        if needed > len(self._keys):
            keys, sums = self.keys, self.sums
            self._keys = np.empty(needed + self._count // 2, np.int64)
            self._sums = np.zeros((len(self._keys), COLUMNS), np.float32)
            self.keys[:], self.sums[:] = keys, sums
        if 2 * needed >= len(self.table):
            self.table = np.zeros(1 << max((2 * needed).bit_length(), 8), np.int32)
            _index(self.table, self.keys)


@inlined
def key_of(position: Vector) -> int:
    """As `keys_of` gives it."""
    x, y, z = position
    return int(x + HALF) | int(y + HALF) << BITS | int(z + HALF) << 2 * BITS


@inlined
def corner_of(key: int) -> Vector:
    mask = (1 << BITS) - 1
    x, y, z = key & mask, key >> BITS & mask, key >> 2 * BITS
    return float(x - HALF), float(y - HALF), float(z - HALF)


@inlined
def _digest(key: int) -> np.uint64:
    mixed = np.uint64(key) * _GOLDEN
    return (mixed ^ mixed >> np.uint64(32)) * _GOLDEN


@numba.njit(cache=True, inline="always")
def slot_of(table: np.ndarray, keys: np.ndarray, key: int) -> np.uint64:
    """Where a key's row + 1 is, or would go. The cells of a 4 × 4 × 4 block lie together."""
    within = (key & 3) | (key >> BITS & 3) << 2 | (key >> 2 * BITS & 3) << 4
    digest, mask = _digest(key & ~_WITHIN_BLOCK), np.uint64(len(table) - 1)
    slot = ((digest >> np.uint64(32)) + np.uint64(within)) & mask
    while table[slot] and keys[np.uint32(table[slot] - 1)] != key:
        slot = (slot + (digest >> np.uint64(8) | np.uint64(1))) & mask
    return slot


@numba.njit(cache=True, nogil=True)
def _index(table: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        table[slot_of(table, keys, keys[row])] = row + 1


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _add(
    table: np.ndarray,
    keys: np.ndarray,
    sums: np.ndarray,
    count: int,
    points: np.ndarray,
    origin: np.ndarray,
    scale: float,
    sensors: np.ndarray,
    colors: np.ndarray,
    pixels: np.ndarray,
    normals: np.ndarray,
    view: np.float32,
) -> int:
    """A reading weighs the cosine of its angle of incidence over the square of its range."""
    base, zero, last, at = (origin[0], origin[1], origin[2]), (0.0, 0.0, 0.0), -1, np.uint32(0)
    sensor = plus_scaled(zero, minus(vector(sensors, 0), base), scale)
    for row in range(len(points)):
        point = plus_scaled(zero, minus(vector(points, row), base), scale)
        if len(sensors) > 1:
            sensor = plus_scaled(zero, minus(vector(sensors, row), base), scale)
        normal, back = vector(normals, pixels[row]), minus(sensor, point)
        inverse = np.float32(1) / np.sqrt(np.float32(inner(back, back) + 1))
        weight = max(inner(normal, back) * inverse, LEAST_COSINE) * inverse * inverse
        key = key_of(point)
        if key != last:
            slot, last = slot_of(table, keys, key), key
            if not table[slot]:
                keys[count] = key
                count += 1
                table[slot] = count
            at = np.uint32(table[slot] - 1)
        if sums[at, LAST_VIEW] != view:
            sums[at, LAST_VIEW] = view
            # The views of a cell draw lots, so that all viewpoints keep some rays for free space.
            priority = weight * (1 + np.int64(_digest(key ^ int(view) << 30) >> np.uint64(40)))
            if priority > sums[at, PRIORITY]:
                sums[at, PRIORITY] = priority
                sums[at, SENSOR], sums[at, SENSOR + 1], sums[at, SENSOR + 2] = sensor
        x, y, z = minus(point, corner_of(key))
        terms = x, y, z, 1.0, normal[0], normal[1], normal[2]
        for column in range(COLOR):
            sums[at, column] += np.float32(weight * terms[column])
        if len(colors):
            sums[at, COLOR_WEIGHT] += np.float32(weight)
            for axis in range(3):
                sums[at, COLOR + axis] += np.float32(weight * colors[row, axis])
    return count


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _pool(
    table: np.ndarray,
    keys: np.ndarray,
    sums: np.ndarray,
    old: np.ndarray,
    rows: np.ndarray,
    positions: np.ndarray,
) -> int:
    count = 0
    for index, row in enumerate(rows):
        key = key_of(vector(positions, index))
        slot = slot_of(table, keys, key)
        if not table[slot]:
            keys[count] = key
            count += 1
            table[slot] = count
        at, offset = table[slot] - 1, minus(vector(positions, index), corner_of(key))
        for axis in range(3):
            sums[at, OFFSET + axis] += old[row, WEIGHT] * offset[axis]
        for column in range(WEIGHT, SENSOR):
            sums[at, column] += old[row, column]
        if old[row, PRIORITY] > sums[at, PRIORITY]:
            for column in range(SENSOR, PRIORITY + 1):
                sums[at, column] = old[row, column]
        sums[at, LAST_VIEW] = max(sums[at, LAST_VIEW], old[row, LAST_VIEW])
    return count
