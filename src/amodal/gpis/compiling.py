"""How this package's inner loops are compiled."""

import numba

# Floating-point sums may be reordered, and so vectorised.
compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
