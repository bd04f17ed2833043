"""sensor_msgs' Image and CompressedImage, as depths and colours."""

import io
import struct
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan import limits
from amodal.scan.depth import images
from amodal.scan.formats.guard import library_errors

DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
COLOR_ORDERS = {"rgb8": "rgb", "rgba8": "rgba", "bgr8": "bgr", "bgra8": "bgra", "8UC3": "bgr"}
PNG = b"\x89PNG"


def encoding_of(body: Any) -> str:
    """A compressed image's format begins with it: "16UC1; compressedDepth png"."""
    return str(body.encoding if hasattr(body, "encoding") else body.format).partition(";")[0]


def is_depth(topic: str, body: Any) -> bool:
    encoding = encoding_of(body)
    if encoding in ("mono16", "png"):  # as infrared and thermal pictures are too
        return "depth" in topic.lower()
    return encoding in DEPTH_TYPES and "jpeg" not in getattr(body, "format", "")


def is_color(body: Any) -> bool:
    return encoding_of(body) in (*COLOR_ORDERS, "jpeg", "jpg")


def read_depth(body: Any) -> np.ndarray:
    """By REP 118, integers are millimetres and floats are metres."""
    with library_errors("as a depth image"):
        if hasattr(body, "encoding"):
            return _pixels(body, DEPTH_TYPES[body.encoding], 1)[..., 0]
        data = body.data.tobytes()
        if data.startswith(PNG):
            return images.read_depth(io.BytesIO(data))
        # compressedDepth: a header of 12 bytes, and floats quantised as a / depth + b.
        _, a, b = struct.unpack_from("<iff", data)
        is_png = data.startswith(PNG, 12)
        image = images.read_depth(io.BytesIO(data[12:])) if is_png else _read_rvl(data[12:])
        if encoding_of(body) != "32FC1":
            return image
        return a / (np.where(image > 0, image, np.nan) - b)


def read_color(body: Any) -> np.ndarray:
    if not hasattr(body, "encoding"):
        return images.read_color(io.BytesIO(body.data.tobytes()))
    with library_errors("as a colour image"):
        order = COLOR_ORDERS[body.encoding]
        return _pixels(body, "u1", len(order))[..., [order.index(name) for name in "rgb"]]


def _pixels(body: Any, kind: str, channels: int) -> np.ndarray:
    value = np.dtype((">" if body.is_bigendian else "<") + kind)
    pixel = channels * value.itemsize
    strides = (body.step or body.width * pixel, pixel, value.itemsize)
    return np.ndarray((body.height, body.width, channels), value, body.data, strides=strides)


def _read_rvl(data: bytes) -> np.ndarray:
    """Wilson, "Fast lossless depth image compression" (2017), after the image's width and height.

    Counts of zeros and of readings alternate, each followed by the readings' zigzag-coded steps.
    Each number is in nibbles: three bits, the lowest first, and a flag that more follow.
    """
    width, height = struct.unpack_from("<II", data)
    if width * height > limits.MAX_DEPTH_PIXELS:
        raise InputError(f"an image claims {width:,} × {height:,} pixels")
    words = np.frombuffer(data, "<u4", offset=8)
    nibbles = (words[:, None] >> np.arange(28, -1, -4) & 15).ravel()
    starts = np.flatnonzero(np.append(True, nibbles[:-1] < 8))
    digit = np.arange(len(nibbles)) - np.repeat(starts, np.diff(starts, append=len(nibbles)))
    numbers = np.add.reduceat((nibbles & 7) << 3 * digit, starts)
    steps = (numbers >> 1) ^ -(numbers & 1)
    image, is_read = np.zeros(width * height, np.int64), np.zeros(width * height, bool)
    pixel = at = 0
    while pixel < len(image):
        start, count = pixel + numbers[at], numbers[at + 1]
        pixel, at = start + count, at + 2 + count
        image[start:pixel], is_read[start:pixel] = steps[at - count : at], True
    return (image.cumsum() * is_read).astype(np.uint16).reshape(height, width)
