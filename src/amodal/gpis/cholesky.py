"""Cholesky factors of the scalable solver's many small matrices.

At a few hundred rows these loops outrun LAPACK, and they start no threads of their own.
"""

import math

import numpy as np

from amodal.gpis.kernels import compiled

BLOCK = 4  # the number of rows must be a multiple of this


@compiled
def factorise(rows: np.ndarray, least_pivot: float) -> None:
    """Turn [A | B] into [U | U⁻ᵀ B] in place, where A = Uᵀ U. Only upper triangles count."""
    for i in range(0, len(rows), BLOCK):
        r0, r1, r2, r3 = rows[i, i:], rows[i + 1, i:], rows[i + 2, i:], rows[i + 3, i:]
        for k in range(0, i, BLOCK):
            p0, p1, p2, p3 = rows[k, i:], rows[k + 1, i:], rows[k + 2, i:], rows[k + 3, i:]
            a0, a1, a2, a3 = p0[0], p1[0], p2[0], p3[0]
            b0, b1, b2, b3 = p0[1], p1[1], p2[1], p3[1]
            c0, c1, c2, c3 = p0[2], p1[2], p2[2], p3[2]
            d0, d1, d2, d3 = p0[3], p1[3], p2[3], p3[3]
            for j in range(len(r0)):
                w, x, y, z = p0[j], p1[j], p2[j], p3[j]
                r0[j] -= a0 * w + a1 * x + a2 * y + a3 * z
                r1[j] -= b0 * w + b1 * x + b2 * y + b3 * z
                r2[j] -= c0 * w + c1 * x + c2 * y + c3 * z
                r3[j] -= d0 * w + d1 * x + d2 * y + d3 * z
        for r in range(i, i + BLOCK):
            row = rows[r, r:]
            for k in range(i, r):
                _subtract(row, rows[k, r], rows[k, r:])
            row[0] = max(row[0], least_pivot)
            factor = 1 / math.sqrt(row[0])
            for j in range(len(row)):
                row[j] *= factor


@compiled
def whiten(upper: np.ndarray, values: np.ndarray) -> None:
    """Replace `values` (m,) by U⁻ᵀ values."""
    size = len(upper)
    for i in range(size):
        values[i] /= upper[i, i]
        _subtract(values[i + 1 :], values[i], upper[i, i + 1 : size])


@compiled
def solve(upper: np.ndarray, values: np.ndarray) -> None:
    """Replace `values` (m,) by (Uᵀ U)⁻¹ values."""
    whiten(upper, values)
    size = len(upper)
    for i in range(size - 1, -1, -1):
        total, row, later = values[i], upper[i, i + 1 : size], values[i + 1 :]
        for j in range(len(row)):
            total -= row[j] * later[j]
        values[i] = total / upper[i, i]


@compiled
def _subtract(row: np.ndarray, factor: float, other: np.ndarray) -> None:
    for j in range(len(row)):
        row[j] -= factor * other[j]
