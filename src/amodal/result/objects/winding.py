"""What open sheets enclose: the generalised winding number (Jacobson et al. 2013).

It is the solution of a Poisson equation, which is found by Fourier transform (Kazhdan 2005).
"""

import numpy as np
from scipy import fft, ndimage

from amodal.geometry.meshes.marching_cubes import Field

PADDING = 1.5  # the transform is periodic, so the sheets' copies must be kept away


def winding_number(points: np.ndarray, vector_areas: np.ndarray, step: float) -> Field:
    """About 1 within the surface that the points sample, 0 outside, and 0.5 across its holes."""
    low, extent = points.min(axis=0), np.ptp(points, axis=0)
    shape = [fft.next_fast_len(int(PADDING * side / step) + 8, real=True) for side in extent]
    corner = low + extent / 2 - step * np.array(shape) / 2
    homes = np.ravel_multi_index(np.rint((points - corner) / step).astype(int).T, shape)
    waves = np.ix_(
        *(2 * np.pi * fft.fftfreq(n) for n in shape[:2]), 2 * np.pi * fft.rfftfreq(shape[2])
    )
    divergence = sum(
        1j * np.sin(wave) * fft.rfftn(np.bincount(homes, part, np.prod(shape)).reshape(shape))
        for wave, part in zip(waves, vector_areas.T / step**2, strict=True)
    )
    laplacian = np.maximum(sum(2 - 2 * np.cos(wave) for wave in waves), 1e-12)
    number = fft.irfftn(divergence / laplacian, shape)
    number -= number[0, 0, 0]
    return lambda at: ndimage.map_coordinates(number, ((at - corner) / step).T, order=1)
