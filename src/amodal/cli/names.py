"""Folder names for a batch of scans."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize


def folder_names(paths: Sequence[Path]) -> list[str]:
    """Each scan's stem; where stems clash, with its suffix or its folder; else numbered.

    Dots become underscores, so that no folder is named like a mesh file.
    """
    absolute = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their names)
    choices = [
        [name.replace(".", "_") for name in (p.stem, p.name, f"{p.parent.name}_{p.stem}")]
        for p in absolute
    ]
    uses = Counter(key for names in choices for key in set(map(_key, names)))
    chosen: dict[str, str] = {}
    for names in choices:
        name = wanted = next((name for name in names if uses[_key(name)] == 1), names[0])
        number = 1
        while _key(name) in chosen:
            number += 1
            name = f"{wanted}_{number}"
        chosen[_key(name)] = name
    return list(chosen.values())


def _key(name: str) -> str:
    """Some file systems ignore case and Unicode normalisation."""
    return normalize("NFD", name).casefold()
