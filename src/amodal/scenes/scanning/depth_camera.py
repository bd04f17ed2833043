"""A simulated depth camera, with the faults of structured light, stereo and phone LiDAR."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from amodal.scenes.choices import log_uniform
from amodal.scenes.motion import motion, tilt, transform_points
from amodal.scenes.raster import cast
from amodal.scenes.scanning.scanners import Returns, along_rays


@dataclass(frozen=True)
class DepthSensor:
    """Errors are in metres at a depth of one metre. The defaults make none."""

    noise: float = 0.0
    """Grows with the square of depth."""
    step: float = 0.0
    """Between the depths that disparity can take; grows with the square of depth."""
    warp: float = 0.0
    """A smooth error across the picture; grows with depth."""
    jitter: float = 0.0
    """Sideways error, which frays edges; grows with depth."""
    flying: float = 0.0
    """The share of pixels at an edge that land between its two sides."""
    grazing: float = math.inf
    """The tangent of the angle of incidence at which half of the pixels are lost."""
    dark: float = math.inf
    """Patches are lost where a smooth field of unit variance exceeds this."""
    farthest: float = math.inf
    thinnest: float = 0.0
    """Parts of a lone object that are narrower than this, in metres, are lost."""
    ragged: bool = False
    """Whether a lone object's outline is eaten into, as by a rough mask."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "DepthSensor":
        return cls(
            noise=log_uniform(0.0003, 0.0018, rng),
            step=rng.uniform(0.001, 0.003) if rng.random() < 0.6 else 0.0,
            warp=rng.uniform(0, 0.005),
            jitter=rng.uniform(0, 0.002),
            flying=rng.uniform(0, 0.7) if rng.random() < 0.5 else 0.0,
            grazing=log_uniform(3.5, 20, rng),
            dark=rng.uniform(1.1, 2.5) if rng.random() < 0.5 else math.inf,
            farthest=rng.uniform(3.8, 8),
        )

    def shoot(
        self,
        triangles: np.ndarray,
        eye: np.ndarray,
        target: np.ndarray,
        shape: tuple[int, int],
        pitch: float,
        rng: np.random.Generator,
    ) -> Returns:
        """One frame of `shape` pixels, `pitch` radians apart at its centre."""
        x, y, z = target - eye
        aim = motion(math.atan2(y, x)) @ tilt(-math.atan2(z, math.hypot(x, y)), np.pi / 2)
        aim = aim @ tilt(rng.normal(0, 0.04), 0)
        pixels = np.ones((*shape, 3), np.float32)  # the camera looks along +X
        pixels[..., 1] = pitch * (np.arange(shape[1]) - (shape[1] - 1) / 2)
        pixels[..., 2] = pitch * (np.arange(shape[0]) - (shape[0] - 1) / 2)[:, None]
        rays = transform_points(pixels, aim).reshape(-1, 3)
        jittered = rays + 3.46 * self.jitter * (rng.random(rays.shape, np.float32) - 0.5)
        depth, faces = cast(triangles, eye, jittered)
        depth = np.where(np.isfinite(depth), depth, np.nan).reshape(shape)
        return along_rays(eye, rays, self._spoil(depth, float(pitch), rng).ravel(), faces)

    def _spoil(self, depth: np.ndarray, pitch: float, rng: np.random.Generator) -> np.ndarray:
        """Depths are NaN where there is no return."""
        seen = np.isfinite(depth)
        padded = np.pad(depth, 1, mode="edge")
        sides = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
        up, down, left, right = (np.abs(side - depth) for side in sides)
        # The smaller of two differences tells a steep surface from the edge of a level one.
        slope = np.fmax(np.fmin(up, down), np.fmin(left, right)) / (pitch * depth)
        lost = slope > self.grazing * (0.7 + 0.6 * rng.random(depth.shape, np.float32))
        lost |= (depth > self.farthest) | (depth < 0.3)
        if self.dark < math.inf:
            lost |= _ripples(depth.shape, 14, rng) > self.dark
        if self.thinnest and seen.any():
            across = 1 + round(self.thinnest / (pitch * float(depth[seen].mean())))
            lost |= ~ndimage.grey_opening(seen, across)
        if self.ragged:
            lost |= ~ndimage.minimum_filter(seen, 3) & (_ripples(depth.shape, 40, rng) > -0.3)
        if self.flying:
            beyond = np.maximum(np.maximum(sides[0], sides[1]), np.maximum(sides[2], sides[3]))
            gap = np.where(np.isnan(beyond), 0.12, beyond - depth)
            draws = rng.random(depth.shape, np.float32) / self.flying
            flies = (gap > 0.04 + 8 * pitch * depth) & (draws < 1)
            depth = np.where(flies, depth + gap * draws**2, depth)
        depth = depth * (1 + self.warp * _ripples(depth.shape, 5, rng))
        disparity = 1 / depth + self.noise * rng.standard_normal(depth.shape, np.float32)
        if self.step:
            disparity = np.round(disparity / self.step) * self.step
        return np.where(lost, np.nan, 1 / disparity)


def _ripples(shape: tuple[int, ...], frequency: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random picture of about unit variance, `frequency` radians across."""
    waves = 6
    rows, columns = (
        np.cos(
            rng.normal(0, frequency, (waves, 1)) * np.arange(length) / length
            + rng.uniform(0, 2 * np.pi, (waves, 1))
        ).astype(np.float32)
        for length in shape
    )
    return np.einsum("ki,kj->ij", rows * (2 / math.sqrt(waves)), columns)
