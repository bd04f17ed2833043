"""Training settings by name, or from a TOML file."""

import difflib
import tomllib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from amodal.errors import InputError
from amodal.training.settings import TrainingSettings, merged

_NAMED = Path(__file__).parent / "configs"


def read_config(*names: str, changes: Mapping[str, Any] | None = None) -> TrainingSettings:
    """Each name is a file, or settings that come with amodal. Later ones overrule earlier ones."""
    tables = reduce(merged, [*map(_tables, names), changes or {}])
    try:
        return TrainingSettings.model_validate(tables)
    except ValidationError as error:
        causes = "; ".join(map(_describe, error.errors()))
        raise InputError(f"{', '.join(names)}: {causes}") from error


def _tables(name: str) -> dict[str, Any]:
    named = {path.stem: path for path in sorted(_NAMED.glob("*.toml"))}
    path = named.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"--config {name}: neither a file nor one of {', '.join(named)}")
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, OSError) as error:
        raise InputError(f"{path}: not readable as TOML: {error}") from error
    if "base" not in tables:
        return tables
    if (base := str(tables.pop("base"))) not in named:
        raise InputError(f"{path}: base must be one of {', '.join(named)}")
    return merged(_tables(base), tables)


def _describe(fault: ErrorDetails) -> str:
    cause, key = fault["msg"].removeprefix("Value error, "), ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        *tables, name = map(str, fault["loc"])
        known = TrainingSettings().model_dump()
        for table in tables:
            known = known[table]
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(known)}"
        cause = f"unknown setting; {hint}"
    return f"{key}: {cause}" if key else cause
