"""Files that appear together or not at all, whenever their writer dies and whoever else writes.

A writer fills a hidden draft, which it keeps locked. One rename then commits it: as the folder
itself if that is new, or else as the folder's swap, which anyone who finds it can finish.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from amodal.errors import InputError

HIDDEN, SWAP, LOCK = ".amodal-", ".amodal-swap", ".lock"
NEW, STALE = "new", "stale"  # in a draft: its files, and an empty one for each that is to go

Stamp = tuple[int, int] | None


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
    """Write one file through a draft, so that a kill or a power cut leaves the old or the new."""
    draft = path.with_name(f".{path.name}.part")  # the next writer takes over what a kill left
    with _locked(draft):
        try:
            draft.write_bytes(data)
            _flush(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    _flush(path.parent)


@contextmanager
def staged(folder: Path, replaced: Iterable[Path]) -> Iterator[Path]:
    """An empty place to write in. On success its files go to `folder` and `replaced` go away.

    Raises `InputError` if someone else has written any of those names in the meantime.
    """
    expected = {path.name: _stamp(path) for path in replaced}
    draft = existing_ancestor(folder) / f"{HIDDEN}{uuid4().hex}"
    try:
        recover(folder)
        with _locked(draft):
            try:
                (draft / NEW).mkdir(parents=True)
                yield draft / NEW
                _commit(draft, folder, expected)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        if error.strerror:
            error.filename = str(folder)  # the user has never heard of the draft
        raise


def recover(folder: Path) -> None:
    """Finish a swap that a killed writer began, and clear the drafts of dead writers."""
    if os.path.lexists(folder / SWAP):
        with _locked(folder / SWAP):
            _finish_swap(folder)
    for base in {existing_ancestor(folder), existing_ancestor(folder.parent)}:
        for lock in base.glob(f"{HIDDEN}*{LOCK}"):
            # A living writer's lock times out, and another user's cannot be opened.
            with suppress(OSError), _locked(draft := lock.with_suffix(""), timeout=0):
                if draft.name != SWAP:
                    shutil.rmtree(draft)


def _commit(draft: Path, folder: Path, expected: dict[str, Stamp]) -> None:
    names = {path.name for path in (draft / NEW).iterdir()}
    (draft / STALE).mkdir()
    for name in expected.keys() - names:
        (draft / STALE / name).touch()
    for path in (*draft.rglob("*"), draft):
        _flush(path)
    if not os.path.lexists(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            (draft / NEW).rename(folder)
            return _flush(folder.parent)
        except OSError:
            if not folder.is_dir():  # else another writer has just made it
                raise
    with _locked(folder / SWAP):
        _finish_swap(folder)
        for name in sorted(names | expected.keys()):
            if _stamp(folder / name) != expected.get(name):
                raise InputError(
                    f"{folder / name}: something else wrote it while this was being saved; "
                    "save elsewhere"
                )
        try:
            draft.rename(folder / SWAP)
            _flush(folder)
            _finish_swap(folder)
        finally:
            _finish_swap(folder)  # after Ctrl-C


def _finish_swap(folder: Path) -> None:
    """Each step is atomic and can be taken again, so no file is ever missing or half written."""
    swap = folder.resolve() / SWAP
    if not swap.exists() or (swap / NEW).resolve() != swap / NEW:  # a link is none of ours
        return
    for path in sorted(swap.glob(f"{NEW}/*")):
        path.replace(folder / path.name)
    for path in swap.glob(f"{STALE}/*"):
        (folder / path.name).unlink(missing_ok=True)
    _flush(folder)
    shutil.rmtree(swap)


@contextmanager
def _locked(path: Path, timeout: float = -1) -> Iterator[None]:
    """The system frees the lock if its holder dies. A negative timeout waits for ever."""
    lock = path.with_name(path.name + LOCK)
    with FileLock(lock, timeout):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and there the library removes it
                lock.unlink()


def _stamp(path: Path) -> Stamp:
    with suppress(FileNotFoundError):
        status = path.lstat()
        return status.st_ino, status.st_mtime_ns
    return None


def _flush(path: Path) -> None:
    """To the disk: a file's contents, or a folder's names, where the file system can do that."""
    is_folder = path.is_dir()
    with suppress(OSError) if is_folder else nullcontext():
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
