"""Kernel maps and dilations on the CPU, as merge walks along sorted keys."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

END = np.iinfo(np.int64).max  # above every key, so walks need no test for the end
LOOKAHEAD = 4

_Keys = NDArray[np.int64]
_Rows = NDArray[np.int32]


@njit(cache=True, nogil=True)
def list_pairs(
    source: _Keys,
    target: _Keys,
    steps: _Keys,
    order: _Keys,
    block_rows: int,
    sources: _Rows,
    targets: _Rows,
    spans: _Keys,
) -> None:
    """List the pairs of each block and offset in `sources` and `targets`, at spans[block, offset].

    `source` ends in LOOKAHEAD copies of END, and `order` sorts `steps`. Unsigned indices spare
    numba's test for negative ones.
    """
    cursors = np.empty(block_rows, np.uint64)
    walked = np.zeros(len(steps), np.uint64)
    count = np.uint64(0)
    for block in range(len(spans)):
        first = block * block_rows
        keys = target[first : first + block_rows]
        for rank in range(len(order)):
            offset = order[rank]
            step = steps[offset]
            # One step further along z, the last offset's cursors are already in place.
            if rank == 0 or step != steps[order[rank - 1]] + 1:
                at = walked[offset]
                for i in range(len(keys)):
                    wanted = keys[i] + step
                    while source[at + np.uint64(LOOKAHEAD - 1)] < wanted:
                        at += np.uint64(LOOKAHEAD)
                    behind = np.uint64(0)
                    for ahead in range(LOOKAHEAD - 1):  # no branch to mispredict
                        behind += np.uint64(source[at + np.uint64(ahead)] < wanted)
                    at += behind
                    cursors[i] = at
                walked[offset] = at
            spans[block, offset, 0] = count
            for i in range(len(keys)):
                at = cursors[i]
                found = np.uint64(source[at] == keys[i] + step)
                sources[count], targets[count] = at, first + i
                count += found
                cursors[i] = at + found
            spans[block, offset, 1] = count


@njit(cache=True, nogil=True)
def fill_table(table: _Rows, sources: _Rows, targets: _Rows, spans: _Keys) -> None:
    """Write each pair's source at table[offset, target]."""
    for block in range(len(spans)):
        for offset in range(len(table)):
            for pair in range(spans[block, offset, 0], spans[block, offset, 1]):
                table[offset, targets[pair]] = sources[pair]


def runs_of(values: _Keys) -> _Keys:
    """The first and last value (n, 2) of each run of consecutive values, which must be sorted."""
    gaps = np.diff(values) > 1
    return np.stack([values[np.r_[True, gaps]], values[np.r_[gaps, True]]], axis=1)


@njit(cache=True, nogil=True)
def dilate_runs(columns: _Keys, step_runs: _Keys) -> _Keys:
    """Every sum of a value in the runs `columns` and one in `step_runs`, sorted and distinct."""
    merged = np.empty((0, 2), np.int64)
    for run in range(len(step_runs)):
        low, high = step_runs[run, 0], step_runs[run, 1]
        out = np.empty((len(merged) + len(columns), 2), np.int64)
        old = new = count = 0
        for _ in range(len(out)):
            if new == len(columns) or (
                old < len(merged) and merged[old, 0] < columns[new, 0] + low
            ):
                first, last = merged[old, 0], merged[old, 1]
                old += 1
            else:
                first, last = columns[new, 0] + low, columns[new, 1] + high
                new += 1
            if count and first <= out[count - 1, 1] + 1:
                out[count - 1, 1] = max(out[count - 1, 1], last)
            else:
                out[count, 0], out[count, 1] = first, last
                count += 1
        merged = out[:count]

    count = 0
    for run in range(len(merged)):
        count += merged[run, 1] - merged[run, 0] + 1
    keys = np.empty(count, np.int64)
    count = 0
    for run in range(len(merged)):
        for key in range(merged[run, 0], merged[run, 1] + 1):
            keys[count] = key
            count += 1
    return keys
