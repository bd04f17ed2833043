"""Gaussian splats as points: the centres of those that can be seen, in their base colours.

See Kerbl et al., "3D Gaussian Splatting for Real-Time Radiance Field Rendering", 2023.
"""

import numpy as np
from scipy.special import expit

from amodal.errors import InputError
from amodal.scan.collector import Collector
from amodal.scan.formats import columns
from amodal.scan.formats.columns import Columns
from amodal.scan.scan import color_bytes, select

LEAST_OPACITY = 0.1  # fainter Gaussians are haze and floaters, not surface
SH_C0 = 0.28209479177387814  # the spherical harmonic of degree 0
BASE_COLOR = ("f_dc_0", "f_dc_1", "f_dc_2")
CHUNK_SIZE = 256  # Gaussians that share their bounds in a compressed PLY


def add(
    collector: Collector,
    centres: np.ndarray,
    colors: np.ndarray | None,
    normals: np.ndarray | None,
    opacities: np.ndarray,
) -> None:
    visible = opacities >= LEAST_OPACITY
    collector.removed[f"transparent Gaussians (opacity under {LEAST_OPACITY})"] += (~visible).sum()
    collector.add(centres[visible], select(colors, visible), select(normals, visible))


def add_plain(collector: Collector, vertices: Columns) -> None:
    """As 3D Gaussian Splatting's trainers save them: opacities are logits, and normals zero."""
    centres, colors, normals = columns.attributes(vertices)
    if vertices.keys() >= set(BASE_COLOR):
        harmonics = np.column_stack([vertices[name] for name in BASE_COLOR])
        colors = color_bytes(np.clip(0.5 + SH_C0 * harmonics, 0, 1))
    normals = normals if normals is not None and normals.any() else None
    add(collector, centres, colors, normals, expit(vertices["opacity"]))


def add_packed(collector: Collector, vertices: Columns, bounds: Columns, first: int) -> None:
    """As PlayCanvas compresses them. `first` is the number of the first of these Gaussians."""
    chunks = (first + np.arange(len(vertices["packed_position"]))) // CHUNK_SIZE
    if not _has_bounds(bounds, "xyz") or chunks[-1] >= len(bounds["min_x"]):
        raise InputError("its 'chunk' element does not give the bounds of all its Gaussians")

    def within_bounds(fractions: np.ndarray, names: str) -> np.ndarray:
        low, high = (
            np.column_stack([bounds[f"{end}_{name}"] for name in names])[chunks]
            for end in ("min", "max")
        )
        return low * (1 - fractions) + high * fractions

    centres = within_bounds(_fractions(vertices["packed_position"], (11, 10, 11)), "xyz")
    rgba = _fractions(vertices["packed_color"], (8, 8, 8, 8))
    colors = within_bounds(rgba[:, :3], "rgb") if _has_bounds(bounds, "rgb") else rgba[:, :3]
    add(collector, centres, color_bytes(colors.clip(0, 1)), None, rgba[:, 3])


def _has_bounds(bounds: Columns, names: str) -> bool:
    return all(f"{end}_{name}" in bounds for end in ("min", "max") for name in names)


def _fractions(words: np.ndarray, bits: tuple[int, ...]) -> np.ndarray:
    """The fields of 32-bit words, from the highest, each scaled to run from 0 to 1."""
    tops = 2 ** np.array(bits) - 1
    return (words.astype(np.int64)[:, None] >> (32 - np.cumsum(bits)) & tops) / tops
