"""A model as one safetensors file, with its settings and format version in the header."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from amodal._util.atomic_files import write_whole
from amodal.cgca.model import Model
from amodal.cgca.settings import ModelSettings
from amodal.errors import InputError

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent / "weights" / "rooms.safetensors"


def save_model(model: Model, path: Path) -> None:
    """Write the weights in half precision, whole or not at all."""
    weights = {name: value.half() for name, value in model.state_dict().items()}
    write_tensors(path, "model", weights, {"settings": model.settings.model_dump_json()})


def load_model(path: str | Path) -> Model:
    """Open a model that `amodal train` wrote."""
    weights, header = read_tensors(Path(path), "model")
    try:
        with torch.random.fork_rng(devices=[]):  # first weights must not use up the caller's draws
            model = Model(stored_settings(json.loads(header.get("settings", ""))))
        model.load_state_dict({name: value.float() for name, value in weights.items()}, assign=True)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path}: the model's settings or weights are damaged") from error
    if not all(value.sum(dtype=torch.float32).isfinite() for value in weights.values()):
        raise InputError(f"{path}: the model's weights are damaged: some are not finite")
    return model.eval()


def stored_settings(stored: dict[str, Any]) -> ModelSettings:
    """Format 1 had no layout network, and its settings do not mention one."""
    return ModelSettings.model_validate({"layout": None, **stored})


@cache
def shipped_model() -> Model:
    return load_model(SHIPPED)


def write_tensors(
    path: Path, kind: str, tensors: dict[str, torch.Tensor], header: dict[str, str]
) -> None:
    """Write a versioned safetensors file."""
    header = header | {"amodal": kind, "version": str(FORMAT_VERSION)}
    write_whole(path, save({k: v.cpu().contiguous() for k, v in tensors.items()}, header))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """Read what `write_tensors` wrote as this kind of file."""
    if not path.is_file():
        raise InputError(f"{path}: no such {kind} file")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if header.get("amodal") != kind or not header.get("version", "").isdecimal():
                raise InputError(f"{path}: not an amodal {kind}")
            if int(header["version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path}: {kind} format {header['version']} is newer than this amodal reads "
                    f"({FORMAT_VERSION}); upgrade amodal"
                )
            return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: damaged, or not a safetensors {kind} ({error})") from error
