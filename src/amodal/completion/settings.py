"""What a user may ask of a completion, checked before any file is read."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from amodal.errors import InputError
from amodal.options import METHODS, Method, check_choice, check_number
from amodal.scan.options import Region, Units, Up, parse_region, parse_units, parse_up

if TYPE_CHECKING:
    from amodal.cgca import Model

MOST_SAMPLES = 1000
LARGEST_SEED = 2**63 - 1
TOLERANCES = (1e-6, 1.0)  # metres


@dataclass(frozen=True)
class Settings:
    """The options of `amodal.complete`, which explains them."""

    method: Method = "auto"
    samples: int = 5
    seed: int = 0
    units: Units = "auto"
    up: Up = "auto"
    model: "str | os.PathLike[str] | Model | None" = None
    device: str = "auto"
    tolerance: float | None = None
    region: Region | None = None
    min_confidence: float = 0.0
    max_faces: int | None = None
    watertight: bool = False
    keep_steps: bool = False

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_number("samples", self.samples, 0, MOST_SAMPLES, whole=True)
        check_number("seed", self.seed, 0, LARGEST_SEED, whole=True)
        check_number("min-confidence", self.min_confidence, 0, 1)
        if self.tolerance is not None:
            check_number("tolerance, in metres,", self.tolerance, *TOLERANCES)
        if self.max_faces is not None:
            check_number("max-faces", self.max_faces, 10, 2**31 - 1, whole=True)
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
