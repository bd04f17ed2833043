"""Training settings by name, or from a TOML file."""

import difflib
import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from amodal.errors import InputError
from amodal.training.settings import TrainingSettings

_NAMED = Path(__file__).parent / "configs"


def read_config(name: str) -> TrainingSettings:
    """`name` is a file, or the name of settings that come with amodal."""
    named = {path.stem: path for path in sorted(_NAMED.glob("*.toml"))}
    path = named.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"--config {name}: neither a file nor one of {', '.join(named)}")
    try:
        return TrainingSettings.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_describe, error.errors()))}") from error
    except (ValueError, OSError) as error:
        raise InputError(f"{path}: not readable as TOML: {error}") from error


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
