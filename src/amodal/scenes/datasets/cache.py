"""Prepared entries in the user's cache folder, one safetensors file each, and sets' indexes."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from amodal._util.atomic_files import write_whole
from amodal.errors import InputError
from amodal.scenes.datasets.entry import Entry, Truth
from amodal.scenes.library import on_all_cores
from amodal.scenes.pieces import Piece

VERSION = 1  # raise it whenever preparation would give something else
ARRAYS = ("triangles", "faces", "weights")
MALFORMED = (ArithmeticError, AttributeError, BadZipFile, EOFError, LookupError, TypeError)


@dataclass(frozen=True)
class Stored:
    """A truth that stays on disk until it is needed, so that memory does not limit a data set."""

    file: Path
    number: int
    name: str
    furniture: int
    pieces: int

    def load(self) -> Truth:
        with safe_open(self.file, "np") as file:
            pieces = [
                Piece(*(file.get_tensor(f"{self.number}/{piece}/{array}") for array in ARRAYS))
                for piece in range(self.pieces)
            ]
        return Truth(self.name, pieces[: self.furniture], pieces[self.furniture :])


def prepare(entry: Entry) -> tuple[list[Stored], list[str]]:
    """An entry's truths, and what was skipped as "path: cause". Failures are not cached."""
    try:
        file = _path_of(entry)
        header = _header_of(file)
        made = (
            [] if header else entry.read(entry, np.random.default_rng([*os.fsencode(entry.name)]))
        )
    except InputError as error:
        return [], [f"{entry.files[0]}: {error}"]
    except (*MALFORMED, OSError, ValueError) as error:
        return [], [f"{entry.files[0]}: unreadable ({type(error).__name__}: {error})"]
    if header is None:
        truths = [part for part in made if isinstance(part, Truth)]
        header = _write(file, truths, [part for part in made if isinstance(part, str)])
    stored = [Stored(file, number, *row) for number, row in enumerate(header["truths"])]
    return stored, [f"{entry.files[0]}: {cause}" for cause in header["skipped"]]


def index_of(files: Sequence[Path], survey: Callable[[Path], list]) -> list[list]:
    """What `survey` says of each file, which must suit JSON. It is kept until any file changes."""
    path = _path_for((VERSION, survey.__module__, survey.__name__, _stamps(files)))
    header = _header_of(path) or _save(path, {}, {"index": list(on_all_cores(survey, files))})
    return header["index"]


def _path_of(entry: Entry) -> Path:
    reading = (VERSION, entry.read.__module__, entry.name, entry.category, entry.frame.tolist())
    return _path_for((*reading, _stamps(entry.files), *entry.rooms))


def _stamps(files: Sequence[Path]) -> list[tuple[str, int, int]]:
    return [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in files]


def _path_for(key: tuple) -> Path:
    return _folder() / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}.safetensors"


def _folder() -> Path:
    if chosen := os.environ.get("AMODAL_CACHE"):
        return Path(chosen, "data")
    from platformdirs import user_cache_path

    return user_cache_path("amodal") / "data"


def _header_of(file: Path) -> dict[str, list] | None:
    try:
        with safe_open(file, "np") as opened:
            return json.loads(opened.metadata()["amodal"])
    except (OSError, SafetensorError):
        return None


def _write(file: Path, truths: list[Truth], skipped: list[str]) -> dict[str, list]:
    arrays, rows = {}, []
    for number, truth in enumerate(truths):
        pieces = [*truth.furniture, *truth.shell]
        rows.append([truth.name, len(truth.furniture), len(pieces)])
        for index, piece in enumerate(pieces):
            for array in ARRAYS:
                arrays[f"{number}/{index}/{array}"] = np.ascontiguousarray(getattr(piece, array))
    return _save(file, arrays, {"truths": rows, "skipped": skipped})


def _save(file: Path, arrays: dict[str, np.ndarray], header: dict[str, list]) -> dict[str, list]:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, save(arrays, {"amodal": json.dumps(header)}))
    except OSError as error:
        raise InputError(
            f"{file.parent}: cannot keep prepared data here ({error.strerror}); "
            "set AMODAL_CACHE to another folder"
        ) from None
    return header
