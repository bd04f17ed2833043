"""The images that meshes name, and their colours."""

from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan.depth import images


def beside(path: Path, name: str) -> Path:
    """A file that a mesh names. It may not lead out of the mesh's folder."""
    folder = path.parent.resolve()
    named = (folder / name.replace("\\", "/").replace("\0", "")).resolve()
    if not named.is_relative_to(folder) or not named.is_file():
        raise InputError(f"{name[:100]!r} is not in the mesh's folder")
    return named


def look_up(image: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """The pixels at (..., 2) UV coordinates, with v running down. The image repeats."""
    uv = np.nan_to_num(uv, posinf=0, neginf=0)
    size = np.array(image.shape[1::-1])
    pixels = np.minimum(np.where(uv == 1, 1, uv % 1) * size, size - 1).astype(np.intp)
    return image[pixels[..., 1], pixels[..., 0]]


def colors_from_file(mesh: Path, name: str, uv: np.ndarray) -> np.ndarray:
    """The same for a texture that a mesh names, with v running up, as in OBJ and PLY."""
    return look_up(images.read_color(beside(mesh, name))[::-1], uv)


def not_read(error: Exception) -> str:
    return f"The texture was not read: {error}"
