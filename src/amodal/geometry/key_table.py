"""Hash tables of voxel keys that grow as a surface is followed, by open addressing."""

from collections.abc import Callable

import numba
import numpy as np


class KeyTable:
    """Numbers integer keys in order of first appearance."""

    def __init__(self) -> None:
        self.count = 0
        self._keys, self._slots = np.empty(512, np.int64), np.full(1024, -1, np.int32)

    def add(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each of `keys` (n,), and the keys that were new, in order."""
        keys, numbers = np.ascontiguousarray(keys, np.int64), np.empty(len(keys), np.int64)
        before, done = self.count, 0
        while True:
            done, self.count = _add(self._slots, self._keys, self.count, keys, numbers, done)
            if done == len(keys):
                return numbers, self._keys[before : self.count]
            old, self._keys = self._keys, np.empty(4 * self.count, np.int64)
            self._slots = np.full(2 * len(self._keys), -1, np.int32)
            _add(self._slots, self._keys, 0, old, np.empty_like(old), 0)


class Memo:
    """A function from keys (n,) to rows (n, ...) that is asked about each key only once."""

    def __init__(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        self._function, self._table, self._rows = function, KeyTable(), np.empty(0)

    def __call__(self, keys: np.ndarray) -> np.ndarray:
        numbers, fresh = self._table.add(keys)
        count = self._table.count
        if len(fresh) or not count:
            rows, kept = self._function(fresh), count - len(fresh)
            if not kept:
                self._rows = np.array(rows)
            elif count > len(self._rows):
                self._rows = np.concatenate([self._rows[:kept], rows, self._rows])
            else:
                self._rows[kept:count] = rows
        return self._rows.take(numbers, axis=0)


@numba.njit(cache=True, nogil=True)
def _add(
    slots: np.ndarray,
    known: np.ndarray,
    count: int,
    keys: np.ndarray,
    numbers: np.ndarray,
    start: int,
) -> tuple[int, int]:
    """Stops when `known` is full. Returns how many keys are done, and how many are known."""
    mask = len(slots) - 1
    for row in range(start, len(keys)):
        key = keys[row]
        mixed = (key >> 2) * -0x61C8864680B583EB  # four keys in a row share a cache line
        slot = ((mixed >> 40 ^ mixed >> 20) + (key & 3)) & mask
        while slots[slot] >= 0 and known[slots[slot]] != key:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            if count == len(known):
                return row, count
            slots[slot], known[count] = count, key
            count += 1
        numbers[row] = slots[slot]
    return len(keys), count
