"""A recording's shots on disk, loaded one at a time."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.scan.depth import images
from amodal.scan.depth.camera import DepthFrame
from amodal.scan.depth.intrinsics import Intrinsics
from amodal.scan.scan import Source


@dataclass(frozen=True, eq=False)
class Shot:
    depth: Path
    pose: np.ndarray
    intrinsics: Intrinsics
    color: Path | None = None
    confidence: Path | None = None
    usual_scale: float = 1000.0  # depth units per metre, unless the intrinsics or the user say


@dataclass(frozen=True)
class Recording:
    source: Source
    shots: list[Shot]
    color_intrinsics: Intrinsics | None = None  # None if the colours have the depth's view
    depth_scale: float | None = None  # the user's
    read_depth: Callable[[Path], np.ndarray] = images.read_depth
    read_confidence: Callable[[Path], np.ndarray] = images.read_confidence

    def frames(self) -> Iterator[DepthFrame]:
        """Cleaned frames in metres, each read when it is asked for."""
        for shot in self.shots:
            frame = self.bare_frame(shot)
            if shot.confidence:
                with naming(shot.confidence):
                    frame = replace(frame, confidence=self._confidence(shot.confidence, frame))
            if shot.color:
                with naming(shot.color):
                    frame = frame.coloured(images.read_color(shot.color), self.color_intrinsics)
            yield frame.cleaned()

    def bare_frame(self, shot: Shot) -> DepthFrame:
        """The depth as it was recorded, with no colours."""
        with naming(shot.depth):
            image = self.read_depth(shot.depth)
            return DepthFrame.of(image, shot.intrinsics, self.scale_of(shot), shot.pose)

    def scale_of(self, shot: Shot) -> float:
        stated = shot.intrinsics.depth_scale or shot.usual_scale
        return stated if self.depth_scale is None else self.depth_scale

    def _confidence(self, path: Path, frame: DepthFrame) -> np.ndarray:
        confidence = self.read_confidence(path)
        if confidence.shape != frame.depth.shape:
            raise InputError("the confidence map is of another size than its depth image")
        return confidence


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which of a folder's files an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.parent.name}/{path.name}: {error}") from None


def numbered(folder: Path, suffix: str, prefix: str = "") -> dict[int, Path]:
    """The files named by a number, in its order."""
    form = re.compile(rf"{prefix}(\d+){re.escape(suffix)}")
    names = ((form.fullmatch(path.name), path) for path in folder.glob(f"*{suffix}"))
    return dict(sorted((int(name[1]), path) for name, path in names if name))


def existing(*paths: Path) -> Path | None:
    return next((path for path in paths if path.is_file()), None)


def picture(folder: Path, stem: str) -> Path | None:
    return existing(folder / f"{stem}.jpg", folder / f"{stem}.png")
