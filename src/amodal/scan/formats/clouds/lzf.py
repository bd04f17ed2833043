"""LZF, the compression of PCD files."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def decompress(packed: np.ndarray, out: np.ndarray) -> bool:
    """Fill `out`; False if the stream is damaged or of another length."""
    read = written = np.int64(0)
    while read < len(packed):
        control = np.int64(packed[read])
        read += 1
        if control < 32:  # a run of literal bytes
            length = control + 1
            if read + length > len(packed) or written + length > len(out):
                return False
            for step in range(length):
                out[written + step] = packed[read + step]
            read += length
        else:  # a copy of earlier output
            length = (control >> 5) + 2
            if length == 9 and read < len(packed):
                length += packed[read]
                read += 1
            if read == len(packed):
                return False
            start = written - ((control & 31) << 8) - packed[read] - 1
            read += 1
            if start < 0 or written + length > len(out):
                return False
            for step in range(length):
                out[written + step] = out[start + step]
        written += length
    return bool(written == len(out))
