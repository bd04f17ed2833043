"""Complete a partial 3D scan, and know which parts are guesses.

    result = amodal.complete(amodal.read("room.ply"))
    result.save("out")

Names are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from amodal._util.kernel_cache import ensure_kernel_cache
from amodal.errors import InputError

ensure_kernel_cache()

if TYPE_CHECKING:
    from amodal import cgca, gpis
    from amodal.cgca import Model, load_model
    from amodal.gpis import GPIS
    from amodal.pipeline.complete import complete
    from amodal.pipeline.map import Map
    from amodal.result.result import Result, load
    from amodal.result.surface import Surface
    from amodal.result.views.camera import Camera
    from amodal.scan import Scan, merge, read

__all__ = [
    "GPIS",
    "Camera",
    "InputError",
    "Map",
    "Model",
    "Result",
    "Scan",
    "Surface",
    "cgca",
    "complete",
    "gpis",
    "load",
    "load_model",
    "merge",
    "read",
]

_HOMES = {
    "Camera": "result.views.camera",
    "GPIS": "gpis",
    "Map": "pipeline.map",
    "Model": "cgca",
    "Result": "result.result",
    "Scan": "scan",
    "Surface": "result.surface",
    "complete": "pipeline.complete",
    "load": "result.result",
    "load_model": "cgca",
    "merge": "scan",
    "read": "scan",
}


def _find(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("amodal")
    if name in _HOMES:
        return getattr(import_module(f"amodal.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"amodal.{name}")
    raise AttributeError(f"module 'amodal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if TYPE_CHECKING:
    __version__: str
else:
    __getattr__ = _find  # hidden from type checkers, which would then accept any name
