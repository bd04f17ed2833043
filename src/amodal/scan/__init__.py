"""What goes in: points, sensors, frames and their files."""

from typing import TYPE_CHECKING, Any

from amodal.scan.frame import Findings, Frame, Levelled
from amodal.scan.merging import merge
from amodal.scan.reading import as_scan, read
from amodal.scan.scan import Scan, Source

if TYPE_CHECKING:
    from amodal.scan.preprocess.levelling import level

__all__ = ["Findings", "Frame", "Levelled", "Scan", "Source", "as_scan", "level", "merge", "read"]


def __getattr__(name: str) -> Any:
    if name == "level":  # it needs numba, which is slow to import
        from amodal.scan.preprocess.levelling import level

        return level
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
