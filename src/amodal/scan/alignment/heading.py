"""The rotation about up that brings walls onto the X and Y axes: the Manhattan frame."""

import numpy as np

from amodal.scan.alignment.surfels import Surfels, perpendicular

BINS = 180  # over a quarter turn


def find_rotation(surfels: Surfels, up: np.ndarray) -> np.ndarray:
    """Rows X, Y and Z: Z is up, and X runs along the walls that the scan is longer in.

    Of the two half turns, the one is taken in which the scan's surface trails off to +X and +Y.
    """
    x = np.cross(np.eye(3)[np.abs(up).argmin()], up)
    x /= np.linalg.norm(x)
    axes = np.array([x, np.cross(up, x)])
    weights = surfels.areas / surfels.areas.sum()
    plan = (surfels.centres - weights @ surfels.centres) @ axes.T @ (1, 1j)
    upright = surfels.flat_areas * perpendicular(surfels.normals @ up, 15)
    if upright.sum() > 1e-3 * surfels.areas.sum():
        angle = _mode(np.angle(surfels.normals @ axes.T @ (1, 1j)), upright)
    else:  # no walls: follow the principal axis
        angle = np.angle(weights @ plan**2) / 2
    plan = plan * np.exp(-1j * angle)
    if (weights @ plan**2).real < 0:
        angle, plan = angle + np.pi / 2, plan * -1j
    if weights @ (plan.real**3 + plan.imag**3) < 0:
        angle += np.pi
    x = np.array([np.cos(angle), np.sin(angle)]) @ axes
    return np.array([x, np.cross(up, x), up])


def _mode(angles: np.ndarray, weights: np.ndarray) -> float:
    """The mode of angles that count as equal a quarter turn apart."""
    turns = np.exp(4j * angles)
    bins = np.rint(np.angle(turns) * BINS / (2 * np.pi)).astype(int) % BINS
    circle = np.exp(2j * np.pi * np.arange(BINS) / BINS)

    def von_mises(others: np.ndarray, centre: np.ndarray | complex) -> np.ndarray:
        return np.exp(((others * np.conj(centre)).real - 1) / (4 * np.radians(3)) ** 2)

    smoothed = np.fft.irfft(
        np.fft.rfft(np.bincount(bins, weights, BINS)) * np.fft.rfft(von_mises(circle, 1))
    )
    mode = circle[smoothed.argmax()]
    for _ in range(300):  # mean shift, so that the bins leave no trace
        pull = (weights * von_mises(turns, mode)) @ turns
        mode, previous = pull / abs(pull), mode
        if abs(mode - previous) < 1e-10:
            break
    return float(np.angle(mode)) / 4
