"""Continuous Generative Cellular Automata: the learned method.

Names load on first use, so that `amodal.cgca.limits` can be read without importing torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from amodal.cgca.method import estimate
    from amodal.cgca.model import Model
    from amodal.cgca.model_file import load_model, save_model

__all__ = ["Model", "estimate", "load_model", "save_model"]
_MODULES = {
    "Model": "model",
    "estimate": "method",
    "load_model": "model_file",
    "save_model": "model_file",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
