"""Somewhere for numba to keep compiled kernels, since it will not run them without."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path


def ensure_kernel_cache() -> None:
    """With a read-only install and no writable home, a private folder serves until exit."""
    if _writable(Path(__file__).with_name("__pycache__")):
        return
    from platformdirs import user_cache_dir

    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if any(_writable(Path(folder)) for folder in (chosen, user_cache_dir("numba")) if folder):
        return
    # Not one of a fixed name: the cache holds code, which another user could plant there.
    folder = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="amodal-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()


def _writable(folder: Path) -> bool:
    """Whether it could be written in, once it is made."""
    base = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    return os.access(base, os.W_OK | os.X_OK)
