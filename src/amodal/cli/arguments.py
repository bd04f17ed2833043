"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from amodal.errors import InputError
from amodal.options import METHODS


def option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar)


def flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


Method = Annotated[
    str, option("auto takes cgca; gpis gives smooth, closed shapes.", "|".join(METHODS))
]
Samples = Annotated[int, option("Plausible completions to draw besides the best guess.", "N")]
Seed = Annotated[int, option("The same seed gives the same result.", "N")]
Device = Annotated[str, option("Where cgca runs: auto, cpu, cuda and so on.", "NAME")]
Overwrite = Annotated[bool, flag("--overwrite", "Replace an earlier result.")]
Units = Annotated[
    str, option("m, cm, mm, in, ft or metres per unit. auto: the file's, else metres.", "UNIT")
]
Up = Annotated[str, option("+z, -y and the like, or X,Y,Z. auto finds the floor.", "AXIS")]
Region = Annotated[
    str | None, option("Only this box: X0,Y0,Z0,X1,Y1,Z1 in the scan's frame.", "BOX")
]
Sensor = Annotated[str | None, option("Where the scanner stood, in the scan's frame.", "X,Y,Z")]
Intrinsics = Annotated[
    str | None, option("For depth images: FX,FY,CX,CY[,WIDTH,HEIGHT] or a file.", "CAMERA")
]
DepthScale = Annotated[float | None, option("For depth images: units per metre.", "N")]
Topic = Annotated[str | None, option("For bags: the depth images or clouds to read.", "NAME")]
FixedFrame = Annotated[str | None, option("For bags: the tf frame that stays put.", "FRAME")]
Model = Annotated[Path | None, option("cgca weights, in place of the shipped ones.", "FILE")]
DataUnits = Annotated[
    str, option("Of the data: m, cm, mm, in, ft or metres per unit. auto: its layout's.", "UNIT")
]
DataUp = Annotated[str, option("Of the data: +z, +y and the like. auto: its layout's.", "AXIS")]
Classes = Annotated[
    str, option("Only these ShapeNet classes or subfolders, such as chair,sofa.", "NAMES")
]


def auto_or_number(name: str, text: str) -> float | Literal["auto"]:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise InputError(f"{name} must be auto or a number, not {text!r}") from None


def class_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())
