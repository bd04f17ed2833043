"""Training settings by name, or from a TOML file."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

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
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"{path}: {'; '.join(faults)}") from error
    except (ValueError, OSError) as error:
        raise InputError(f"{path}: not readable as TOML: {error}") from error
