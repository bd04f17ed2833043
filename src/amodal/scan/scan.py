"""A scan in its own frame and units."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from amodal.errors import InputError
from amodal.scan.options import to_numpy

Direction = tuple[float, float, float]
Y_UP: Direction = (0.0, 1.0, 0.0)
Z_UP: Direction = (0.0, 0.0, 1.0)
GREY = np.uint8(160)  # for points without a colour among points with one


@dataclass(frozen=True)
class Source:
    """What a scan's file said about it, and what happened while it was read."""

    name: str = "scan"  # the path as given
    format: str = "array"
    units: float | None = None  # metres per unit, where declared
    up: Direction | None = None  # the format's convention, or the top of a camera's picture
    forward: Direction | None = None  # where the camera looked, if `up` is a camera's
    crs: tuple[tuple[int, bytes], ...] = ()  # LASF_Projection records: (record id, data)
    non_finite: int = 0  # points dropped
    frames: int = 0  # depth frames used
    skipped_frames: int = 0
    fused: bool = False  # its views were averaged, and have voted
    notes: tuple[str, ...] = ()
    paths: tuple[Path, ...] = ()  # absolute, of the files that were read

    def noting(self, *notes: str) -> "Source":
        return replace(self, notes=self.notes + notes)


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """Points, or a mesh. Any array or tensor is taken; non-finite points are dropped and counted.

    points: (n, 3) float64.
    colors: (n, 3) uint8, from 0..1 floats, 8-bit or 16-bit values.
    normals: (n, 3) unit vectors, NaN where unknown.
    sensors: (3,) or (n, 3) positions that the points were seen from, NaN where unknown.
    faces: (m, 3) triangles, if the points are a mesh's vertices.
    """

    points: np.ndarray
    colors: np.ndarray | None = None
    normals: np.ndarray | None = None
    sensors: np.ndarray | None = None
    faces: np.ndarray | None = field(default=None, kw_only=True)
    source: Source = field(default=Source(), kw_only=True)

    def __post_init__(self) -> None:
        points = _rows(self.points, "points", None).astype(np.float64, order="C")
        count, source = len(points), self.source
        colors, normals = _colors(self.colors, count), _normals(self.normals, count)
        sensors, faces = _sensors(self.sensors, count), _faces(self.faces, count)
        if normals is None and self.normals is not None:
            source = source.noting("All normals are zero or undefined, so they count as absent.")
        if not np.isfinite(points).all():
            kept = np.asarray(np.isfinite(points).all(axis=1))
            points, colors = points[kept], select(colors, kept)
            normals, sensors = select(normals, kept), select(sensors, kept)
            if faces is not None:
                faces = (np.cumsum(kept) - 1)[faces[kept[faces].all(axis=1)]]
            source = replace(source, non_finite=source.non_finite + count - len(points))
        if not len(points):
            dropped = source.non_finite
            raise InputError(
                f"all {dropped:,} points are NaN or infinite" if dropped else "there are no points"
            )
        if faces is not None and not len(faces):
            faces = None
        vars(self).update(
            points=points,
            colors=colors,
            normals=normals,
            sensors=sensors,
            faces=faces,
            source=source,
        )

    def __repr__(self) -> str:
        parts = ("colors", "normals", "sensors", "faces")
        held = "".join(f", {part}" for part in parts if getattr(self, part) is not None)
        return f"Scan({self.source.name!r}, {len(self.points):,} points{held})"

    @staticmethod
    def from_depth(
        depth: Any,
        intrinsics: Any,
        pose: Any = None,
        *,
        depth_scale: float | None = None,
        colors: Any = None,
    ) -> "Scan":
        """The points of a depth image, in metres, with the camera as their sensor.

        depth: (h, w) distances along the optical axis; zero and non-finite mean no reading.
        intrinsics: a 3×3 matrix, (fx, fy, cx, cy), a mapping with those keys, or a file. If they
            are for another size of image, give it too: (fx, fy, cx, cy, width, height).
        pose: 4×4, camera (x right, y down, z forward) to world.
        depth_scale: depth units per metre; by default 1000 for integers and 1 for floats.
        colors: an RGB image of the same view, of any size in the depth image's proportions.
        """
        from amodal.scan.depth.camera import from_depth

        return from_depth(depth, intrinsics, pose, depth_scale, colors)


def select(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Some rows of a per-point array. None and a single shared position pass through."""
    return values if values is None or values.ndim == 1 else values[rows]


def stack(parts: Sequence[np.ndarray | None], counts: Sequence[int], fill: Any) -> Any:
    """Join per-point arrays, with `fill` for the parts that lack one; None if all do."""
    if all(part is None for part in parts):
        return None
    return np.concatenate(
        [
            np.broadcast_to(fill if part is None else part, (count, 3))
            for part, count in zip(parts, counts, strict=True)
        ]
    )


def _rows(given: Any, name: str, count: int | None, widths: tuple[int, ...] = (3,)) -> np.ndarray:
    wanted = f"{name} must be numbers of shape ({'n' if count is None else count}, 3)"
    try:
        values = to_numpy(given)
    except ValueError:
        raise InputError(f"{wanted}, but their rows differ in length") from None
    if values.dtype.kind not in "fiu":
        raise InputError(f"{wanted}, not {values.dtype.name}")
    if values.ndim != 2 or values.shape[1] not in widths or count not in (None, len(values)):
        raise InputError(f"{wanted}, not {values.shape}")
    return values


def _colors(given: Any, count: int) -> np.ndarray | None:
    return None if given is None else color_bytes(_rows(given, "colors", count, (3, 4))[:, :3])


def color_bytes(values: np.ndarray) -> np.ndarray:
    """From 0..1 floats, 8-bit or 16-bit values."""
    if values.dtype != np.uint8:
        fractions = values.dtype.kind == "f"
        values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
        top = values.max(initial=0)
        values *= 255 if fractions and top < 1.5 else 1 if top < 256 else 1 / 257
        values = values.round().clip(0, 255)
    return values.astype(np.uint8, order="C")


def _normals(given: Any, count: int) -> np.ndarray | None:
    if given is None:
        return None
    with np.errstate(all="ignore"):  # zero and infinite normals become NaN
        values = _rows(given, "normals", count).astype(np.float64, order="C")
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
        usable = np.isfinite(lengths) & (lengths > 0)
        values /= np.where(usable, lengths, np.nan)[:, None]
    return values if usable.any() else None


def _sensors(given: Any, count: int) -> np.ndarray | None:
    if given is None:
        return None
    values = to_numpy(given)
    single = values.size == 3
    values = (
        _rows(values.reshape(1, 3), "sensors", 1) if single else _rows(values, "sensors", count)
    )
    values = values.astype(np.float64, order="C")
    known = np.isfinite(values).all(axis=1)
    values[~known] = np.nan
    if not known.any():
        return None
    return values[0] if single else values


def _faces(given: Any, count: int) -> np.ndarray | None:
    if given is None:
        return None
    faces = _rows(given, "faces", None).astype(np.int64)
    check_corners(faces, count)
    return faces


def check_corners(corners: np.ndarray, count: int) -> None:
    if len(wrong := corners[(corners < 0) | (corners >= count)]):
        raise InputError(f"a face uses vertex {wrong[0]}, but they run from 0 to {count - 1}")
