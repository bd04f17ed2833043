"""The poses of COLMAP's images, from images.bin or images.txt."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from amodal.scan.formats import rows
from amodal.scan.formats.guard import library_errors
from amodal.scan.formats.transforms import transforms

POSE = struct.Struct("<I7d4x")  # id, then world to camera as w x y z and a shift, then a camera
FEATURE_BYTES = 24


@dataclass(frozen=True)
class Images:
    ids: np.ndarray  # rising
    poses: np.ndarray  # (n, 4, 4), camera to world

    @staticmethod
    def find(folder: Path) -> "Images | None":
        for name, poses in (("images.bin", _binary), ("images.txt", _text)):
            if (folder / name).is_file():
                with library_errors(f"COLMAP data, in {name}"):
                    if not len(table := np.array(sorted(poses(folder / name)), float)):
                        continue
                    views = transforms(table[:, 5:], table[:, [2, 3, 4, 1]])
                    return Images(table[:, 0], np.linalg.inv(views))
        return None

    def positions_of(self, ids: np.ndarray) -> np.ndarray:
        """NaN for an id that is not listed."""
        found = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        return np.where((self.ids[found] == ids)[:, None], self.poses[found, :3, 3], np.nan)


def _text(path: Path) -> Iterator[tuple[float, ...]]:
    with rows.open_text(path) as file:
        for line in rows.data_lines(file):
            words = line.split(maxsplit=9)
            # Lines of features come between. They hold numbers alone, and may be blank.
            if len(words) == 10 and not re.fullmatch(r"[-+.\de\s]*", words[9]):
                yield tuple(map(float, words[:8]))


def _binary(path: Path) -> Iterator[tuple[float, ...]]:
    with path.open("rb") as file:
        for _ in range(int.from_bytes(file.read(8), "little")):
            yield POSE.unpack(file.read(POSE.size))
            while file.read(1).strip(b"\0"):  # its name
                pass
            file.seek(FEATURE_BYTES * int.from_bytes(file.read(8), "little"), 1)
