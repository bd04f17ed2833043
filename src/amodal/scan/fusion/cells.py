"""Weighted sums of readings in the cells of a sparse grid.

It is point-based fusion (Keller et al., "Real-time 3D Reconstruction in Dynamic Scenes using
Point-based Fusion", 2013) with the points held in a spatial hash. Unlike a signed distance field,
it keeps what is thinner than its noise. Lengths are in cells, from the grid's origin.
"""

import numba
import numpy as np

from amodal.geometry.vectors import Vector, inlined, inner, minus, vector
from amodal.geometry.voxel_keys import BITS, HALF, cells_of

# The columns of a cell's row. Those before SENSOR are sums, each term times its weight.
OFFSET, WEIGHT, NORMAL, COLOR, COLOR_WEIGHT = 0, 3, 4, 7, 10
SENSOR, PRIORITY, LAST_VIEW, COLUMNS = 11, 14, 15, 16

LEAST_COSINE = 0.1  # in the weight of a reading at a grazing angle, or with no normal
BLOCK = 1 << 15  # readings whose intermediate values fit in a processor's cache

_WITHIN_BRICK = 3 | 3 << BITS | 3 << 2 * BITS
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
        # In three short loops, in which no step waits on a branch that the processor guessed wrong.
        for start in range(0, len(points), BLOCK):
            block = slice(start, start + BLOCK)
            keys, offsets = _locate(points[block].reshape(-1), origin, 1 / cell)
            self._reserve(len(keys))
            rows, self._count = _rows_of(self.table, self._keys, self._count, keys)
            seen_from = (sensors[block] if len(sensors) > 1 else sensors) - origin
            readings = keys, offsets, seen_from / cell, colors[block], pixels[block], normals
            _accumulate(self._sums, rows, *readings, view)

    def pooled(self, rows: np.ndarray, positions: np.ndarray) -> "Cells":
        """New cells, from some of these moved to other positions."""
        new = Cells()
        new._reserve(len(rows))
        keys, offsets = _locate(positions.reshape(-1), np.zeros(3), 1.0)
        homes, new._count = _rows_of(new.table, new._keys, 0, keys)
        _pool(new._sums, homes, offsets, self._sums, rows)
        return new

    def doubled(self) -> "Cells":
        """The same readings in cells of twice the side."""
        new = self.pooled(np.arange(len(self)), self.positions() / 2)
        new.sums[:, SENSOR : SENSOR + 3] /= 2
        new.sums[:, :SENSOR] *= 4  # weights go by the square of the range in cells
        new.sums[:, PRIORITY] *= 2
        return new

    def _reserve(self, more: int) -> None:
        needed = self._count + more
        if needed > len(self._keys):
            keys, sums = self.keys, self.sums
            self._keys = np.empty(needed + self._count, np.int64)
            self._sums = np.zeros((len(self._keys), COLUMNS), np.float32)
            self.keys[:], self.sums[:] = keys, sums
        if 3 * needed >= len(self.table):
            self.table = np.zeros(1 << max((3 * needed).bit_length(), 8), np.int32)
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
    """Where a key's row + 1 is, or would go. The cells of a 4 × 4 × 4 brick lie together."""
    within = (key & 3) | (key >> BITS & 3) << 2 | (key >> 2 * BITS & 3) << 4
    digest, mask = _digest(key & ~_WITHIN_BRICK), np.uint64(len(table) - 1)
    slot = ((digest >> np.uint64(32)) + np.uint64(within)) & mask
    while table[slot] and keys[np.uint32(table[slot] - 1)] != key:
        slot = (slot + (digest >> np.uint64(8) | np.uint64(1))) & mask
    return slot


@numba.njit(cache=True, nogil=True)
def _index(table: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        table[slot_of(table, keys, keys[row])] = row + 1


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _locate(flat: np.ndarray, origin: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Each point's key, and its (3, n) offset in that cell. Flat input lets this be vectorised."""
    count, (a, b, c) = len(flat) // 3, (origin[0], origin[1], origin[2])
    keys, offsets = np.empty(count, np.int64), np.empty((3, count), np.float32)
    for row in range(count):
        x, y = (flat[3 * row] - a) * scale + HALF, (flat[3 * row + 1] - b) * scale + HALF
        z = (flat[3 * row + 2] - c) * scale + HALF
        i, j, k = np.int32(x), np.int32(y), np.int32(z)
        keys[row] = np.int64(i) | np.int64(j) << BITS | np.int64(k) << 2 * BITS
        offsets[0, row], offsets[1, row], offsets[2, row] = x - i, y - j, z - k
    return keys, offsets


@numba.njit(cache=True, nogil=True)
def _rows_of(
    table: np.ndarray, keys: np.ndarray, count: int, wanted: np.ndarray
) -> tuple[np.ndarray, int]:
    """New keys get the next rows. Also gives the number of rows afterwards."""
    rows = np.empty(len(wanted), np.uint32)
    for index in range(len(wanted)):
        slot = slot_of(table, keys, wanted[index])
        if not table[slot]:
            keys[count] = wanted[index]
            count += 1
            table[slot] = count
        rows[index] = table[slot] - 1
    return rows, count


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _accumulate(
    sums: np.ndarray,
    rows: np.ndarray,
    keys: np.ndarray,
    offsets: np.ndarray,
    sensors: np.ndarray,
    colors: np.ndarray,
    pixels: np.ndarray,
    normals: np.ndarray,
    view: int,
) -> None:
    """A reading weighs the cosine of its angle of incidence over the square of its range."""
    one, sensor = np.float32(1), vector(sensors, 0)
    for index in range(len(rows)):
        if len(sensors) > 1:
            sensor = vector(sensors, index)
        row, pixel, back = rows[index], pixels[index], minus(sensor, corner_of(keys[index]))
        x, y, z = normals[pixel, 0], normals[pixel, 1], normals[pixel, 2]
        inverse = one / np.sqrt(np.float32(inner(back, back)) + one)
        cosine = np.float32(inner((x, y, z), back)) * inverse
        weight = max(cosine, np.float32(LEAST_COSINE)) * inverse * inverse
        terms = offsets[0, index], offsets[1, index], offsets[2, index], one, x, y, z
        for column in range(COLOR):
            sums[row, column] += weight * terms[column]
        sums[row, LAST_VIEW] = view
        # The views of a cell draw lots, so that all viewpoints keep some rays for free space.
        lot = np.int32(_digest(keys[index] + (view << 30)) >> np.uint64(40))
        priority = inverse * np.float32(lot + 1)
        if priority > sums[row, PRIORITY]:
            sums[row, PRIORITY] = priority
            sums[row, SENSOR], sums[row, SENSOR + 1], sums[row, SENSOR + 2] = sensor
        if len(colors):
            sums[row, COLOR_WEIGHT] += weight
            for axis in range(3):
                sums[row, COLOR + axis] += weight * np.float32(colors[index, axis])


@numba.njit(cache=True, nogil=True)
def _pool(
    sums: np.ndarray, homes: np.ndarray, offsets: np.ndarray, old: np.ndarray, rows: np.ndarray
) -> None:
    for index in range(len(rows)):
        row, home = rows[index], homes[index]
        for axis in range(3):
            sums[home, OFFSET + axis] += old[row, WEIGHT] * offsets[axis, index]
        for column in range(WEIGHT, SENSOR):
            sums[home, column] += old[row, column]
        if old[row, PRIORITY] > sums[home, PRIORITY]:
            for column in range(SENSOR, PRIORITY + 1):
                sums[home, column] = old[row, column]
        sums[home, LAST_VIEW] = max(sums[home, LAST_VIEW], old[row, LAST_VIEW])
