"""A depth topic's camera: its CameraInfo, its lens and the colours that are registered to it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan.depth.calibration import parse_intrinsics
from amodal.scan.depth.intrinsics import Intrinsics, Size, same_shape, size_of
from amodal.scan.recordings.ros import images
from amodal.scan.recordings.ros.storage import Message, Storage, frame_of

IMAGES = ("Image", "CompressedImage")
MAX_COLOR_GAP = 0.05  # seconds between a depth image and its colours
QUEUE = 30  # messages by which one topic may be recorded ahead of the other


@dataclass(frozen=True)
class DepthCamera:
    topic: str
    intrinsics: Intrinsics
    distortion: tuple[float, ...]  # OpenCV's k1, k2, p1, p2, k3, k4, k5, k6; none if rectified
    color_topic: str | None

    @staticmethod
    def find(storage: Storage, topic: str, given: Any = None) -> "DepthCamera":
        frame = frame_of(storage.first(topic))
        color = color_topic(storage, frame)
        if given is not None:
            return DepthCamera(topic, parse_intrinsics(given), (), color)
        if (info := camera_info(storage, topic)) is None:
            raise InputError(
                f"the CameraInfo topic of {topic} is missing: record it too, "
                "or give --intrinsics FX,FY,CX,CY"
            )
        lens = tuple(info.d if hasattr(info, "d") else info.D)
        is_raw = "raw" in topic and "rect" not in topic
        if not (is_raw and any(lens)):
            return DepthCamera(topic, parse_intrinsics(info), (), color)
        if info.distortion_model not in ("plumb_bob", "rational_polynomial"):
            raise InputError(
                f"{topic} has {info.distortion_model!r} distortion, which is not modelled; name a "
                "rectified --topic, or give --intrinsics to take the images as rectified"
            )
        matrix = info.k if hasattr(info, "k") else info.K
        raw = {"K": matrix, "width": info.width, "height": info.height, "roi": info.roi}
        return DepthCamera(topic, parse_intrinsics(raw), (*lens, *[0.0] * 8)[:8], color)

    def depth(self, message: Message) -> np.ndarray:
        return self._rectified(images.read_depth(message.body))

    def colors(self, message: Message | None, depth: np.ndarray) -> np.ndarray | None:
        if message is None:
            return None
        image = images.read_color(message.body)
        return self._rectified(image) if same_shape(size_of(image), size_of(depth)) else None

    def pairs(self, storage: Storage) -> Iterator[tuple[Message, Message | None]]:
        """Each depth image, with the colour image that is nearest in time."""
        waiting: deque[Message] = deque()
        pictures: deque[Message] = deque(maxlen=QUEUE)

        def paired(depth: Message) -> tuple[Message, Message | None]:
            near = [each for each in pictures if abs(each.time - depth.time) < MAX_COLOR_GAP]
            return depth, min(near, key=lambda each: abs(each.time - depth.time), default=None)

        for message in storage.messages([self.topic, self.color_topic or self.topic]):
            (waiting if message.topic == self.topic else pictures).append(message)
            newest = pictures[-1].time if pictures else -np.inf
            while waiting and (len(waiting) > QUEUE or newest >= waiting[0].time):
                yield paired(waiting.popleft())
        yield from map(paired, waiting)

    def _rectified(self, image: np.ndarray) -> np.ndarray:
        """From the nearest pixels, as interpolated depths would bridge edges."""
        if not self.distortion:
            return image
        rows, columns, outside = _source_pixels(self.intrinsics, self.distortion, size_of(image))
        rectified = image[rows, columns]
        rectified[outside] = 0
        return rectified


def camera_info(storage: Storage, topic: str) -> Any:
    """image_transport publishes it beside the image. Failing that, one for the same frame does."""
    frame, found = frame_of(storage.first(topic)), []
    beside = topic.removesuffix("/compressedDepth").removesuffix("/compressed").rpartition("/")[0]
    for name in storage.topics("CameraInfo"):
        info = storage.first(name)
        fit = (frame_of(info) == frame, name.rpartition("/")[0] == beside)
        if any(fit):
            found.append(((*fit, SequenceMatcher(None, name, topic).ratio()), info))
    return max(found, key=lambda each: each[0])[1] if found else None


def color_topic(storage: Storage, frame: str) -> str | None:
    """Depth that is registered to a colour camera is given in that camera's frame."""
    firsts = {name: storage.first(name) for name in storage.topics(*IMAGES)}
    names = [
        name
        for name, body in firsts.items()
        if frame_of(body) == frame and images.is_color(body) and not images.is_depth(name, body)
    ]
    # Pictures of the depths, and of what a detector found, come in the same frame.
    return max(
        names,
        key=lambda name: ("rgb" in name or "color" in name, "depth" not in name, "rect" in name),
        default=None,
    )


@lru_cache(2)  # the depth's size and the colours'
def _source_pixels(
    camera: Intrinsics, distortion: tuple[float, ...], size: Size
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each pixel of a pinhole camera is behind the lens, by the Brown–Conrady model."""
    camera, (k1, k2, p1, p2, k3, k4, k5, k6) = camera.fitted(size), distortion
    x, y, ones = np.moveaxis(camera.unproject(np.ones((int(size[1]), int(size[0])))), -1, 0)
    r2 = x * x + y * y
    radial = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    bent_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    bent_y = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    rows, columns = camera.project(np.dstack([bent_x, bent_y, ones]))
    outside = ~((rows >= 0) & (rows < size[1]) & (columns >= 0) & (columns < size[0]))
    return (
        np.where(outside, 0, rows).astype(int),
        np.where(outside, 0, columns).astype(int),
        outside,
    )
