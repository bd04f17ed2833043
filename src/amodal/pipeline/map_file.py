"""The one file that holds a map: safetensors in a checksummed Zstandard frame.

The tensor `header` is JSON. docs/maps.md lists the others.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
import zstandard
from pydantic import BaseModel, NonNegativeInt, PositiveFloat, PositiveInt
from safetensors import SafetensorError

from amodal._util.atomic_files import check_writable, write_whole
from amodal.errors import InputError
from amodal.scan import Source, limits
from amodal.scan.fusion.cells import COLUMNS, WEIGHT, Cells
from amodal.scan.fusion.fusion import Fusion
from amodal.scan.fusion.range_image import RangeImage

FORMAT_VERSION = 1
IMAGE_SHAPES = {"sensor": (3,), "axes": (3, 3), "corner": (2,), "probes": (-1, 3)}


class FusionHeader(BaseModel, from_attributes=True, allow_inf_nan=False):
    """The numbers of a `Fusion`."""

    finest: float
    coarsest: PositiveFloat
    cell: PositiveFloat
    metres: PositiveFloat
    views: NonNegativeInt
    scans: PositiveInt
    log_range: float
    too_far: NonNegativeInt


class Lens(BaseModel, from_attributes=True, allow_inf_nan=False):
    """The numbers of a `RangeImage`."""

    pixel: PositiveFloat
    step: PositiveFloat
    density: PositiveFloat


class MapHeader(BaseModel):
    kind: Literal["map"]
    format_version: int
    grid: FusionHeader
    source: Source
    crs: list[tuple[int, str]]  # in hexadecimal
    keyframes: dict[int, Lens]


def write_map(path: Path, fusion: Fusion, source: Source) -> None:
    header = MapHeader(
        kind="map",
        format_version=FORMAT_VERSION,
        grid=FusionHeader.model_validate(fusion),
        source=replace(source, crs=()),
        crs=[(key, data.hex()) for key, data in source.crs],
        keyframes={number: Lens.model_validate(image) for number, image in fusion.keyframes},
    )
    arrays = {
        "header": np.frombuffer(json.dumps(header.model_dump(), default=str).encode(), np.uint8),
        "origin": fusion.origin,
        "cells.keys": fusion.cells.keys,
        "cells.sums": fusion.cells.sums,
    }
    for number, image in fusion.keyframes:
        for name in (*IMAGE_SHAPES, "ranges"):
            arrays[f"keyframe.{number}.{name}"] = getattr(image, name)
    if (size := sum(array.nbytes for array in arrays.values())) > limits.MAX_BYTES:
        raise InputError(f"{path}: the map takes {size / 2**30:.1f} GiB, which is too much to save")
    if path.is_dir():
        raise InputError(f"{path}: is a folder, and a map is saved as one file")
    check_writable(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    write_whole(path, compressor.compress(safetensors.numpy.save(arrays)))


def read_map(path: Path) -> tuple[Fusion, Source]:
    try:
        packed = path.read_bytes()
        if not 0 <= zstandard.frame_content_size(packed) <= 2 * limits.MAX_BYTES:
            raise ValueError("it unpacks to more than a map can be")
        arrays = safetensors.numpy.load(zstandard.decompress(packed))
        header = json.loads(arrays["header"].tobytes())
        if "kind" not in header:
            raise ValueError("amodal.load opens results")
        if (version := header["format_version"]) in range(1, FORMAT_VERSION + 1):
            return _parsed(MapHeader.model_validate(header), arrays)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (zstandard.ZstdError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged, or is not a saved map ({error})") from None
    raise InputError(
        f"{path}: has format version {version}, and this amodal reads up to {FORMAT_VERSION}"
    )


def _parsed(header: MapHeader, arrays: dict[str, np.ndarray]) -> tuple[Fusion, Source]:
    """Shapes are checked here, since kernels do not check indices."""
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("it holds undefined numbers")
    keys = arrays["cells.keys"].astype(np.int64).reshape(-1)
    sums = arrays["cells.sums"].astype(np.float32).reshape(len(keys), COLUMNS)
    if not (sums[:, WEIGHT] > 0).all():
        raise ValueError("it holds cells with no weight")
    origin = arrays["origin"].astype(float).reshape(3)
    fusion = Fusion(**dict(header.grid), origin=origin, cells=Cells(keys, sums))
    for number, lens in sorted(header.keyframes.items()):
        parts: dict[str, Any] = {
            name: arrays[f"keyframe.{number}.{name}"].astype(float).reshape(shape)
            for name, shape in IMAGE_SHAPES.items()
        }
        ranges = arrays[f"keyframe.{number}.ranges"].astype(np.uint16)
        if ranges.ndim != 2 or not ranges.size or not len(parts["probes"]):
            raise ValueError("it holds a view with no image")
        fusion.keyframes.add(number, RangeImage(ranges=ranges, **parts, **dict(lens)), fusion.cell)
    crs = tuple((key, bytes.fromhex(data)) for key, data in header.crs)
    return fusion, replace(header.source, crs=crs)
