"""Where a result goes, and whether it may. Nothing here is slow, so it is asked before the work."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from amodal._util.atomic_files import check_writable, recover
from amodal.errors import InputError
from amodal.options import FORMATS, Format, check_choice

REPORT, PREVIEW, ARCHIVE = "report.json", "preview.png", "result.amodal"
MESH_NAME = re.compile(rf"(completed|sample_\d+)\.({'|'.join(FORMATS)}|obj\.mtl|obj\.jpg)")
# Whoever types one of these expects a file, and would be puzzled by a folder of that name.
NOT_WRITTEN = re.compile(
    r"\.(3ds|3mf|amodal|blend|csv|dae|drc|dxf|e57|fbx|gltf|json|np[yz]|off|pcd|png|pts|step|txt"
    r"|usd[acz]?|vt[kp]|xyz)"
)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def beside_obj(name: str) -> tuple[str, str]:
    """The names of an OBJ file's material and texture.

    They keep its suffix, so as not to be those of a user's photograph or of the scan's own
    material, and have no spaces, at which the format would split them.
    """
    plain = re.sub(r"[^\w.-]", "_", name)
    return f"{plain}.mtl", f"{plain}.jpg"


@dataclass(frozen=True)
class Destination:
    """The files that saving writes in one folder: a whole result, or the best guess alone."""

    folder: Path
    meshes: tuple[str, ...]
    format: str
    whole: bool
    left_out: frozenset[str] = frozenset()  # of the files that a result may lack

    @classmethod
    def of(cls, path: str | os.PathLike[str], samples: int, format: Format | None) -> "Destination":
        """A path that ends like a mesh file is one. Any other is a folder."""
        if format is not None:
            check_choice("format", format, FORMATS)
        if not os.fspath(path):
            raise InputError("the output path is empty; give a folder or a file name")
        path = Path(path).expanduser()
        suffix = "" if os.path.isdir(path) else path.suffix.lower()  # noqa: PTH112 (never raises)
        if NOT_WRITTEN.fullmatch(suffix):
            raise InputError(
                f"{path}: cannot write {suffix} files; name a folder, or a file that ends in "
                + ", ".join(f".{name}" for name in FORMATS)
            )
        if suffix[1:] in FORMATS:
            if format not in (None, suffix[1:]):
                raise InputError(f"{path}: the name does not go with the format {format}")
            return cls(path.parent, (path.name,), suffix[1:], whole=False)
        format = format or "ply"
        stems = ["completed", *(f"sample_{number}" for number in range(samples))]
        return cls(path, tuple(f"{stem}.{format}" for stem in stems), format, whole=True)

    @property
    def names(self) -> tuple[str, ...]:
        others = (PREVIEW, ARCHIVE, REPORT) if self.whole else ()
        names = (*self.meshes, *self._textures, *others)
        return tuple(name for name in names if name not in self.left_out)

    @property
    def _textures(self) -> list[str]:
        return [name for mesh in self.meshes if self.format == "obj" for name in beside_obj(mesh)]

    def as_written(self, found: Iterable[str]) -> "Destination":
        """Without the preview and the textures, unless they are among these names."""
        return replace(self, left_out=frozenset({PREVIEW, *self._textures}.difference(found)))

    def checksums(self, folder: Path) -> dict[str, str]:
        """Of these files as they are in a folder, but for the report, which lists them."""
        return {name: checksum(folder / name) for name in self.names if name != REPORT}

    def check(self, overwrite: bool, inputs: Iterable[Path]) -> list[Path]:
        """The existing files that saving would replace. Raises `InputError` if it may not."""
        check_writable(self.folder)
        recover(self.folder)
        paths = (self.folder / name for name in sorted({*self.names, *self._earlier_meshes()}))
        replaced = [path for path in paths if os.path.lexists(path)]
        sources = [source for source in inputs if os.path.exists(source)]  # noqa: PTH110
        for path in replaced:
            if path.exists() and any(path.samefile(source) for source in sources):
                raise InputError(f"{path}: is an input, and is never overwritten; save elsewhere")
            if path.is_dir():
                raise InputError(f"{path}: is a folder, and the result has a file of that name")
        if replaced and not overwrite:
            raise InputError(
                f"{replaced[0]}: exists already; save elsewhere, or replace it with --overwrite "
                "(overwrite=True in Python)"
            )
        return replaced

    def _earlier_meshes(self) -> list[str]:
        """What an earlier result here wrote. Its report tells that from the user's own files."""
        if not self.whole or not (self.folder / ARCHIVE).is_file():
            return []
        found = [path.name for path in self.folder.iterdir() if MESH_NAME.fullmatch(path.name)]
        try:
            listed = json.loads((self.folder / REPORT).read_bytes())["files"]
            return [name for name in found if name in listed]
        except (OSError, ValueError, KeyError, TypeError):
            return [name for name in found if name.endswith(f".{self.format}")]
