"""What every layout lists, and what its files are read into."""

import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from amodal.errors import InputError
from amodal.geometry.points import bounds_of
from amodal.scan.options import Units, Up, parse_units, parse_up
from amodal.scenes.motion import motion
from amodal.scenes.pieces import Piece

Split = Literal["train", "test"]
TEST_SHARE = 0.1  # of the public sets that bring no lists of their own
ROOM_SIDES = (1.0, 40.0)  # metres, of a room's longest side


@dataclass(frozen=True)
class Truth:
    """A room, or a lone piece with no shell, in metres with +Z up."""

    name: str
    furniture: Sequence[Piece]
    shell: Sequence[Piece] = ()

    @property
    def bounds(self) -> np.ndarray:
        return bounds_of(np.array([piece.bounds for piece in [*self.furniture, *self.shell]]))

    def moved(self, matrix: np.ndarray) -> "Truth":
        furniture = [piece.moved(matrix) for piece in self.furniture]
        return Truth(self.name, furniture, [piece.moved(matrix) for piece in self.shell])

    def grounded(self) -> "Truth":
        """With its lowest corner at the origin."""
        return self.moved(motion(shift=-self.bounds[0]))


@dataclass(frozen=True)
class Subset:
    """Which part of a folder is wanted, and how to read it."""

    split: Split
    units: Units
    up: Up
    classes: tuple[str, ...]
    held_out: float

    def frame(self, metres: float, up: str) -> np.ndarray:
        """The 3 × 3 map to metres with +Z up. The arguments are the layout's own conventions."""
        given = parse_up(self.up)
        turn, _ = Rotation.align_vectors([0, 0, 1], parse_up(up) if given is None else given)
        return (parse_units(self.units) or metres) * turn.as_matrix().round(12)

    def include(self, name: str, test_share: float) -> bool:
        """Whether the name falls in the wanted split. With no test share, both hold everything."""
        share = self.held_out or test_share
        return not share or (hash_fraction(name) < share) == (self.split == "test")


@dataclass(frozen=True)
class Entry:
    """A mesh, a room or a house that is prepared as one."""

    name: str
    files: tuple[Path, ...]
    """All that it is made from. The first is named if it fails."""
    frame: np.ndarray
    read: Callable[["Entry", np.random.Generator], Sequence[Truth | str]]
    """Gives its truths, and a cause for each part that it leaves out."""
    category: str = ""
    rooms: tuple[int, ...] = ()
    """Of a house, the numbers of the rooms to read."""


def hash_fraction(name: str) -> float:
    """A number from 0 to 1 that only depends on the name."""
    return zlib.crc32(os.fsencode(name)) / 2**32


def check_room(points: np.ndarray) -> None:
    """Refuse a room of a size that would exhaust memory, before its surface is sampled."""
    longest = np.ptp(bounds_of(points), axis=0).max()
    if not ROOM_SIDES[0] <= longest <= ROOM_SIDES[1]:
        low, high = ROOM_SIDES
        raise InputError(f"it is {longest:.3g} m long, not {low:g} to {high:g}; check --units")
