"""Files that appear together or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from amodal.errors import InputError


def existing_ancestor(path: Path) -> Path:
    """The path itself or the nearest of its parents that exists."""
    return next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))


def check_writable(folder: Path) -> None:
    """Refuse a folder that could not be made or written in, before any work is spent on it."""
    base = existing_ancestor(folder)
    if not base.is_dir():
        raise InputError(f"{base}: is not a folder, so nothing can be saved in it")
    if not os.access(base, os.W_OK | os.X_OK):
        raise InputError(f"{base}: no permission to write here")


def write_whole(path: Path, data: bytes) -> None:
    """Write one file through a draft, so that a kill leaves the old one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def staged(folder: Path, replaced: Iterable[Path]) -> Iterator[Path]:
    """An empty place to write in. On success its files go to `folder` and `replaced` go away.

    A new folder appears by one rename. In an existing one the files are swapped by a few, which
    are undone if one fails or is interrupted.
    """
    work = Path(tempfile.mkdtemp(prefix=".amodal-", dir=existing_ancestor(folder)))
    new, old = work / "new", work / "old"
    moves: list[tuple[Path, Path]] = []
    try:
        new.mkdir()
        old.mkdir()
        yield new
        if folder.exists():
            moves += [(path, old / path.name) for path in replaced]
            moves += [(path, folder / path.name) for path in sorted(new.iterdir())]
        else:
            folder.parent.mkdir(parents=True, exist_ok=True)
            moves += [(new, folder)]
        for source, target in moves:
            source.rename(target)
    except BaseException as error:
        if isinstance(error, OSError) and error.strerror:
            error.filename = str(folder)  # the user has never heard of the work folder
        for source, target in reversed(moves):
            if not os.path.lexists(source):
                target.rename(source)
        shutil.rmtree(work)  # not reached if undoing fails, so the old files are never lost
        raise
    shutil.rmtree(work)
