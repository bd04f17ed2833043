"""A pinhole camera's intrinsics, and the size of image that they are for."""

from dataclasses import dataclass, replace

import numpy as np

from amodal.errors import InputError

Size = tuple[float, float]  # width, height

# What depth cameras, phones and ScanNet's colour camera record.
USUAL_SIZES = np.array(
    [
        *[(256, 192), (320, 240), (640, 480), (960, 720), (1024, 768), (1280, 960), (1920, 1440)],
        *[(424, 240), (640, 360), (848, 480), (1280, 720), (1920, 1080), (512, 424), (1296, 968)],
    ]
)
CENTRED = 0.06  # how far twice the principal point usually is from the image's size
SAME_SHAPE = 0.02


@dataclass(frozen=True)
class Intrinsics:
    fx: float
    fy: float
    cx: float
    cy: float
    size: Size | None = None  # where stated
    depth_scale: float | None = None  # depth units per metre, where stated
    scale_is_for_integers: bool = False

    def fitted(self, size: Size) -> "Intrinsics":
        """For a depth image of this size. Only a stated size tells resizing from cropping."""
        image = f"{size[0]} × {size[1]}"
        if self.size is None and not self.suits(size):
            numbers = f"--intrinsics {self.fx:g},{self.fy:g},{self.cx:g},{self.cy:g}"
            width, height = self.likely_size()
            raise InputError(
                f"the intrinsics (centre {self.cx:g}, {self.cy:g}) seem to be for another size of "
                f"image than {image}; add the size that they are for: {numbers},{width},{height} "
                f"if the image was resized from that, or {numbers},{size[0]},{size[1]} if they "
                "are its own"
            )
        if self.size is not None and not same_shape(self.size, size):
            raise InputError(
                f"the intrinsics are for another size and shape of image, {self.size[0]:g} × "
                f"{self.size[1]:g}, than {image}; give those of the depth image with --intrinsics"
            )
        return self.resized(self.size or size, size)

    def resized(self, old: Size, new: Size) -> "Intrinsics":
        if old == new:
            return replace(self, size=new)
        x, y = new[0] / old[0], new[1] / old[1]
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(self, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy, size=new)

    def suits(self, size: Size) -> bool:
        """Whether the principal point is where it could be in an image of this size.

        Off centre along one axis is no sign by itself: crops and some cameras have that.
        """
        ratios = self._centred_size() / size
        if ratios.min() > 1.1 or ratios.max() < 0.9 or ratios.max() > 2:
            return False
        return bool(np.abs(ratios - 1).max() < 0.15) or self._usual_size() is None

    def likely_size(self) -> Size:
        size = self._usual_size() or self._centred_size().clip(1).round()
        return int(size[0]), int(size[1])

    def _centred_size(self) -> np.ndarray:
        return np.array([2 * self.cx + 1, 2 * self.cy + 1])

    def _usual_size(self) -> Size | None:
        sizes = np.vstack([USUAL_SIZES, USUAL_SIZES[:, ::-1]])
        misfits = np.abs(self._centred_size() / sizes - 1).max(axis=1)
        width, height = sizes[misfits.argmin()]
        return (width, height) if misfits.min() < CENTRED else None

    def unproject(self, depth: np.ndarray) -> np.ndarray:
        """Organised points (h, w, 3) in the camera's frame."""
        rows, columns = np.arange(depth.shape[0])[:, None], np.arange(depth.shape[1])
        points = np.empty((*depth.shape, 3))
        np.multiply((columns - self.cx) / self.fx, depth, out=points[..., 0])
        np.multiply((rows - self.cy) / self.fy, depth, out=points[..., 1])
        points[..., 2] = depth
        return points

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest row and column of points (..., 3) in the camera's frame, as floats."""
        x, y, z = np.moveaxis(points, -1, 0)
        return np.rint(y / z * self.fy + self.cy), np.rint(x / z * self.fx + self.cx)


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def same_shape(one: Size, other: Size) -> bool:
    return abs(one[0] * other[1] - one[1] * other[0]) < SAME_SHAPE * one[1] * other[0]
