"""Telling whether a folder already holds the very result that a batch is about to make."""

import hashlib
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import amodal
from amodal._util.atomic_files import recover
from amodal.pipeline.settings import Settings
from amodal.result.files.destination import REPORT, Destination, checksum
from amodal.scan import Scan


def fingerprint(scan: Scan, settings: Settings) -> str:
    """A digest of all that a result depends on.

    The scan counts as it was read, which takes in its textures, poses and reading options, but
    not its name or its dates. A model counts by its contents too.
    """
    weights = checksum(settings.model) if isinstance(settings.model, Path) else None
    arrays = scan.points, scan.colors, scan.normals, scan.sensors, scan.faces
    shapes = [None if array is None else array.shape for array in arrays]
    source = replace(scan.source, name="", paths=())
    described = _program(), replace(settings, model=None), weights, source, shapes
    digest = hashlib.sha256(ascii(described).encode())
    for array in arrays:
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def finished(to: Destination) -> str | None:
    """The fingerprint of the result there, if it has these very files, each as it was written."""
    try:
        recover(to.folder)
        report = json.loads((to.folder / REPORT).read_bytes())
        # A run that had to leave out a sample or its preview would do so again.
        to = replace(to, meshes=to.meshes[: 1 + report["samples"]]).as_written(report["files"])
        if report["files"] == list(to.names) and report["sha256"] == to.checksums(to.folder):
            return report["fingerprint"]
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


@cache
def _program() -> tuple[str, ...]:
    """The code and the shipped weights. Installs from two commits can share a version number."""
    files = sorted(Path(amodal.__file__).parent.rglob("*"))
    return tuple(checksum(path) for path in files if path.suffix in (".py", ".safetensors"))
