"""Choices and checks that the library and the command share. Importing them costs nothing."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Literal, get_args

from amodal.errors import InputError

Method = Literal["auto", "cgca", "gpis"]
Format = Literal["ply", "glb", "obj", "stl", "laz", "las"]
Colors = Literal["natural", "guessed", "confidence"]
COLORS: tuple[str, ...] = get_args(Colors)
METHODS: tuple[str, ...] = get_args(Method)
FORMATS: tuple[str, ...] = get_args(Format)
LOOPBACK = "127.0.0.1"  # where the viewer listens, unless told otherwise


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def check_number(name: str, value: float, low: float, high: float, whole: bool = False) -> None:
    kind, words = (Integral, "a whole number") if whole else (Real, "a number")
    is_number = isinstance(value, kind)
    if not (is_number and low <= value <= high):
        raise InputError(f"{name} must be {words} from {low:,} to {high:,}, not {value!r}")
