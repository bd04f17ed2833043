"""An export's files: which they are, whether they may be written, and writing them together."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from amodal._util.atomic_files import staged
from amodal.errors import InputError
from amodal.options import check_number
from amodal.result.exports import maps, scenes
from amodal.result.exports.bodies import bodies_of
from amodal.result.exports.upright import from_scan, upright_frame
from amodal.result.files.destination import Destination
from amodal.result.objects.inventory import Inventory
from amodal.result.queries.grid import World

SCENES, MAPS = (".xml", ".urdf"), (".yaml", ".yml")
# Degrees. A map must stay in the frame that a robot is localised in, even if its floor slopes a
# little there. A simulator's floor must be exactly level.
MAP_LEAN = 2.0


@dataclass(frozen=True)
class Export:
    """One that has been checked. Nothing slow is done until it is written."""

    path: Path
    number: int  # of the completion: the best guess is 0
    replaced: list[Path]
    inputs: tuple[Path, ...]

    @classmethod
    def of(
        cls,
        path: str | os.PathLike[str],
        sample: int | None,
        samples: int,
        overwrite: bool,
        inputs: tuple[Path, ...],
    ) -> "Export":
        path = Path(path).expanduser()
        if path.suffix.lower() not in (*SCENES, *MAPS, ".npz"):
            raise InputError(
                f"{path}: an export ends in .xml (MJCF), .urdf, .yaml (a ROS map) or .npz (a grid)"
            )
        if sample is not None:
            if not samples:
                raise InputError("this result has no samples; complete the scan with --samples")
            check_number("sample", sample, 0, samples - 1, whole=True)
        names = [path.name, *([maps.image_name(path)] if _is_map(path) else [])]
        if path.suffix.lower() not in SCENES and _is_within(path, inputs):
            inputs += tuple(map(path.with_name, names))  # recordings have files of these kinds
        replaced = _checked(path.parent, names, overwrite, inputs)
        return cls(path, 0 if sample is None else int(sample) + 1, replaced, inputs)

    @property
    def is_scene(self) -> bool:
        return self.path.suffix.lower() in SCENES

    def write_grid(self, world: World, cell: float, height: float) -> None:
        upright = upright_frame(world.record.scan.frame, MAP_LEAN)
        with staged(self.path.parent, self.replaced) as draft:
            if _is_map(self.path):
                maps.write_ros_map(draft / self.path.name, world, upright, cell, height)
            else:
                maps.write_npz(draft / self.path.name, world, upright, cell)

    def write_scene(self, inventory: Inventory) -> None:
        frame = inventory.record.scan.frame
        upright = upright_frame(frame)
        bodies, matrix = bodies_of(inventory, self.number, upright), from_scan(frame, upright)
        if self.path.suffix.lower() == ".xml":
            _write(self.path.parent, {self.path.name: scenes.mjcf(bodies, matrix)}, self.replaced)
            return
        # The meshes go first, under new names, so the file never names one that is not there.
        document, meshes = scenes.urdf(bodies, matrix, self.path)
        folder, stale = scenes.mesh_folder(self.path), self._earlier_meshes() - meshes.keys()
        new = {name: data for name, data in meshes.items() if not _holds(folder / name, data)}
        _write(folder, new, _checked(folder, new, bool(self.replaced), self.inputs))
        _write(self.path.parent, {self.path.name: document}, self.replaced)
        for name in stale - {source.name for source in self.inputs}:
            (folder / name).unlink(missing_ok=True)

    def _earlier_meshes(self) -> set[str]:
        """Those that the file to be replaced names, and that an export wrote."""
        text = self.path.read_text("utf-8", "replace") if self.path.is_file() else ""
        folder = re.escape(scenes.mesh_folder(self.path).name)
        return set(re.findall(rf'filename="{folder}/([0-9a-f]{{16}}\.stl)"', text))


def _is_map(path: Path) -> bool:
    return path.suffix.lower() in MAPS


def _is_within(path: Path, inputs: tuple[Path, ...]) -> bool:
    return any(source.resolve() in path.resolve().parents for source in inputs)


def _checked(
    folder: Path, names: Iterable[str], overwrite: bool, inputs: tuple[Path, ...]
) -> list[Path]:
    return Destination(folder, tuple(names), "", whole=False).check(overwrite, inputs)


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _write(folder: Path, files: dict[str, bytes], replaced: list[Path]) -> None:
    with staged(folder, replaced) as draft:
        for name, data in files.items():
            (draft / name).write_bytes(data)
