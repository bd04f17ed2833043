"""The options of a completion and their defaults, checked before any file is read.

`--help` reads the defaults from here, so importing this must cost nothing.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from amodal.errors import InputError
from amodal.options import COLORS, METHODS, Colors, Method, check_choice, check_number

if TYPE_CHECKING:
    from amodal.cgca import Model
    from amodal.scan.options import Region, Units, Up

MOST_SAMPLES = 1000
LARGEST_SEED = 2**63 - 1
TOLERANCES = (1e-6, 1.0)  # metres
VOXELS = (0.001, 0.5)
MOST_VARIETY = 2
LARGEST_ERROR = 1.0  # metres


@dataclass(frozen=True)
class Settings:
    """The options of `amodal.complete`, which explains them."""

    method: Method = "auto"
    samples: int = 5
    seed: int = 0
    units: "Units" = "auto"
    up: "Up" = "auto"
    model: "str | os.PathLike[str] | Model | None" = None
    device: str = "auto"
    tolerance: float | None = None
    region: "Region | None" = None
    min_confidence: float = 0.0
    max_faces: int | None = None
    watertight: bool = False
    keep_steps: bool = False
    voxel: float | Literal["auto"] = "auto"
    variety: float = 1.0
    keep_out: "Sequence[Region] | None" = None
    colors: Colors = "natural"
    simplify: float | Literal["auto"] = "auto"
    fill_only: bool = False

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Settings":
        """From the arguments of a function that takes every option."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

    def __post_init__(self) -> None:
        from amodal.scan.options import parse_boxes, parse_region, parse_units, parse_up

        check_choice("method", self.method, METHODS)
        check_number("samples", self.samples, 0, MOST_SAMPLES, whole=True)
        check_number("seed", self.seed, 0, LARGEST_SEED, whole=True)
        check_number("min-confidence", self.min_confidence, 0, 1)
        if self.tolerance is not None:
            check_number("tolerance, in metres,", self.tolerance, *TOLERANCES)
        if self.max_faces is not None:
            check_number("max-faces", self.max_faces, 10, 2**31 - 1, whole=True)
        check_number("variety", self.variety, 0, MOST_VARIETY)
        if self.voxel != "auto":
            check_number("voxel, in metres,", self.voxel, *VOXELS)
            if self.method == "gpis":
                raise InputError("the gpis method has no voxels; leave out one or the other")
        check_choice("colors", self.colors, COLORS)
        if self.simplify != "auto":
            check_number("simplify, if not auto, in metres,", self.simplify, 0, LARGEST_ERROR)
        if self.fill_only and (self.watertight or self.max_faces):
            other = "watertight" if self.watertight else "max-faces"
            raise InputError(f"fill-only leaves the input as it is, and {other} cannot; choose one")
        parse_boxes(self.keep_out)
        parse_units(self.units)
        parse_up(self.up)
        parse_region(self.region)
        if self.model is not None and self.method == "gpis":
            raise InputError("the gpis method takes no model; leave out one or the other")

    def load_model(self) -> "Model | None":
        """None stands for the shipped one."""
        if not isinstance(self.model, str | os.PathLike):
            return self.model
        from amodal.cgca import load_model

        return load_model(Path(self.model))
