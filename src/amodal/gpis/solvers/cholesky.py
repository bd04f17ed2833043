"""Cholesky factors of the scalable solver's many small matrices.

LAPACK is as fast on one thread, but its own threads contend with ours and double a run's CPU time.
"""

import math

import numpy as np

from amodal.gpis.compiling import compiled

BLOCK = 4  # the number of rows must be a multiple of this


@compiled
def factorise(matrix: np.ndarray, least_pivot: float) -> None:
    """Turn A into U in place, where A = Uᵀ U. Only upper triangles count."""
    for i in range(0, len(matrix), BLOCK):
        _subtract_earlier_blocks(matrix, matrix, i, i)
        for r in range(i, i + BLOCK):
            row = matrix[r, r:]
            for k in range(i, r):
                _subtract(row, matrix[k, r], matrix[k, r:])
            row[0] = max(row[0], least_pivot)
            _scale(row, 1 / math.sqrt(row[0]))


@compiled
def whiten_columns(upper: np.ndarray, columns: np.ndarray) -> None:
    """Replace `columns` (m, c) by U⁻ᵀ columns."""
    for i in range(0, len(upper), BLOCK):
        _subtract_earlier_blocks(upper, columns, i, 0)
        for r in range(i, i + BLOCK):
            for k in range(i, r):
                _subtract(columns[r], upper[k, r], columns[k])
            _scale(columns[r], 1 / upper[r, r])


@compiled
def _subtract_earlier_blocks(u: np.ndarray, rows: np.ndarray, i: int, first: int) -> None:
    """rows[i : i + 4, first:] -= u[:i, i : i + 4]ᵀ rows[:i, first:], 16 products to 8 loads."""
    r0, r1 = rows[i, first:], rows[i + 1, first:]
    r2, r3 = rows[i + 2, first:], rows[i + 3, first:]
    for k in range(0, i, BLOCK):
        p0, p1 = rows[k, first:], rows[k + 1, first:]
        p2, p3 = rows[k + 2, first:], rows[k + 3, first:]
        a0, a1, a2, a3 = u[k, i], u[k + 1, i], u[k + 2, i], u[k + 3, i]
        b0, b1, b2, b3 = u[k, i + 1], u[k + 1, i + 1], u[k + 2, i + 1], u[k + 3, i + 1]
        c0, c1, c2, c3 = u[k, i + 2], u[k + 1, i + 2], u[k + 2, i + 2], u[k + 3, i + 2]
        d0, d1, d2, d3 = u[k, i + 3], u[k + 1, i + 3], u[k + 2, i + 3], u[k + 3, i + 3]
        for j in range(len(r0)):
            w, x, y, z = p0[j], p1[j], p2[j], p3[j]
            r0[j] -= a0 * w + a1 * x + a2 * y + a3 * z
            r1[j] -= b0 * w + b1 * x + b2 * y + b3 * z
            r2[j] -= c0 * w + c1 * x + c2 * y + c3 * z
            r3[j] -= d0 * w + d1 * x + d2 * y + d3 * z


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


@compiled
def _scale(row: np.ndarray, factor: float) -> None:
    for j in range(len(row)):
        row[j] *= factor
