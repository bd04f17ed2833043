"""Depth, colour and confidence images, through Pillow."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.formats.guard import library_errors


def read_depth(file: Path | BinaryIO) -> np.ndarray:
    with _opened(file) as image:
        if not image.mode.startswith(("I", "F")):
            raise InputError(
                f"it is an 8-bit or colour picture (mode {image.mode}); "
                "a depth image has one channel of 16 or 32 bits"
            )
        return np.asarray(image)


def read_color(file: Path | BinaryIO) -> np.ndarray:
    with _opened(file) as image:
        return np.asarray(image.convert("RGB"))


def read_confidence(path: Path) -> np.ndarray:
    with _opened(path) as image:
        return np.asarray(image.convert("L"))


@contextmanager
def _opened(file: Path | BinaryIO) -> Iterator[Image.Image]:
    with library_errors("PNG, JPEG or TIFF"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow's remarks on size and metadata
        with Image.open(file, formats=("PNG", "JPEG", "TIFF")) as image:
            if image.width * image.height > limits.MAX_PIXELS:
                raise InputError(
                    f"the image is {image.width} × {image.height}; "
                    f"the limit is {limits.MAX_PIXELS:,} pixels"
                )
            yield image
